"""Which CPUs to run on, and how far apart they are."""

import os
from pathlib import Path

from .model import FAR, NEAR, Build, Failure
from .processes import output_of

FAR_NANOSECONDS = 100


def distance_between(build: Build, one: int, other: int) -> int:
    """The nanoseconds that a cache line takes."""
    return int(output_of([build.folder / "tools/bench/bench-core_distance", one, other]))


def placement_at(nanoseconds: float) -> str:
    return NEAR if nanoseconds < FAR_NANOSECONDS else FAR


def usable_cpus() -> tuple[int, list[int]]:
    """The first CPU that we may use, and those on other cores or, failing that, on other threads."""

    def core(cpu: int) -> str:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return siblings.read_text() if siblings.exists() else str(cpu)  # Some sandboxes hide it.

    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        raise Failure("this needs two CPUs")
    return first, [cpu for cpu in others if core(cpu) != core(first)] or others


def nearest_and_far(build: Build, first: int, others: list[int]) -> tuple[int, int | None]:
    """The CPU that is nearest to the first, and the farthest, unless both have the same placement."""
    if len(others) == 1:
        return others[0], None
    distances = {cpu: distance_between(build, first, cpu) for cpu in others}
    nearest, farthest = (choose(others, key=distances.__getitem__) for choose in (min, max))
    return nearest, farthest if placement_at(distances[nearest]) != placement_at(distances[farthest]) else None
