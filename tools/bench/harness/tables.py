"""Results as text for the terminal, and as Markdown."""

from collections.abc import Callable, Iterable, Sequence

from .model import FAR, Build, CannotRun, Row, Section, size_text
from .samples import Result, Samples, Spread


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 0.01 else f"{value:.3f}"


def spread_text(spread: Spread | None, text: Callable[[float], str] = number) -> str:
    if not spread:
        return ""
    return text(spread.median) + (f" ({text(spread.least)}-{text(spread.most)})" if spread.least < spread.most else "")


def ratio_number(ratio: float) -> str:
    return f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio)


def ratio_text(result: Result) -> str:
    return spread_text(result.judged, ratio_number)


def target_text(row: Row) -> str:
    return "" if row.target is None else f"{'≥' if row.quantity.more_is_better else '≤'} {row.target:,g}"


def verdict(row: Row, result: Result) -> str:
    met = row.meets(result.judged.median)
    return ("ahead" if met else "behind") if row.target is None else "met" if met else "MISSED"


def placement_remark(row: Row, result: Result) -> list[str]:
    return ["far cores"] * (result.placement == FAR and not row.placement)


def remarks(row: Row, result: Result, samples: Samples) -> list[str]:
    few = row.ours.series.timed and result.runs < samples.wanted_runs
    return placement_remark(row, result) + [f"n={result.runs}"] * few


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
            for result in all_results(row, build, samples):
                size = size_text(result.size) if len(row.sizes) > 1 else ""
                ratio = ratio_text(result) if result.baseline else ""
                outcome = ", ".join([verdict(row, result), *remarks(row, result, samples)])
                figures = f"{spread_text(result.ours):23} {spread_text(result.baseline):23} {ratio:19}"
                print(f"  {size:9}{figures} {target_text(row):8} {outcome}")
                all_met &= verdict(row, result) != "MISSED"
    print(end="", flush=True)
    return all_met


def all_results(row: Row, build: Build, samples: Samples) -> list[Result]:
    return [result for size in row.sizes for result in samples.results(row, build, size)]


def worst_of(row: Row, results: list[Result]) -> Result:
    return (min if row.quantity.more_is_better else max)(results, key=lambda result: result.judged.median)


def emphasised(row: Row, result: Result, text: str) -> str:
    return text if row.meets(result.judged.median) else f"**{text}**"


def figures_text(result: Result) -> str:
    return " / ".join(number(spread.median) for spread in (result.ours, result.baseline) if spread)


def report_cells(row: Row, build: Build, samples: Samples) -> list[str]:
    if trouble := samples.trouble(row, build):
        return [trouble_text(trouble), ""]
    results = all_results(row, build, samples)
    worst = worst_of(row, results)
    lost = {result.size for result in results if not row.meets(result.judged.median)}
    judged = ratio_text(worst) if worst.baseline else spread_text(worst.ours)
    notes = remarks(row, worst, samples)
    if len(row.sizes) > 1:
        notes = [f"at {size_text(worst.size)}", *[f"{len(lost)} of {len(row.sizes)} sizes lose"] * bool(lost), *notes]
    return [figures_text(worst), ", ".join([emphasised(row, worst, judged), *notes])]


def page_cell(row: Row, build: Build, samples: Samples) -> str:
    if trouble := samples.trouble(row, build):
        return trouble_text(trouble)
    worst = worst_of(row, all_results(row, build, samples))
    figures = f"{figures_text(worst)} {row.quantity.unit}"
    notes = [f"at {size_text(worst.size)}"] * (len(row.sizes) > 1) + placement_remark(row, worst)
    if not worst.baseline:
        return ", ".join([emphasised(row, worst, figures), *notes])
    return f"{emphasised(row, worst, ratio_number(worst.judged.median))} ({', '.join([figures, *notes])})"


def has_run(section: Section, samples: Samples) -> bool:
    troubles = (samples.trouble(row, site.build) for row in section.rows for site in samples.sites)
    return not all(isinstance(trouble, CannotRun) for trouble in troubles)


def title_text(row: Row) -> str:
    return row.title + (f", {size_text(row.sizes[0])} to {size_text(row.sizes[-1])}" if len(row.sizes) > 1 else "")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    heading, *lines = (f"| {' | '.join(cells)} |" for cells in (["", "Target", *headings], *rows))
    return [heading, "|---" * (2 + len(headings)) + "|", *lines]


def report_table(section: Section, samples: Samples) -> list[str]:
    """A row of several sizes or placements shows its worst, here and on the page."""

    def cells(row: Row) -> list[str]:
        results = (cell for site in samples.sites for cell in report_cells(row, site.build, samples))
        return [f"{title_text(row)}, {row.quantity.unit}", target_text(row), *results]

    headings = [heading for site in samples.sites for heading in (f"UCX {site.build.ucx_version}", "Result")]
    return table(headings, map(cells, section.rows))


def page_table(section: Section, samples: Samples) -> list[str]:
    """Only medians, without the notes on single runs."""

    def cells(row: Row) -> list[str]:
        return [title_text(row), target_text(row), *(page_cell(row, site.build, samples) for site in samples.sites)]

    return table([f"UCX {site.build.ucx_version}" for site in samples.sites], map(cells, section.rows))
