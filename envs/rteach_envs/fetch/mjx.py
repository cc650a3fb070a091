"""The arm in MuJoCo's JAX physics, pulled along by a weld as in Gymnasium-Robotics."""

from contextlib import redirect_stdout
from importlib.resources import files
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from rteach_envs.fetch.rewrite import rewritten

with redirect_stdout(None):  # it prints that its optional Warp back end is missing
    from mujoco import mjx

_STEP_SECONDS = 0.04
_REACH = 0.05  # metres that a full command moves the weld
_POINTING_DOWN = np.array([1, 0, 1, 0], np.float32)
# The weld's softness follows from these. They are the whole robot's, scaled for the longer step.
_HAND_INVERSE_WEIGHTS = (0.045879 * 0.63, 0.75854 * 0.62)


class ArmState(NamedTuple):
    angles: jax.Array
    speeds: jax.Array
    accelerations: jax.Array  # the solver's first guess
    hand_position: jax.Array
    hand_rotation: jax.Array
    position: jax.Array
    velocity: jax.Array


class MJXArm:
    def __init__(self) -> None:
        model = mujoco.MjModel.from_xml_string(files(__package__).joinpath("arm.xml").read_text())
        self._hand = model.body("hand").id
        model.body_invweight0[self._hand] = _HAND_INVERSE_WEIGHTS
        self._substeps = round(_STEP_SECONDS / model.opt.timestep)
        self._model, self._blank = mjx.put_model(model), mjx.make_data(model)
        still = jnp.zeros(model.nv)
        self._substep = rewritten(self._integrate, most_trips=model.opt.iterations)
        self._sense = rewritten(self._sensed, most_trips=0)
        self._rest = self._sense(jnp.asarray(model.key("rest").qpos), still, still)

    def rest(self) -> ArmState:
        return self._rest

    def move(self, state: ArmState, command: jax.Array) -> ArmState:
        weld = state.hand_position + _REACH * command, state.hand_rotation + _POINTING_DOWN
        joints, _ = jax.lax.scan(
            lambda joints, _: (self._substep(*joints, *weld), None),
            state[:3],
            length=self._substeps,
        )
        return self._sense(*joints)

    @jax.default_matmul_precision("highest")  # accelerators would otherwise drop digits
    def _integrate(self, *state: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        angles, speeds, accelerations, weld_position, weld_rotation = state
        data = self._blank.replace(
            qpos=angles,
            qvel=speeds,
            qacc_warmstart=accelerations,
            mocap_pos=weld_position[None],
            mocap_quat=weld_rotation[None],
        )
        data = mjx.step(self._model, data)
        return data.qpos, data.qvel, data.qacc_warmstart

    @jax.default_matmul_precision("highest")
    def _sensed(self, angles: jax.Array, speeds: jax.Array, accelerations: jax.Array) -> ArmState:
        data = mjx.kinematics(self._model, self._blank.replace(qpos=angles))
        grip = data.site_xpos[0]
        velocity = speeds @ jnp.cross(data.xaxis, grip - data.xanchor)
        hand = data.xpos[self._hand], data.xquat[self._hand]
        return ArmState(angles, speeds, accelerations, *hand, grip, velocity * _STEP_SECONDS)
