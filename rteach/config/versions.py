"""The versions of the code that a result depends on."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import rteach_envs
from rteach._version import __version__

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "gymnax", "numpy")


def versions(libraries: Sequence[str] = ()) -> dict[str, str]:
    """Those of rteach, of the libraries that it computes with, and of a domain's own."""
    installed = {name: _installed(name) for name in (*_LIBRARIES, *libraries)}
    return {"rteach": __version__, **installed, "source": _SOURCE}


def _source_digest() -> str:
    """Researchers edit rteach without changing its version. Reports cannot change a result."""
    total = sha256()
    for package in (Path(__file__).parents[1], Path(rteach_envs.__file__).parent):
        for file in sorted(package.rglob("*.py")):
            if file.parent.name != "reporting":
                total.update(file.read_text(encoding="utf-8").encode())
        for file in sorted(package.rglob("*.npz")):
            total.update(file.read_bytes())
    return total.hexdigest()[:8]


@cache
def _installed(name: str) -> str:
    return python_version() if name == "python" else version(name)


_SOURCE = _source_digest()  # It is read now, so that it is of the code that has been imported.
