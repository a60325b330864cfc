"""The report in the build folder, and the part of it that docs/performance.md shows."""

import json
import re
import shutil
from pathlib import Path

from .model import FAR, Build, Section
from .plots import draw, file_name
from .rdma import first_contact
from .samples import Samples
from .tables import has_run, page_table, report_table

DOCS = Path(__file__).parents[3] / "docs"
# The page has two such parts: one for the first section, and one for the others.
PART = re.compile(r"(<!-- ./dev bench --publish writes from here -->).*?(<!-- to here -->)", re.DOTALL)

Measured = list[tuple[Section, Samples]]


def describe_machine(measured: Measured) -> str:
    placements = [placement for _, samples in measured for placement in samples.placements]
    samples = measured[0][1]
    build = samples.sites[0].build
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    machine = f"Measured on {models[0] if models else 'an unnamed CPU'}; rounds: {samples.wanted_runs}."
    if host := samples.sites[0].host:
        transports = json.loads(first_contact(samples.sites[0]))["transports"]
        return f"{machine} The servers ran on {host.name}, over {transports}.\nBuilt with {build.toolchain}."
    far = placements.count(FAR) / len(placements)
    return (
        f"{machine} The two CPUs were far in {far:.0%} of the checks.\n"
        f"Built with {build.toolchain}. Peers: {build.peers}."
    )


def plot_lines(section: Section, build: Build) -> list[str]:
    return [f"![{section.title}, UCX {build.ucx_version}](plots/{file_name(section, build)})", ""]


def write_report(measured: Measured, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "plots").mkdir(parents=True)
    lines = [describe_machine(measured), ""]
    for section, samples in measured:
        lines += [f"### {section.title}", "", *report_table(section, samples), ""]
        for site in samples.sites if section.curves else ():
            draw(section, site.build, samples, folder / "plots")
            lines += plot_lines(section, site.build)
    (folder / "results.md").write_text("\n".join(lines))


def publish(measured: Measured, report: Path) -> None:
    """The page leaves out a section of which nothing ran, and has the plots of the last build only."""
    lead = [*page_table(*measured[0]), "", describe_machine(measured), ""]
    rest = []
    shutil.rmtree(DOCS / "plots", ignore_errors=True)
    (DOCS / "plots").mkdir()
    for section, samples in measured[1:]:
        if has_run(section, samples):
            rest += [f"### {section.title}", "", *page_table(section, samples), ""]
        if section.curves:
            build = samples.sites[-1].build
            shutil.copy(report / "plots" / file_name(section, build), DOCS / "plots")
            rest += plot_lines(section, build)
    page = DOCS / "performance.md"
    parts = iter((lead, rest))
    page.write_text(PART.sub(lambda marks: "\n".join([marks[1], "", *next(parts), marks[2]]), page.read_text()))
