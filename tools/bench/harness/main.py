"""The command line: what to measure, and where."""

import argparse
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from . import typed
from .model import Build, Failure, Host, Section, Site
from .page import Measured, describe_machine, publish, write_report
from .placement import nearest_and_far, usable_cpus
from .rdma import first_contact
from .recorded import record
from .remote import SSH
from .samples import Samples
from .sections import SECTIONS, TWO_HOST_SECTIONS, counted
from .tables import print_section

ROUNDS = 7


def make_parser() -> argparse.ArgumentParser:
    parser = typed.Parser(
        prog="./dev bench",
        description="Measures libucomm beside its peers. It needs a quiet machine.",
        epilog="The exit status is 1 if a target is missed or a row fails, and 2 for a bad command line.",
    )
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="a section such as targets, a row such as tcp/latency, or a pattern (default: all)",
    )
    add("--list", action="store_true", help="name the rows")
    add(
        "--rounds",
        type=typed.count,
        default=ROUNDS,
        metavar="N",
        help=f"how many runs make a median (default {ROUNDS})",
    )
    add("--size", type=typed.size, action="append", help="keep only this size of each row, such as 64k; repeatable")
    add("--build", type=Path, action="append", metavar="DIR", help="a build of the target bench-programs; repeatable")
    add("--publish", action="store_true", help="put a whole run's tables and plots into docs/performance.md")
    add("--record", action="store_true", help="first put today's instructions per message on record")
    add("--shared-network", action="store_true", help="do without a network namespace, and let ucx_perftest be reached")
    add("--host", type=typed.host, help="measure RDMA to this host, which has the same build at the same path")
    add(
        "--launcher",
        type=typed.command,
        metavar="COMMAND",
        help="start the servers with 'COMMAND HOST sh', which must pass its input on (default: ssh)",
    )
    return parser


def select(names: list[str], sizes: list[int] | None, has_host: bool) -> list[Section]:
    """A section keeps its plots only if it is chosen whole."""
    patterns = [typed.row_pattern(name) for name in names] or ["*"]
    unused = set(patterns)
    chosen = []
    offered = TWO_HOST_SECTIONS if has_host else SECTIONS
    for section in offered:
        rows = []
        for row in section.rows:
            matching = {p for p in patterns if p == section.name or fnmatchcase(f"{section.name}/{row.name}", p)}
            unused -= matching
            kept = tuple(size for size in row.sizes if not sizes or size in sizes)
            if matching and kept:
                rows.append(replace(row, sizes=kept))
        if rows:
            chosen.append(section if tuple(rows) == section.rows else replace(section, rows=tuple(rows), curves=()))
    if unused:
        known = " ".join(section.name for section in offered)
        known += " (the others run without --host)" if has_host else " (and rdma, with --host)"
        raise ValueError(f"there is no section or row '{min(unused)}'. The sections are {known}; --list names the rows")
    if not chosen:
        raise ValueError("none of those rows has that --size")
    return chosen


def enter_private_network() -> None:
    """ucx_perftest listens on every address. Starts this program again, in a namespace that has only loopback."""
    isolated = [sys.executable, str(Path(__file__).with_name("isolated.py"))]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        raise Failure("cannot make a network namespace; --shared-network does without one")
    os.execv(sys.executable, [*isolated, sys.executable, sys.argv[0], "--shared-network", *sys.argv[1:]])


def measure(options: argparse.Namespace, sections: list[Section], builds: list[Build]) -> bool:
    host = Host(options.host, options.launcher or SSH) if options.host else None
    first, others = usable_cpus()
    second, far_cpu = (others[0], None) if host else nearest_and_far(builds[0], first, others)
    sites = [Site(build, first, second, host) for build in builds]
    for site in sites if host else ():
        first_contact(site)  # A host that is out of reach ends the run here, instead of failing every round.
    for site in sites if options.record else ():
        record(site.build, counted("plain").series.run(site, [8])[8]["instructions"])
    for name in sorted(name for name in os.environ if name.startswith(("UCX_", "UCOMM_"))):
        print(f"With {name}={os.environ[name]}")

    measured: Measured = []
    all_met = True
    for section in sections:
        start = time.monotonic()
        samples = Samples(sites, options.rounds, far_cpu)
        samples.collect(section.name, section.rows, section.curves)
        all_met &= print_section(section, samples)
        print(f"({time.monotonic() - start:.0f} s)", flush=True)
        measured.append((section, samples))

    report = builds[0].folder / "tools/bench/report"
    write_report(measured, report)
    print(f"\nEach figure is a median (least-most). {describe_machine(measured)}\nThe report is in {report}")
    if options.publish:
        publish(measured, report)
    return all_met


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    if options.launcher and not options.host:
        parser.error("--launcher needs --host")
    if options.publish and options.host:
        parser.error("--publish is for the rows of one host, so it takes no --host")
    try:
        sections = select(options.names, options.size, bool(options.host))
    except ValueError as problem:
        parser.error(str(problem))
    if options.publish and (tuple(sections) != SECTIONS or options.rounds < ROUNDS):
        parser.error(f"--publish needs every row, and at least {ROUNDS} rounds")
    if options.list:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # As for `--list | head`.
        print(*(f"{f'{each.name}/{row.name}':38} {row.title}" for each in sections for row in each.rows), sep="\n")
        return 0
    try:
        builds = [Build.read(folder.resolve()) for folder in options.build or [Path("build")]]
        if not options.shared_network and not options.host:
            enter_private_network()
        return 0 if measure(options, sections, builds) else 1
    except (Failure, OSError) as failure:
        print(f"bench: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
