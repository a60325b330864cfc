"""Runs between two hosts. Each fails unless libucomm's link is RDMA."""

import json
import tempfile
from functools import cache

from .model import MIB, Readings, Site, WrongPath
from .ours import parse_results, perf_output
from .peers import FEWEST_ITERATIONS, perftest_batch, perftest_client
from .remote import server

# The alias ib has every RDMA transport, and neither tcp nor shared memory.
SETUPS = {
    "default": ({"UCX_TLS": "ib"}, ""),
    # A window as wide as ucomm-perf's, buffers that are registered beforehand, and two rails for puts and gets too.
    "tuned": ({"UCX_TLS": "ib", "UCX_MAX_RMA_RAILS": "2"}, "-O 64 -z"),
}
MESSAGES_PER_LATENCY = 10  # About how many short messages a stream sends while one crosses.


def perf_between_hosts(site: Site, sizes: list[int], arguments: str, links: str) -> str:
    with server(site, [site.build.folder / "tools/ucomm-perf", "--link", links, "--listen=:"]) as (host, port):
        return perf_output(site, sizes, f"{arguments} {host}:{port} --link {links}")


@cache
def first_contact(site: Site) -> str:
    """A short ping-pong. It permits the socket link, so that it fails only if the host or its build is out of reach."""
    return perf_between_hosts(site, [8, MIB], "latency --duration 10", "rdma,socket")


def rdma_readings(output: str) -> Readings:
    readings = parse_results(output)
    report = json.loads(output)
    if report["link"] != "rdma":
        raise WrongPath(f"the link is {report['link']}, not RDMA: {report['link_reason']}")
    return readings


def over_rdma(site: Site, sizes: list[int], arguments: str) -> Readings:
    rdma_readings(first_contact(site))
    return rdma_readings(perf_between_hosts(site, sizes, arguments, "rdma"))


def perftest_over_rdma(site: Site, sizes: list[int], test: str, setup: str, milliseconds: int) -> Readings:
    pace = rdma_readings(first_contact(site))

    def iterations(size: int) -> int:
        """ucx_perftest takes a count and not a time, and adapters differ too much in speed for a fixed guess."""
        latency, transfer = pace[8]["latency_us"], pace[MIB]["latency_us"] * size / MIB
        each = 2 * (latency + transfer) if test.endswith("_lat") else latency / MESSAGES_PER_LATENCY + transfer
        return max(FEWEST_ITERATIONS, int(1000 * milliseconds / each))

    program = site.build.ucx_program("ucx_perftest")
    variables, flags = SETUPS[setup]
    text = perftest_batch(test, flags, {size: iterations(size) for size in sizes})
    with tempfile.NamedTemporaryFile("w") as batch:
        print(text, end="", file=batch, flush=True)
        with server(site, [program, "-b", "/proc/self/fd/0", "-p"], variables, text) as (host, port):
            return perftest_client(site, sizes, [program, "-p", port, "-b", batch.name], host, variables)
