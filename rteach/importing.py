"""Objects that a user names as `file.py:name` or `module:name`."""

import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from rteach.errors import UsageError, known


def file_of(reference: str) -> Path | None:
    place, _ = _parts(reference)
    return Path(place).expanduser() if place.lower().endswith(".py") else None


def with_file(reference: str, changed: Callable[[Path], object]) -> str:
    """`reference` with its file changed, if it has one."""
    file = file_of(reference)
    return f"{changed(file)}:{_parts(reference)[1]}" if file else reference.strip()


def _parts(reference: str) -> tuple[str, str]:
    place, _, name = reference.rpartition(":")
    return place.strip(), name.strip()


def resolve(reference: str) -> Any:
    place, name = _parts(reference)
    if not place or not name:
        raise UsageError(f"{reference} names nothing; write file.py:name or module:name")
    with blamed_on(place):
        module = _run(file) if (file := file_of(reference)) else import_module(place)
    if hasattr(module, name):
        return getattr(module, name)
    names = [each for each in vars(module) if not each.startswith("_")]
    return getattr(module, known(f"name in {place}:", name, names))


def _run(file: Path) -> ModuleType:
    """A file as a module, which can import the files beside it. It runs again only if edited."""
    if not file.is_file():
        raise UsageError(f"there is no file {file}")
    file, source = file.resolve(), file.read_bytes()
    name = f"_rteach_user_{sha256(bytes(file) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        try:
            exec(compile(source, file, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn an error in a user's code into one line, with the last place in that code."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        theirs = [frame for frame in extract_tb(error.__traceback__) if _is_users(frame.filename)]
        place = f" at {Path(theirs[-1].filename).name}:{theirs[-1].lineno}" if theirs else ""
        cause = " ".join(str(error).strip().splitlines()[:3])[:300]
        raise UsageError(f"{culprit} fails{place} ({type(error).__name__}: {cause})") from error


def _is_users(filename: str) -> bool:
    libraries = f"{Path(__file__).parent}{os.sep}", sysconfig.get_path("stdlib")
    is_library = "-packages" in filename or filename.startswith(libraries)
    return not is_library and filename.endswith(".py")
