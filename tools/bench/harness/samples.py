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
from dataclasses import dataclass, replace

from .model import FAR, NEAR, Build, CannotRun, Curve, Failure, Figure, Readings, Row, Series, Site, WrongPath
from .placement import distance_between, placement_at

# For making up dropped runs: a share of the time that the planned rounds took, but at least some seconds.
OVERTIME_SHARE = 0.15
OVERTIME_SECONDS = 8
PATIENCE_PER_RUN = 10  # The overtime of a row for one placement, in seconds for each round after the first.
FEWEST_PLACED_RUNS = 3  # With fewer, such a row has no result.
MOVED = "moved"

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

    def __init__(self, sites: list[Site], wanted_runs: int, far_cpu: int | None) -> None:
        self.sites = sites
        self.far_cpu = far_cpu  # One that is far from the client's, where the host has one.
        self.wanted_runs = wanted_runs
        self.placements: list[str] = []  # As found between the runs.
        self._sizes: dict[Series, set[int]] = defaultdict(set)
        self._runs: dict[tuple[Series, Build], dict[int, Run]] = defaultdict(dict)  # By round.
        self._troubles: dict[tuple[Series, Build], Exception] = {}

    def collect(self, name: str, rows: Sequence[Row], curves: Sequence[Curve]) -> None:
        for row in rows:
            for figure in figures_of(row):
                self._sizes[figure.series].update([figure.size] if figure.size else row.sizes)
        for curve in curves:
            for series in (curve.latency, curve.bandwidth):
                self._sizes[series].update(curve.sizes)

        start = time.monotonic()
        turns = self._turns(rows, curves)
        for number in range(self.wanted_runs):
            self._play_round(f"{name}, round {number + 1} of {self.wanted_runs}", number, turns)
            turns = [turn for turn in reversed(turns) if turn[0].timed]  # So that drift favours no side.

        overtime = max(OVERTIME_SECONDS, OVERTIME_SHARE * (time.monotonic() - start))
        number = self.wanted_runs
        if self.far_cpu is not None:
            number = self._play_on_far_cpu(name, number, [row for row in rows if row.placement == FAR], self.far_cpu)
        self._make_up(name, number, rows, overtime)
        show_progress("")

    def trouble(self, row: Row, build: Build) -> Exception | None:
        """Why the row has no result. A later run makes up for one that failed, unless that took the wrong path."""
        keys = [self._key(figure.series, build) for figure in figures_of(row)]
        troubles = [self._troubles[key] for key in keys if key in self._troubles]
        wrong_paths = [trouble for trouble in troubles if isinstance(trouble, WrongPath)]
        if not wrong_paths and all(self.results(row, build, size) for size in row.sizes):
            return None
        if row.placement and not wrong_paths and all(self._runs[key] for key in keys):
            rounds = "too few rounds" if self._rounds(row, build, row.sizes[0]) else "no round"
            return CannotRun(f"the CPUs were {row.placement} in {rounds}")
        return [*wrong_paths, *troubles, Failure("the CPUs never stayed in place for a whole round")][0]

    def results(self, row: Row, build: Build, size: int) -> list[Result]:
        """One for each placement that has a fair share of the rounds, the commonest first."""
        rounds = self._rounds(row, build, size)
        if row.placement and len(rounds.get(row.placement, ())) < min(FEWEST_PLACED_RUNS, self.wanted_runs):
            return []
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

    def _rounds(self, row: Row, build: Build, size: int) -> dict[str, list[list[float]]]:
        """For each placement that the row takes, its figures in each round that stayed there."""
        rounds: dict[str, list[list[float]]] = defaultdict(list)
        figures = figures_of(row)
        for number in self._runs[self._key(row.ours.series, build)]:
            runs = list(filter(None, (self._runs[self._key(each.series, build)].get(number) for each in figures)))
            placement = runs[0].placement
            stayed = len(runs) == len(figures) and all(run.placement == placement != MOVED for run in runs)
            if stayed and row.placement in (None, placement):
                found = (
                    run.readings[each.size or size][row.quantity.key] for run, each in zip(runs, figures, strict=True)
                )
                rounds[placement].append([value / row.quantity.scale for value in found])
        return rounds

    def _play_on_far_cpu(self, name: str, first: int, rows: Sequence[Row], cpu: int) -> int:
        """Returns the number of the next round."""
        turns = [(series, replace(site, listener_cpu=cpu)) for series, site in self._turns(rows, ())]
        count = self.wanted_runs if turns else 0
        for number in range(count):
            self._play_round(f"{name}, round {number + 1} of {count} on far CPUs", first + number, turns)
            turns.reverse()
        return first + count

    def _make_up(self, name: str, first: int, rows: Sequence[Row], overtime: float) -> None:
        """Plays more rounds for the rows that lack some. A row for one placement waits until the CPUs are in it."""
        start = time.monotonic()
        patience = PATIENCE_PER_RUN * (self.wanted_runs - 1)
        number = first
        while number < first + 2 * self.wanted_runs:
            spent = time.monotonic() - start
            lacking = [
                row
                for row in rows
                if spent < (max(patience, 1) if row.placement else overtime) and self._lacks_runs(row)
            ]
            if not lacking:
                break
            placement = self._measure_placement(self.sites[0], False) if any(row.placement for row in lacking) else None
            if turns := self._turns([row for row in lacking if row.placement in (None, placement)], ()):
                self._play_round(f"{name}, round {number + 1}, to make up for runs that were dropped", number, turns)
                number += 1
            else:
                show_progress(f"{name}: waiting for the CPUs to be {lacking[0].placement}")
                time.sleep(0.1)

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

    def _measure_placement(self, site: Site, counts: bool = True) -> str:
        if site.host:
            return NEAR  # The two CPUs share no cache wherever they are.
        placement = placement_at(distance_between(self.sites[0].build, site.client_cpu, site.listener_cpu))
        if counts:
            self.placements.append(placement)
        return placement

    def _turns(self, rows: Sequence[Row], curves: Sequence[Curve]) -> list[Turn]:
        """Each series once for each UCX, in an order that keeps a row's runs together."""
        groups = [[figure.series for figure in figures_of(row)] for row in rows]
        groups += [[series] for curve in curves for series in (curve.latency, curve.bandwidth)]
        turns = (
            (each, site if each.per_ucx else self.sites[0]) for group in groups for site in self.sites for each in group
        )
        return list(dict.fromkeys(turns))

    def _play_round(self, title: str, number: int, turns: list[Turn]) -> None:
        if not sys.stderr.isatty():
            print(title, file=sys.stderr, flush=True)
        before = self._measure_placement(turns[0][1]) if turns else NEAR
        for series, site in turns:
            if isinstance(self._troubles.get((series, site.build)), CannotRun | WrongPath):
                continue
            show_progress(f"{title}: {series}")
            readings = self._try(series, site)
            after = self._measure_placement(site)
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


def summarise(row: Row, size: int, placement: str, rounds: list[list[float]]) -> Result:
    """Each round has our figure, and then the baselines'. Of those, the one that the row picks by its median counts."""
    ours, *baselines = zip(*rounds, strict=True)
    if not baselines:
        return Result(size, placement, len(rounds), Spread.of(ours), None, Spread.of(ours))
    medians = [statistics.median(values) for values in baselines]
    baseline = baselines[medians.index(row.pick(medians))]
    ratios = [mine / theirs for mine, theirs in zip(ours, baseline, strict=True)]
    return Result(size, placement, len(rounds), Spread.of(ours), Spread.of(baseline), Spread.of(ratios))
