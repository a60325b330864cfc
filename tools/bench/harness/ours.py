"""Runs of libucomm. Each function takes the site, the sizes, and then its series' arguments."""

import json
import re
import secrets
import signal
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from .model import CannotRun, Failure, Readings, Site, WrongPath, size_text
from .processes import job, output_of

LEAST_SLEEPS_PER_MESSAGE = 0.9
IDLE_SECONDS = 0.4


def parse_results(text: str) -> Readings:
    try:
        return {result["size"]: result for result in json.loads(text)["results"]}
    except json.JSONDecodeError as error:
        raise Failure(f"its output is not JSON: {text[:1000]}") from error


def perf_output(
    site: Site, sizes: list[int], arguments: str, cpus: str = "", variables: Mapping[str, str] | None = None
) -> str:
    cpus = cpus or f"{site.client_cpu},{site.listener_cpu}"
    program = site.build.folder / "tools/ucomm-perf"
    command = [*arguments.split(), *(f"--size={size}" for size in sizes), "--cpus", cpus, "--json"]
    return output_of([program, *command], variables)


def ucomm_perf(site: Site, sizes: list[int], arguments: str) -> Readings:
    return parse_results(perf_output(site, sizes, arguments))


def secured(site: Site, sizes: list[int], arguments: str) -> Readings:
    if not (site.build.folder / "tools/bench/bench-openssl").exists():
        raise CannotRun("the build has no OpenSSL")
    return parse_results(perf_output(site, sizes, arguments, variables={"UCOMM_SECRET": secrets.token_hex()}))


def on_one_core(site: Site, sizes: list[int], arguments: str) -> Readings:
    return parse_results(perf_output(site, sizes, arguments, str(site.client_cpu)))


def lent(site: Site, sizes: list[int], arguments: str) -> Readings:
    readings = ucomm_perf(site, sizes, f"{arguments} --lend --link shared-memory")
    for size, figures in readings.items():
        if figures["bytes_direct"] < size * figures["iterations"]:
            raise WrongPath(f"messages of {size_text(size)} were copied, not lent")
    return readings


def wake_up(site: Site, sizes: list[int], arguments: str) -> Readings:
    readings = ucomm_perf(site, sizes, f"wake {arguments}")
    sleeps = min(figures["sleeps_per_message"] for figures in readings.values())
    if sleeps < LEAST_SLEEPS_PER_MESSAGE:
        raise Failure(f"the worker slept before only {sleeps:.0%} of the messages: is the machine busy?")
    return readings


def cpu_nanoseconds(pid: int) -> int:
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def idle_share(site: Site, sizes: list[int]) -> Readings:
    """The CPU time of all threads of an echo server whose client has gone silent."""
    examples = site.build.folder / "examples"
    with job([examples / "echo_server", "127.0.0.1:0"]) as server:
        server.wait_until(lambda: "\n" in server.output.read_text())
        address = re.findall(r"listening on (\S+)", server.output.read_text())[0]
        with job([examples / "echo_client", address, "--size", sizes[0], "--count", 10**9]) as client:
            client.wait_until(lambda: "connected" in client.output.read_text())
            client.process.send_signal(signal.SIGSTOP)
            time.sleep(0.1)
            before, start = cpu_nanoseconds(server.process.pid), time.monotonic_ns()
            time.sleep(IDLE_SECONDS)
            share = (cpu_nanoseconds(server.process.pid) - before) / (time.monotonic_ns() - start)
    return {sizes[0]: {"percent": 100 * share}}


def instructions(site: Site, sizes: list[int], arguments: str) -> Readings:
    with tempfile.NamedTemporaryFile("r") as profile:
        callgrind = ["valgrind", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no"]
        program = site.build.folder / "tools/bench/bench-message_cost"
        messages = int(output_of([*callgrind, f"--callgrind-out-file={profile.name}", program, *arguments.split()]))
        total = int(re.findall(r"^totals: (\d+)", profile.read(), re.MULTILINE)[0])
    return {sizes[0]: {"instructions": total / messages}}
