"""The settings of a learned teacher and of its training. The defaults are the thesis's."""

from typing import Annotated

from pydantic import Field, PlainSerializer, PlainValidator

from rteach.errors import known
from rteach.mdp.rewards import REWARDS, Reward
from rteach.settings import Count, NonNegative, Positive, Rate, Settings, Share
from rteach.teachers.pooling import Pooling


def _reward(given: object) -> str | Reward:
    """The name of a user's reward stays text here, since settings are also read from folders."""
    if isinstance(given, Reward):
        return given
    if callable(given):
        return Reward(given)
    return str(given) if ":" in str(given) else known("reward", str(given), REWARDS)


class TrainingSettings(Settings):
    """How any teacher that learns is trained. Subclass it for the settings of your own.

    A `Method` with such settings is trained before it is tested. Recipes set these
    fields, unless the method gives them values of its own. `rteach list DOMAIN` shows them.
    """

    episodes: Annotated[int, Field(ge=1, le=1_000_000)] = 300
    """Students' lives to train on."""
    students: Count = 1
    """Students taught side by side; a step is one iteration of each."""
    life_limit: Annotated[int, Field(ge=0, le=10_000)] = 0
    """In training only, a life is cut short after this many iterations; 0 for never."""
    reward: Annotated[str | Reward, PlainValidator(_reward), PlainSerializer(str)] = "lp"
    """What the teacher is paid: a built-in reward's name, or your own file.py:name."""
    task_progress: NonNegative = 1.0
    """The weight in learning progress of the change in the chosen task's score."""
    target_progress: NonNegative = 0.0
    """The weight in learning progress of the change in the target's score."""
    relative_scores: bool = False
    """See and pay scores as shares of the process's range of scores, and not as they are."""
    easiest_first: bool = True
    """Force each student's first task to be the easiest."""
    student_spread: Annotated[float, Field(ge=1)] = 1.0
    """In training only, students' learning rates vary by up to this factor either way."""
    round_steps: Count = 500
    """Steps between validations, and between moves of the progress bar."""
    validation_students: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Keep the weights that teach this many students best; 0 for the thesis's rule."""


class TeacherSettings(TrainingSettings):
    """The settings of `DQN` and of its observers. Recipes set all of them."""

    mini_state: Count = 100
    """Input-output pairs that the embedder sees; for pe-tasks, on each task."""
    trial_episodes: Count = 16
    """For pe-tasks, episodes on each task at each step."""
    sharp_view: bool = False
    """Spread those pairs evenly, and show the student's present policy in full."""
    pooling: Pooling = "max"
    """How the embedder pools over the pairs."""
    sees_age: bool = False
    """Join the student's age to the embedding."""
    width: Count = 32
    """W: the embedder's first layers have W units, all other hidden layers 2W."""
    scale_inputs: bool = False
    """Standardise the student's inputs, and give L2T the age as a share of a life."""
    layer_norm: bool = False
    """Normalise the hidden layers."""
    dueling: bool = False
    """Learn a state's value and each action's advantage apart."""
    batch_size: Count = 256
    """Transitions in one update."""
    updates: Count = 1
    """Updates after each step."""
    replay_lives: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    """Lives that replay holds; 0 for as many as there are episodes."""
    learning_rate: Positive = 1e-3
    """Adam's step size at the start."""
    learning_rate_end: Share = 1.0
    """The share of that step size left, after a linear decay, at the last episode."""
    weight_decay: NonNegative = 0.0
    """AdamW's: the share of each weight that an update removes, over the step size."""
    discount: Share = 0.99
    """The discount on later rewards."""
    return_steps: Count = 1
    """Rewards summed before bootstrapping."""
    reward_scale: Positive = 1.0
    """A factor on rewards in the Q-values."""
    double: bool = False
    """Double DQN."""
    tau: Rate = 1e-3
    """How far the target network moves at each update."""
    epsilon: Share = 0.5
    """The share of random actions at the start."""
    epsilon_decay: Rate = 0.99
    """Its factor at each step, from the first update."""
    epsilon_floor: Share = 0.01
    """Where it stops falling."""
    stickiness: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The chance, in training only, of repeating a student's last action."""
