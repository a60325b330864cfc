"""
Takes turns among the series, and turns their runs into ratios.

A virtual machine's CPUs may move between host cores that share a cache and cores that do not, which changes every
figure. So the distance is measured between runs, and a ratio is taken only of runs in one round and one placement.
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from .model import Build, CannotRun, Curve, Failure, Figure, Readings, Row, Series, Site, WrongPath
from .processes import output_of

FAR_NANOSECONDS = 100
# For making up dropped runs: a share of the time that the planned rounds took, but at least some seconds.
OVERTIME_SHARE = 0.15
OVERTIME_SECONDS = 8
NEAR, FAR, MOVED = "near", "far", "moved"

Turn = tuple[Series, Site]


@dataclass(frozen=True)
class Run:
    placement: str
    readings: Readings


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    @staticmethod
    def of(values: Sequence[float]) -> "Spread":
        return Spread(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Result:
    """A row at one size, in one placement."""

    size: int
    placement: str
    runs: int
    ours: Spread
    baseline: Spread | None
    judged: Spread  # The ratio or, with no baseline, ours again.


def figures_of(row: Row) -> tuple[Figure, ...]:
    return (row.ours, *row.baselines)


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text[:100]}", end="", file=sys.stderr, flush=True)


class Samples:
    """The runs of one section."""

    def __init__(self, sites: list[Site], wanted_runs: int) -> None:
        self.sites = sites
        self.wanted_runs = wanted_runs
        self.distances: list[int] = []
        self._sizes: dict[Series, set[int]] = defaultdict(set)
        self._runs: dict[tuple[Series, Build], dict[int, Run]] = defaultdict(dict)  # By round.
        self._troubles: dict[tuple[Series, Build], Exception] = {}

    def collect(self, name: str, rows: Sequence[Row], curves: Sequence[Curve]) -> None:
        for row in rows:
            for figure in figures_of(row):
                self._sizes[figure.series].update([figure.size] if figure.size else row.sizes)
        for curve in curves:
            for series in filter(None, (curve.latency, curve.bandwidth)):
                self._sizes[series].update(curve.sizes)

        start = time.monotonic()
        turns = self._turns(rows, curves)
        for number in range(self.wanted_runs):
            self._play_round(f"{name}, round {number + 1} of {self.wanted_runs}", number, turns)
            turns = [turn for turn in reversed(turns) if turn[0].timed]  # So that drift favours no side.

        until = time.monotonic() + max(OVERTIME_SECONDS, OVERTIME_SHARE * (time.monotonic() - start))
        for number in range(self.wanted_runs, 3 * self.wanted_runs):
            turns = self._turns([row for row in rows if self._lacks_runs(row)], ())
            if not turns or time.monotonic() > until:
                break
            self._play_round(f"{name}, round {number + 1}, to make up for runs that were dropped", number, turns)
        show_progress("")

    def trouble(self, row: Row, build: Build) -> Exception | None:
        """Why the row has no result. A later run makes up for one that failed, unless that took the wrong path."""
        keys = [self._key(figure.series, build) for figure in figures_of(row)]
        troubles = [self._troubles[key] for key in keys if key in self._troubles]
        wrong_paths = [trouble for trouble in troubles if isinstance(trouble, WrongPath)]
        if not wrong_paths and all(self.results(row, build, size) for size in row.sizes):
            return None
        return [*wrong_paths, *troubles, Failure("the CPUs never stayed in place for a whole round")][0]

    def results(self, row: Row, build: Build, size: int) -> list[Result]:
        """One for each placement that has a fair share of the rounds, the commonest first."""
        rounds: dict[str, list[list[float]]] = defaultdict(list)
        figures = figures_of(row)
        for number in self._runs[self._key(row.ours.series, build)]:
            runs = list(filter(None, (self._runs[self._key(each.series, build)].get(number) for each in figures)))
            placements = {run.placement for run in runs}
            if len(runs) == len(figures) and len(placements) == 1 and MOVED not in placements:
                found = (
                    run.readings[each.size or size][row.quantity.key] for run, each in zip(runs, figures, strict=True)
                )
                rounds[placements.pop()].append([value / row.quantity.scale for value in found])
        results = [summarise(row, size, placement, values) for placement, values in rounds.items()]
        results.sort(key=lambda result: -result.runs)
        return results[:1] + [result for result in results[1:] if 3 * result.runs >= self.wanted_runs]

    def values(self, series: Series, build: Build, size: int, key: str, placement: str) -> list[float]:
        runs = self._runs[self._key(series, build)].values()
        return [run.readings[size][key] for run in runs if run.placement == placement and size in run.readings]

    def usual_placement(self) -> str:
        """The one in which the most series have a run, and then the most runs took place."""

        def coverage(placement: str) -> tuple[int, int]:
            counts = [sum(run.placement == placement for run in runs.values()) for runs in self._runs.values()]
            return sum(map(bool, counts)), sum(counts)

        return max(NEAR, FAR, key=coverage)

    def _key(self, series: Series, build: Build) -> tuple[Series, Build]:
        return series, build if series.per_ucx else self.sites[0].build

    def _lacks_runs(self, row: Row) -> bool:
        """A row that cannot run, or that has never worked, would not gain from more rounds."""
        for build in (site.build for site in self.sites):
            if row.ours.series.timed and all(self._runs[self._key(each.series, build)] for each in figures_of(row)):
                found = self.results(row, build, row.sizes[0])
                if not found or found[0].runs < self.wanted_runs:
                    return True
        return False

    def _measure_placement(self) -> str:
        site = self.sites[0]
        if site.host:
            return NEAR  # The two CPUs share no cache wherever they are.
        program = site.build.folder / "tools/bench/bench-core_distance"
        self.distances.append(int(output_of([program, site.client_cpu, site.listener_cpu])))
        return placement_at(self.distances[-1])

    def _turns(self, rows: Sequence[Row], curves: Sequence[Curve]) -> list[Turn]:
        """Each series once for each UCX, in an order that keeps a row's runs together."""
        groups = [[figure.series for figure in figures_of(row)] for row in rows]
        groups += [[series] for curve in curves for series in (curve.latency, curve.bandwidth) if series]
        turns = (
            (each, site if each.per_ucx else self.sites[0]) for group in groups for site in self.sites for each in group
        )
        return list(dict.fromkeys(turns))

    def _play_round(self, title: str, number: int, turns: list[Turn]) -> None:
        if not sys.stderr.isatty():
            print(title, file=sys.stderr, flush=True)
        before = self._measure_placement()
        for series, site in turns:
            if isinstance(self._troubles.get((series, site.build)), CannotRun | WrongPath):
                continue
            show_progress(f"{title}: {series}")
            readings = self._try(series, site)
            after = self._measure_placement()
            if readings:
                placement = NEAR if not series.timed else before if before == after else MOVED
                self._runs[series, site.build][number] = Run(placement, readings)
            before = after

    def _try(self, series: Series, site: Site) -> Readings | None:
        key = series, site.build
        try:
            return series.run(site, sorted(self._sizes[series]))
        except CannotRun as reason:
            self._troubles[key] = reason
        except Failure as failure:
            self._troubles[key] = failure
            show_progress("")
            print(f"bench: a run of {series} on UCX {site.build.ucx_version} failed: {failure}", file=sys.stderr)
        return None


def placement_at(nanoseconds: float) -> str:
    return NEAR if nanoseconds < FAR_NANOSECONDS else FAR


def summarise(row: Row, size: int, placement: str, rounds: list[list[float]]) -> Result:
    """Each round has our figure, and then the baselines'. Of those, the one that the row picks by its median counts."""
    ours, *baselines = zip(*rounds, strict=True)
    if not baselines:
        return Result(size, placement, len(rounds), Spread.of(ours), None, Spread.of(ours))
    medians = [statistics.median(values) for values in baselines]
    baseline = baselines[medians.index(row.pick(medians))]
    ratios = [mine / theirs for mine, theirs in zip(ours, baseline, strict=True)]
    return Result(size, placement, len(rounds), Spread.of(ours), Spread.of(baseline), Spread.of(ratios))
