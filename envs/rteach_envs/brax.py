"""Any Brax environment behind gymnax's interface."""

from copy import copy
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces


@struct.dataclass
class BraxState(environment.EnvState):
    inner: Any


@struct.dataclass
class BraxParams(environment.EnvParams):
    changes: dict[str, Any] = struct.field(default_factory=dict)  # to the fields of `env.sys`


class Brax(environment.Environment[BraxState, BraxParams]):
    """Brax's own wrappers are dropped: their `done` joins termination with the time limit."""

    def __init__(self, env: Any) -> None:
        self.env = env.unwrapped

    @property
    def default_params(self) -> BraxParams:
        return BraxParams(max_steps_in_episode=1000)

    def _changed(self, params: BraxParams) -> Any:
        env = copy(self.env)
        env.sys = env.sys.tree_replace(params.changes)
        return env

    @jax.default_matmul_precision("highest")  # Accelerators would otherwise drop digits.
    def reset_env(self, key: jax.Array, params: BraxParams) -> tuple[jax.Array, BraxState]:
        inner = self._changed(params).reset(key)
        return inner.obs, BraxState(jnp.int32(0), inner)

    @jax.default_matmul_precision("highest")
    def step_env(
        self, key: jax.Array, state: BraxState, action: Any, params: BraxParams
    ) -> tuple[jax.Array, BraxState, jax.Array, jax.Array, dict[str, Any]]:
        inner = self._changed(params).step(state.inner, action)
        return inner.obs, BraxState(state.time + 1, inner), inner.reward, inner.done > 0, {}

    def observe(self, key: jax.Array, state: BraxState, action: Any, params: BraxParams) -> Any:
        return state.inner.obs

    def is_terminated(self, state: BraxState, params: BraxParams) -> jax.Array:
        return state.inner.done > 0

    def action_space(self, params: BraxParams | None = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (self.env.action_size,))
