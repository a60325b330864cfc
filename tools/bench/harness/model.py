"""What is measured: a series of runs gives figures, and a row compares them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

KIB = 1 << 10
MIB = 1 << 20

NEAR, FAR = "near", "far"  # Whether the two CPUs share a cache.

Readings = dict[int, dict[str, float]]
"""What one run found: its figures by name, for each size."""


class Failure(Exception):
    """A run went wrong."""


class WrongPath(Failure):
    """The data did not travel as its row says. No other run makes up for that."""


class CannotRun(Exception):
    """This machine lacks what a run needs."""


@dataclass(frozen=True)
class Build:
    """A build folder, and so one UCX."""

    folder: Path
    ucx_prefix: Path
    ucx_version: str
    toolchain: str
    peers: str

    @staticmethod
    def read(folder: Path) -> "Build":
        facts = dict(line.split("=", 1) for line in (folder / "tools/bench/build.txt").read_text().splitlines())
        return Build(folder, Path(facts["ucx_prefix"]), facts["ucx_version"], facts["toolchain"], facts["peers"])

    def ucx_program(self, name: str) -> Path:
        program = self.ucx_prefix / "bin" / name
        if not program.exists():
            raise CannotRun(f"there is no {program}")
        return program


@dataclass(frozen=True)
class Host:
    """The other host. The launcher, followed by the name and a command, runs that command there."""

    name: str
    launcher: tuple[str, ...]


@dataclass(frozen=True)
class Site:
    """With which build, and on which CPUs, a run takes place."""

    build: Build
    client_cpu: int
    listener_cpu: int
    host: Host | None = None  # The listener's, if it is not this one.


@dataclass(frozen=True)
class Series:
    """One program with its arguments. A run measures all the sizes that are wanted of it."""

    program: Callable[..., Readings]
    arguments: tuple[str | int, ...]
    per_ucx: bool = True  # If not, the runs with the first build serve for all.
    timed: bool = True  # If not, it is a count that one run settles.

    def run(self, site: Site, sizes: list[int]) -> Readings:
        return self.program(site, sizes, *self.arguments)

    def __str__(self) -> str:
        return " ".join([self.program.__name__, *map(str, self.arguments)])


@dataclass(frozen=True)
class Quantity:
    key: str  # In the readings.
    unit: str
    scale: float  # How many of the readings' units make one `unit`.
    more_is_better: bool = False


@dataclass(frozen=True)
class Figure:
    series: Series
    size: int | None = None  # In place of the row's.


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    quantity: Quantity
    sizes: tuple[int, ...]
    ours: Figure
    baselines: tuple[Figure, ...] = ()
    target: float | None = None  # For the ratio or, with no baseline, for our figure. None only compares.
    against_worst: bool = False  # Of several baselines, the best counts unless this is set.
    placement: str | None = None  # If set, only the rounds in it count.

    def pick(self, baselines: list[float]) -> float:
        return max(baselines) if self.quantity.more_is_better != self.against_worst else min(baselines)

    def meets(self, figure: float) -> bool:
        bound = 1 if self.target is None else self.target
        return figure >= bound if self.quantity.more_is_better else figure <= bound


@dataclass(frozen=True)
class Curve:
    label: str
    latency: Series
    bandwidth: Series
    sizes: tuple[int, ...]


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    rows: tuple[Row, ...]
    curves: tuple[Curve, ...] = ()


def powers_of_two(least: int, most: int) -> tuple[int, ...]:
    return tuple(1 << power for power in range(least.bit_length() - 1, most.bit_length()))


def size_text(size: int) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size >= unit and size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"
