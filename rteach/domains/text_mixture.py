"""Text mixture: the teacher picks the source of a small transformer's next minibatches."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pydantic import Field

from rteach.aliases import SettingValue
from rteach.domains import sampling
from rteach.domains.domain import Domain
from rteach.domains.python_text import python_text
from rteach.domains.sampling import OwnSamplingSettings, Sampling
from rteach.errors import UsageError, at_most
from rteach.settings import Count
from rteach.students.models import Linen
from rteach.students.objectives import Loss
from rteach.students.supervised import Examples, SupervisedLearner, SupervisedSettings
from rteach.students.transformer import BYTES, Transformer

_MOST_BYTES, _MOST_FILES = 500_000_000, 100_000  # of one source
_TEST_WINDOWS = 1024

type Place = str | os.PathLike[str]
type Corpus = tuple[Mapping[str, str], str, str]  # the sources by name, validation text, test text


class TextSettings(OwnSamplingSettings):
    context: Annotated[int, Field(ge=1, le=4096)] = 32
    """Bytes in one example."""


class TextStudent(SupervisedSettings):
    width: Annotated[int, Field(ge=2, le=10_000, multiple_of=2)] = 32
    """Features at each position, in two heads."""
    layers: Count = 2
    """Blocks of attention and an MLP."""


def _next_byte_losses(logits: jax.Array, targets: jax.Array) -> jax.Array:
    is_target = jax.nn.one_hot(targets, BYTES, dtype=bool)
    return jax.nn.logsumexp(logits, axis=-1) - jnp.sum(logits, axis=-1, where=is_target)


def _windows(name: str, text: str, context: int) -> Examples:
    data = np.frombuffer(text.encode(), np.uint8)
    if len(data) <= context:
        raise UsageError(f"{name} has {len(data)} bytes of text; give over {context}")
    windows = np.lib.stride_tricks.sliding_window_view(data, context + 1)[::context]
    return sampling.shuffled(name, (windows[:, :-1], windows[:, 1:]), are_classes=False)


def _domain(corpus: Callable[[], Corpus], settings: Mapping[str, SettingValue]) -> Domain:
    @cache
    def sets(context: int) -> list[Examples]:
        sources, validation, test = corpus()
        texts = [*sources.items(), ("the validation text", validation), ("the test text", test)]
        *others, tests = (_windows(name, text, context) for name, text in texts)
        return [*others, tests.at(slice(_TEST_WINDOWS))]

    def build(settings: TextSettings, student: TextStudent) -> Sampling:
        model = Linen(Transformer(student.width, student.layers))
        learner = SupervisedLearner(model, optax.adam, Loss(_next_byte_losses), student)
        return Sampling.of(
            learner, sets(settings.context), settings, settings.scored, list(corpus()[0])
        )

    usual = TextSettings(iterations=40, minibatches=8, threshold=-2.5, scored=128)
    return Domain(
        build,
        usual.updated("domain", settings),
        TextStudent(batch_size=16),
        recipes={
            "thesis": {"easiest_first": False},
            "tscl": {"epsilon": 0.3},
            "exp3s": {"learning_rate": 0.03},
            "plr": {"temperature": 10.0},
        },
        test_students=2,
        methods=(
            "pe-tasks",
            "tscl",
            "exp3s",
            "learnability",
            "plr",
            "odm",
            "random",
            "target-only",
        ),
        budget=20,
        tasks_may_mislead=True,
    )


DOMAIN = replace(_domain(python_text, {}), libraries=["python"])


def text_domain(
    sources: Iterable[Place], validation: Place, test: Place, **settings: SettingValue
) -> Domain:
    """Make `text-mixture` with text of your own.

    Args:
        sources: Up to 1,000 files or folders of UTF-8 text, each of up to 500 MB. In a folder, all
            files count but hidden ones.
        validation: One such file or folder. The target's score is minus the loss on it.
        test: Another, for a last score that no reward sees.
        **settings: `threshold`, `iterations`, `minibatches`, `scored` and `context`.

    Returns:
        The domain.
    """
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    places = [Path(each) for each in at_most(sampling.MOST_SOURCES, "sources", given)]
    if not places:
        raise UsageError("there is no source; give a list of files or folders")
    *files, validation_files, test_files = map(_files, [*places, Path(validation), Path(test)])
    trained_on = {file for each in files for file in each}
    if both := trained_on & {*validation_files, *test_files} | {*validation_files} & {*test_files}:
        raise UsageError(f"{min(both)} would be held out and used too; keep it in one of them")
    names = [place.name for place in places]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names)]
    texts = dict(zip(names, map(_text, files), strict=True))
    corpus = texts, _text(validation_files), _text(test_files)
    return _domain(lambda: corpus, settings)


def _files(given: Path) -> list[Path]:
    if not (place := given.expanduser().resolve()).exists():
        raise UsageError(f"{given} does not exist; give a file or a folder of text")
    found = [place] if place.is_file() else place.rglob("*")
    shown = (f for f in found if not any(p.startswith(".") for p in f.relative_to(place).parts))
    files = sorted(at_most(_MOST_FILES, f"files in {given}", filter(Path.is_file, shown)))
    if sum(file.stat().st_size for file in files) > _MOST_BYTES:
        raise UsageError(f"{given} has over {_MOST_BYTES // 10**6} MB; give a part of it")
    return files


def _text(files: list[Path]) -> str:
    texts = []
    for file in files:
        try:
            texts.append(file.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"{file} is not UTF-8 text; save it as UTF-8, or move it") from None
    return "\n".join(texts)
