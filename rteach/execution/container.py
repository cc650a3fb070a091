"""The limits that a container, or a scheduler such as Slurm, sets in Linux's control groups."""

from collections.abc import Iterator
from math import inf
from pathlib import Path

_MEMBERSHIP, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def core_limit() -> float:
    """The cores' worth of time that this process may use, or infinity."""
    quotas = (
        _words(group / "cpu.max")
        or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return min((int(q[0]) / int(q[1]) for q in quotas if q and q[0].isdigit()), default=inf)


def memory_limit() -> tuple[float, float]:
    """The bytes that this process may use, and how many of those are free; or infinities."""
    total = free = inf
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            # Cached files count towards the limit too, but Linux drops them to make room.
            words = _words(group / "memory.stat")
            uses = dict(zip(words[::2], words[1::2], strict=True))
            used = int(uses.get("anon") or uses.get("total_rss") or 0)
            total, free = min(total, int(limit[0])), min(free, int(limit[0]) - used)
    return total, free


def _groups(controller: str) -> Iterator[Path]:
    """This process's groups, of either version, and those above them, whose limits also bind."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_ROOT / controllers / group for group in (own, *own.parents))


def _words(file: Path) -> list[str]:
    return file.read_text().split() if file.exists() else []
