"""A learning process as an environment for a teacher."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct

from rteach.batching import when
from rteach.mdp.life import Life
from rteach.mdp.rewards import REWARDS, Outcome, RewardName
from rteach.mdp.states import State
from rteach.process import Process, score_unit


class Transition(NamedTuple):
    observation: Any
    action: jax.Array
    reward: jax.Array
    next_observation: Any  # of the same student, even if its episode has just ended
    terminated: jax.Array
    truncated: jax.Array

    @property
    def ended(self) -> jax.Array:
        return self.terminated | self.truncated


class TeachingMDP(struct.PyTreeNode):
    process: Process
    state: State = struct.field(pytree_node=False)
    reward: RewardName = struct.field(pytree_node=False, default="lp")
    easiest_first: bool = struct.field(pytree_node=False, default=False)
    task_progress: float = 1.0
    target_progress: float = 0.0
    life_limit: int = 0
    """If not 0, an episode is cut short after this many iterations."""

    def reset(self, key: jax.Array) -> Life:
        student_key, state_key = jax.random.split(key)
        life = Life(
            student=self.process.init(student_key),
            iteration=jnp.int32(0),
            action=jnp.int32(-1),
            task_score=jnp.float32(0),
            target_score=jnp.float32(0),
            target_gain=jnp.float32(0),
            last_scores=jnp.full(len(self.process.actions) + 1, jnp.nan, jnp.float32),
            graduated=jnp.bool_(False),
            observation=None,
        )
        return life.replace(observation=self.state(self.process, life, state_key))

    def step(self, life: Life, action: jax.Array, key: jax.Array) -> tuple[Life, Transition]:
        """Train the student for one iteration, then score it on that task and on the target."""
        process, target = self.process, jnp.int32(self.process.target)
        before_key, train_key, task_key, target_key, state_key = jax.random.split(key, 5)
        if self.easiest_first:
            action = jnp.where(life.iteration == 0, process.easiest(life.student), action)
        action = jnp.where(life.graduated, target, action)

        def last_score(task: jax.Array) -> jax.Array:
            known = life.last_scores[task]
            return when(
                jnp.isnan(known), lambda: process.score(life.student, task, before_key), known
            )

        student = process.train(life.student, action, train_key)
        target_score = process.score(student, target, target_key)
        task_score = when(
            action != target, lambda: process.score(student, action, task_key), target_score
        )
        reached = (target_score >= process.threshold) & process.graduates
        on_task, on_target = task_score - last_score(action), target_score - last_score(target)
        after = life.replace(
            student=student,
            iteration=life.iteration + 1,
            action=action,
            task_score=task_score,
            target_score=target_score,
            target_gain=on_target,
            last_scores=life.last_scores.at[action].set(task_score).at[target].set(target_score),
            graduated=life.graduated | reached,
        )
        after = after.replace(observation=self.state(process, after, state_key))

        progress = self.task_progress * on_task + self.target_progress * on_target
        reward = REWARDS[self.reward]
        won = reached & reward.ends_at_threshold
        last = won | (after.iteration >= process.iterations) | (after.iteration == self.life_limit)
        age = after.iteration / process.iterations
        shortfall = (process.threshold - target_score) / score_unit(process.threshold)
        paid = reward.pay(Outcome(progress, target_score, shortfall, reached, last, age))
        terminated = last if reward.paid_at_end else won
        return after, Transition(
            life.observation, action, paid, after.observation, terminated, last & ~terminated
        )
