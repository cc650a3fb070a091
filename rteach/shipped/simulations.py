"""Simulated students. They cost almost nothing, and each has dynamics of its own.

Action 0 is the target. No real learner, environment or data is involved.
"""

from abc import abstractmethod
from typing import NamedTuple, override

import jax
import jax.numpy as jnp

from rteach.aliases import Student
from rteach.process import Behavior, Process, Trial, View
from rteach.shipped.networks import between

_MOST_EPISODES, _FACTS = 64, 12
PLACE = 6  # numbers in a description


class Simulation(Process):
    @abstractmethod
    def measured(self, student: Student, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Every task's score and success rate."""

    @override
    def score(self, student: Student, action: jax.Array, key: jax.Array) -> jax.Array:
        return self.measured(student, key)[0][action]

    @override
    def trial(
        self, student: Student, action: jax.Array, episodes: int, pairs: int, key: jax.Array
    ) -> Trial:
        score, success = (each[action] for each in self.measured(student, key))
        return Trial(score, success, 1 - score, self.behavior(student, View("values", pairs), key))

    @override
    def behavior(self, student: Student, view: View, key: jax.Array) -> Behavior:
        return Behavior(jnp.zeros((view.pairs, 1)), jnp.zeros((view.pairs, 1)))


class Skilled(NamedTuple):
    skill: jax.Array  # [tasks] gained, in log-odds of success
    pending: jax.Array  # [tasks] gains that show only later
    wobble: jax.Array  # [tasks] of this iteration's policy
    odds: jax.Array  # [tasks] the logarithms, for a new student
    transfer: jax.Array  # [practised, tasks]
    worth: jax.Array  # [tasks] the score of a success
    places: jax.Array  # [tasks, PLACE]
    traits: dict[str, jax.Array]


class Skills(Simulation):
    """A reinforcement learner. It gains only where it sometimes succeeds, and nearby.

    Tasks lie along the way to the target, past it or off it, and some are impossible.
    """

    @override
    def init(self, key: jax.Array) -> Skilled:
        keys, tasks = jax.random.split(key, 3), len(self.actions)
        u = iter(jax.random.uniform(keys[0], (24,)))
        along, is_off, is_impossible = jax.random.uniform(keys[1], (3, tasks))
        off, *blur = jax.random.normal(keys[2], (1 + PLACE, tasks))
        difficulty = (along * between(1, 2.5, next(u) ** 2)).at[:2].set(jnp.array([1, 0]))
        off = (0.5 * off * (is_off < 0.7 * next(u))).at[:2].set(0)
        is_impossible = (is_impossible < 0.3 * next(u) ** 2).at[:2].set(False)

        harder, aside = difficulty - difficulty[:, None], abs(off - off[:, None])
        reach = between(0.15, 3, next(u))
        apart = jnp.maximum(harder, -harder * next(u)) / reach + aside / between(0.2, 1, next(u))
        steepness = between(2, 14, next(u))
        odds = 5 * next(u) - 4 - steepness * difficulty - 100 * is_impossible
        places = jnp.column_stack(blur) * 0.3 * next(u) ** 2
        places = places.at[:, :2].add(jnp.column_stack([difficulty, off])) * (next(u) < 0.65)
        traits = {
            "pace": between(0.4, 2.5, next(u)) * (1 + steepness / 10),
            "tries": between(5, 300, next(u)),  # episodes in an iteration
            "boredom": 0.3 + 0.7 * next(u),
            "delay": 0.85 * next(u),
            "forgetting": 0.2 * next(u) ** 2,
            "wobble": next(u) ** 2,
            "episodes": between(8, _MOST_EPISODES + 1, next(u)),  # in a score
            "shaping": jnp.maximum(3 * next(u) - 2, 0),
            "tells_success": next(u) < 0.85,
        }
        transfer = jnp.exp(-apart) - 0.3 * next(u) ** 2 * jnp.minimum(aside, 1)
        worth = (1 - 0.3 * next(u) ** 2) ** (difficulty - 1)
        zeros = jnp.zeros(tasks)
        return Skilled(zeros, zeros, zeros, odds, transfer, worth, places, traits)

    @override
    def train(self, student: Skilled, action: jax.Array, key: jax.Array) -> Skilled:
        traits, transfer = student.traits, student.transfer[action]
        chance = self._chances(student)[action]
        any_success = 1 - (1 - chance) ** traits["tries"]
        lesson = any_success * (1 - traits["boredom"] * chance)
        luck, shared, *own = jax.random.normal(key, (2 + len(transfer),))
        gain = traits["pace"] * lesson * transfer * jnp.exp(0.4 * luck)
        pending = gain + traits["delay"] * (student.pending - gain)
        kept = 1 - traits["forgetting"] * (1 - any_success * transfer.clip(0))
        wobble = traits["wobble"] * (shared + jnp.array(own) / 2)
        return student._replace(
            skill=kept * student.skill + pending, pending=pending, wobble=wobble
        )

    @override
    def measured(self, student: Skilled, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        traits, chances = student.traits, self._chances(student)
        wins = jax.random.uniform(key, (len(chances), _MOST_EPISODES)) < chances[:, None]
        success = wins.mean(axis=1, where=jnp.arange(_MOST_EPISODES) < traits["episodes"])
        nearness = jax.nn.sigmoid((student.odds + student.skill + student.wobble) / 4 + 1)
        sparse = success * student.worth
        return sparse + traits["shaping"] * (nearness - sparse), success * traits["tells_success"]

    @override
    def description(self, student: Skilled, action: jax.Array) -> jax.Array:
        return student.places[action]

    def _chances(self, student: Skilled) -> jax.Array:
        return jax.nn.sigmoid(student.odds + student.skill + student.wobble)


class Believer(NamedTuple):
    beliefs: jax.Array  # [facts]
    claims: jax.Array  # [sources, facts] what each source teaches
    covers: jax.Array  # [sources, facts] how much of it is about each fact
    speeds: jax.Array  # [facts]
    floors: jax.Array  # [sources] losses that cannot be removed
    traits: dict[str, jax.Array]


class Sources(Simulation):
    """A supervised learner. Each source pulls its beliefs towards claims that may be false.

    The target stands for validation data, so it learns nothing there.
    """

    @override
    def init(self, key: jax.Array) -> Believer:
        keys, shape = jax.random.split(key, 5), (len(self.actions), _FACTS)
        u = iter(jax.random.uniform(keys[0], (12,)))
        is_good, error, is_noise, floors = jax.random.uniform(keys[1], (4, shape[0], 1))
        is_good = (is_good < 0.5 * next(u)).at[:2].set(True)
        error = jnp.where(is_good, 0.5 * error, 0.4 + between(0.3, 2, next(u)) * error).at[0].set(0)
        truth = jnp.ones(_FACTS) * ~(~is_good & (is_noise < 0.2))
        claims = truth + error * jax.random.normal(keys[2], shape)
        covers = (jax.random.uniform(keys[3], shape) < 0.3 + next(u)).at[0].set(True) + 0.02
        speeds = between(0.08, 0.9, next(u)) * between(
            1, 0.1, jax.random.uniform(keys[4], (_FACTS,))
        )
        traits = {
            "noise": 0.1 * next(u) ** 2,  # of training
            "blur": 0.03 * next(u) ** 3,  # of scores
            "by_accuracy": next(u) < 0.4,
            "tells_success": next(u) < 0.6,
        }
        beliefs = jnp.full(_FACTS, jnp.maximum(2 * next(u) - 1.3, 0))  # Some are fine-tuned.
        floors = (floors[:, 0] - floors[0]) * next(u) ** 2
        return Believer(beliefs, claims, covers, speeds, floors, traits)

    @override
    def train(self, student: Believer, action: jax.Array, key: jax.Array) -> Believer:
        pull = (action > 0) * student.covers[action] * (student.claims[action] - student.beliefs)
        noise = student.traits["noise"] * jax.random.normal(key, (_FACTS,))
        return student._replace(beliefs=student.beliefs + student.speeds * pull + noise)

    @override
    def measured(self, student: Believer, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        traits, errors = student.traits, jnp.square(student.beliefs - student.claims)
        losses = jnp.average(errors, axis=1, weights=student.covers) + student.floors
        losses += traits["blur"] * jax.random.normal(key, losses.shape)
        accuracy = jax.nn.sigmoid(2 - 4 * losses)
        score = jnp.where(traits["by_accuracy"], accuracy, 0.85 * (1 - losses))
        return score, accuracy * traits["tells_success"]

    @override
    def score(self, student: Believer, action: jax.Array, key: jax.Array) -> jax.Array:
        """Progress on a source is worth nothing in itself, so the teacher is not paid for it."""
        return (action == 0) * self.measured(student, key)[0][0]

    @override
    def description(self, student: Believer, action: jax.Array) -> jax.Array:
        return jnp.zeros(PLACE)
