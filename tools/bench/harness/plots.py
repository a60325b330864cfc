"""Latency and bandwidth against size, drawn by gnuplot."""

import statistics
import tempfile
from pathlib import Path

from .figures import ALL_SIZES, BANDWIDTH, LATENCY
from .model import Build, Section, size_text
from .processes import output_of
from .samples import Samples

# A library has the same look in every plot. The colours are Okabe and Ito's, which the colour-blind can tell apart.
STYLES = {
    "libucomm": "linecolor '#D55E00' linewidth 3.5 pointtype 7",
    "raw UCP": "linecolor '#0072B2' linewidth 1.5 pointtype 5",
    "raw UCP, tuned": "linecolor '#56B4E9' linewidth 1.5 pointtype 4",
    "Open MPI, ob1": "linecolor '#009E73' linewidth 1.5 pointtype 9",
    "Open MPI, ob1, tuned": "linecolor '#009E73' linewidth 1.5 pointtype 8 dashtype 2",
    "ZeroMQ": "linecolor '#CC79A7' linewidth 1.5 pointtype 11",
    "NNG": "linecolor '#E69F00' linewidth 1.5 pointtype 13",
}


def panel(section: Section, build: Build, samples: Samples, latency: bool) -> str:
    quantity = LATENCY if latency else BANDWIDTH
    clauses, points = [], []
    for curve in section.curves:
        series = curve.latency if latency else curve.bandwidth
        lines = [
            f"{size} {statistics.median(values) / quantity.scale}"
            for size in ALL_SIZES
            if (values := samples.values(series, build, size, quantity.key, samples.usual_placement()))
        ]
        if lines:
            clauses.append(f"'-' with linespoints {STYLES[curve.label]} pointsize 0.5 title '{curve.label}'")
            points += [*lines, "e"]
    return "\n".join([f"plot {', '.join(clauses)}", *points]) if clauses else ""


def file_name(section: Section, build: Build) -> str:
    stem = section.name.replace("shared-memory", "shm")  # Other pages link to the published files.
    return f"{stem}-ucx-{'.'.join(build.ucx_version.split('.')[:2])}.svg"


def draw(section: Section, build: Build, samples: Samples, folder: Path) -> None:
    tics = ", ".join(f"'{size_text(size)}' {size}" for size in ALL_SIZES[2::4])
    title = f"{section.title}, UCX {build.ucx_version}, {samples.usual_placement()} cores"
    script = f"""
        set terminal svg size 1000,420 dynamic font 'sans-serif,13' noenhanced background '#FFFFFF'
        set encoding utf8
        set multiplot layout 1,2 title "{title}" font ',15'
        set logscale xy
        set format y '%g'
        set xrange [1:{ALL_SIZES[-1]}]
        set xtics ({tics}) nomirror font ',11'
        set ytics nomirror
        unset mxtics
        set border 3
        set grid linetype 1 linecolor '#E4E4E4'
        set rmargin 4
        set key top left reverse Left font ',12'
        set title 'Half a round trip, µs (lower is better)'
        {panel(section, build, samples, latency=True)}
        set title 'Bandwidth, GB/s (higher is better)'
        set key bottom right
        {panel(section, build, samples, latency=False)}
        unset multiplot
    """
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(script, file=file, flush=True)
        (folder / file_name(section, build)).write_text(output_of(["gnuplot", file.name]))
