"""The tables and plots as a piece of Markdown, and its place in docs/performance.md."""

import json
import re
import shutil
from pathlib import Path

from .model import Section
from .plots import draw
from .rdma import first_contact
from .samples import FAR_NANOSECONDS, Samples
from .tables import markdown_lines

DOCS = Path(__file__).parents[3] / "docs"
BEGIN = "<!-- ./dev bench --publish writes from here -->"
END = "<!-- to here -->"

Measured = list[tuple[Section, Samples]]


def describe_machine(measured: Measured) -> str:
    distances = [distance for _, samples in measured for distance in samples.distances]
    samples = measured[0][1]
    build = samples.sites[0].build
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    machine = f"Measured on {models[0] if models else 'an unnamed CPU'}; rounds: {samples.wanted_runs}."
    if host := samples.sites[0].host:
        transports = json.loads(first_contact(samples.sites[0]))["transports"]
        return f"{machine} The servers ran on {host.name}, over {transports}.\nBuilt with {build.toolchain}."
    far = sum(distance >= FAR_NANOSECONDS for distance in distances) / len(distances)
    return (
        f"{machine} The two CPUs were far in {far:.0%} of the checks.\n"
        f"Built with {build.toolchain}. Peers: {build.peers}."
    )


def write_report(measured: Measured, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "plots").mkdir(parents=True)
    lines = [describe_machine(measured), ""]
    for section, samples in measured:
        lines += markdown_lines(section, samples)
        for site in samples.sites if section.curves else ():
            plot = draw(section, site.build, samples, folder / "plots")
            lines += [f"![{section.title}, UCX {site.build.ucx_version}](plots/{plot.name})", ""]
    (folder / "results.md").write_text("\n".join(lines))


def publish(folder: Path) -> None:
    page = DOCS / "performance.md"
    before, rest = page.read_text().split(BEGIN)
    page.write_text(f"{before}{BEGIN}\n\n{(folder / 'results.md').read_text()}\n{END}{rest.split(END)[1]}")
    shutil.rmtree(DOCS / "plots", ignore_errors=True)
    shutil.copytree(folder / "plots", DOCS / "plots")
