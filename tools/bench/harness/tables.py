"""Results as text for the terminal, and as Markdown."""

from collections.abc import Callable, Iterator, Sequence

from .model import Build, CannotRun, Row, Section, size_text
from .samples import FAR, Result, Samples, Spread


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 0.01 else f"{value:.3f}"


def spread_text(spread: Spread | None, text: Callable[[float], str] = number) -> str:
    if not spread:
        return ""
    return text(spread.median) + (f" ({text(spread.least)}-{text(spread.most)})" if spread.least < spread.most else "")


def ratio_text(result: Result) -> str:
    return spread_text(result.judged, lambda ratio: f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio))


def target_text(row: Row) -> str:
    return "" if row.target is None else f"{'≥' if row.quantity.more_is_better else '≤'} {row.target:,g}"


def verdict(row: Row, result: Result) -> str:
    met = row.meets(result.judged.median)
    return ("ahead" if met else "behind") if row.target is None else "met" if met else "MISSED"


def remarks(row: Row, result: Result, samples: Samples) -> list[str]:
    few = row.ours.series.timed and result.runs < samples.wanted_runs
    return ["far cores"] * (result.placement == FAR) + [f"n={result.runs}"] * few


def trouble_text(trouble: Exception) -> str:
    return f"not run: {trouble}" if isinstance(trouble, CannotRun) else f"FAILED: {str(trouble).split(':')[0]}"


def print_section(section: Section, samples: Samples) -> bool:
    """Returns whether every row that could run met its target."""
    all_met = True
    for build in (site.build for site in samples.sites):
        print(f"\n== {section.title}, UCX {build.ucx_version}")
        print(f"  {'':9}{'libucomm':24}{'baseline':24}{'ratio':20}target")
        for row in section.rows:
            print(f"{section.name}/{row.name}: {row.title}, {row.quantity.unit}")
            if trouble := samples.trouble(row, build):
                print(f"  {'':9}{trouble_text(trouble)}")
                all_met &= isinstance(trouble, CannotRun)
                continue
            for result in (result for size in row.sizes for result in samples.results(row, build, size)):
                size = size_text(result.size) if len(row.sizes) > 1 else ""
                ratio = ratio_text(result) if result.baseline else ""
                outcome = ", ".join([verdict(row, result), *remarks(row, result, samples)])
                figures = f"{spread_text(result.ours):23} {spread_text(result.baseline):23} {ratio:19}"
                print(f"  {size:9}{figures} {target_text(row):8} {outcome}")
                all_met &= verdict(row, result) != "MISSED"
    print(end="", flush=True)
    return all_met


def markdown_cells(row: Row, build: Build, samples: Samples) -> list[str]:
    """A row of several sizes or placements shows its worst."""
    if trouble := samples.trouble(row, build):
        return [trouble_text(trouble), ""]
    results = [result for size in row.sizes for result in samples.results(row, build, size)]
    worst = (min if row.quantity.more_is_better else max)(results, key=lambda result: result.judged.median)
    lost = {result.size for result in results if not row.meets(result.judged.median)}
    judged = ratio_text(worst) if worst.baseline else spread_text(worst.ours)
    notes = remarks(row, worst, samples)
    if len(row.sizes) > 1:
        notes = [f"at {size_text(worst.size)}", *[f"{len(lost)} of {len(row.sizes)} sizes lose"] * bool(lost), *notes]
    figures = " / ".join(number(spread.median) for spread in (worst.ours, worst.baseline) if spread)
    return [figures, ", ".join([f"**{judged}**" if lost else judged, *notes])]


def markdown_lines(section: Section, samples: Samples) -> Iterator[str]:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    builds = [site.build for site in samples.sites]
    headings = [heading for build in builds for heading in (f"UCX {build.ucx_version}", "Result")]
    yield from (f"### {section.title}", "", line(["", "Target", *headings]), "|---" * (2 + len(headings)) + "|")
    for row in section.rows:
        span = f", {size_text(row.sizes[0])} to {size_text(row.sizes[-1])}" if len(row.sizes) > 1 else ""
        cells = [cell for build in builds for cell in markdown_cells(row, build, samples)]
        yield line([f"{row.title}{span}, {row.quantity.unit}", target_text(row), *cells])
    yield ""
