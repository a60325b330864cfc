"""The instruction counts that are checked in. They hold for one compiler, kind of build, architecture and UCX."""

import json
from pathlib import Path

from .model import Build, CannotRun, Readings, Site

FILE = Path(__file__).parent.parent / "instructions.json"


def key_of(build: Build) -> str:
    return f"UCX {build.ucx_version}, {build.toolchain}"


def recorded(site: Site, sizes: list[int]) -> Readings:
    count = json.loads(FILE.read_text()).get(key_of(site.build))
    if count is None:
        raise CannotRun(f"no count is on record for {key_of(site.build)}; --record adds it")
    return {sizes[0]: {"instructions": count}}


def record(build: Build, count: float) -> None:
    counts = json.loads(FILE.read_text()) | {key_of(build): round(count)}
    FILE.write_text(json.dumps(counts, indent=4, sort_keys=True) + "\n")
