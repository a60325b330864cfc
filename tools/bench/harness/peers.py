"""Runs of the peers. Each function takes the site, the sizes, and then its series' arguments."""

import os
import tempfile
from functools import cache

from .model import CannotRun, Readings, Site
from .ours import parse_results
from .processes import Command, job, output_of
from .supervisor import is_listening

PERFTEST_PORT = 13337
FEWEST_ITERATIONS = 4

# The variables and flags of each way to run ucx_perftest.
PERFTEST_SETUPS = {
    "shared-memory": ({"UCX_TLS": "sm"}, ""),
    # With no rendezvous lane, long messages go through the shared queue instead of through the kernel.
    "shared-memory-tuned": ({"UCX_TLS": "sm", "UCX_MM_ERROR_HANDLING": "y", "UCX_MAX_RNDV_RAILS": "0"}, "-e"),
    "shared-memory-asleep": ({"UCX_TLS": "sm"}, "-I -E sleep"),
    "tcp": ({"UCX_TLS": "tcp"}, ""),
    "tcp-tuned": ({"UCX_TLS": "tcp", "UCX_TCP_TX_SEG_SIZE": "256k", "UCX_TCP_RX_SEG_SIZE": "256k"}, ""),
    "tcp-asleep": ({"UCX_TLS": "tcp"}, "-I -E sleep"),
    # The alias cuda brings gdr_copy too, where the host has it.
    "cuda": ({"UCX_TLS": "sm,cuda"}, "-m cuda"),
    # CUDA IPC at every size, with reads allowed. By default UCX reads only over NVLink.
    "cuda-tuned": ({"UCX_TLS": "sm,cuda", "UCX_RNDV_THRESH": "0", "UCX_CUDA_IPC_ENABLE_GET_ZCOPY": "on"}, "-m cuda"),
}


def perftest_iterations(test: str, setup: str, size: int, milliseconds: int) -> int:
    """ucx_perftest takes a count and not a time, so this guesses how many fill the time."""
    microseconds, bytes_per_microsecond = (5, 2500) if setup.startswith("tcp") else (0.07, 10000)
    if setup.endswith("asleep"):
        microseconds = 15
    if setup.startswith("cuda"):
        microseconds, bytes_per_microsecond = 5, 500000
    each = (microseconds + size / bytes_per_microsecond) * (2 if test.endswith("_lat") else 1)
    return max(FEWEST_ITERATIONS, int(1000 * milliseconds / each))


def parse_perftest(text: str) -> Readings:
    """Takes the means over the whole run. They have few decimals, so the larger of time and rate gives the other."""
    readings = {}
    for fields in (line.split(",") for line in text.splitlines()):
        if len(fields) == 9 and fields[0].isdigit():
            size, microseconds, rate = int(fields[0]), float(fields[4]), float(fields[8])
            microseconds = microseconds if microseconds >= 1 else 1e6 / rate
            readings[size] = {
                "latency_us": microseconds,
                "access_us": microseconds,
                "messages_per_second": 1e6 / microseconds,
                "bytes_per_second": 1e6 * size / microseconds,
            }
    return readings


def perftest_batch(test: str, flags: str, counts: dict[int, int]) -> str:
    """A line for each size. ucx_perftest misreads the line after one that ends in a flag without a value."""
    return "".join(f"{size} {flags} -t {test} -s {size} -n {n} -w {max(3, n // 4)}\n" for size, n in counts.items())


def perftest_client(site: Site, sizes: list[int], command: Command, host: str, variables: dict[str, str]) -> Readings:
    with job([*command, "-c", site.client_cpu, "-f", "-v", host], variables) as client:
        readings = parse_perftest(client.finish())
        if readings.keys() != set(sizes):
            raise client.failure("a size is missing")
    return readings


def ucx_perftest(site: Site, sizes: list[int], test: str, setup: str, milliseconds: int) -> Readings:
    program = site.build.ucx_prefix / "bin/ucx_perftest"
    variables, flags = PERFTEST_SETUPS[setup]
    on_gpu = setup.startswith("cuda")
    if on_gpu:
        require_gpu(site)
        # It would give each side a GPU of its own, whereas both sides of ucomm-perf use the first.
        variables = variables | {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
    if not program.exists():
        raise CannotRun(f"there is no {program}")
    if on_gpu and "cuda_ipc" not in output_of([program.with_name("ucx_info"), "-d"]):
        raise CannotRun("this UCX has no CUDA IPC")
    with tempfile.NamedTemporaryFile("w") as batch:
        counts = {size: perftest_iterations(test, setup, size, milliseconds) for size in sizes}
        print(perftest_batch(test, flags, counts), end="", file=batch, flush=True)
        both: Command = [program, "-p", PERFTEST_PORT, "-b", batch.name]
        with job([*both, "-c", site.listener_cpu], variables) as server:
            server.wait_until(lambda: is_listening(PERFTEST_PORT))
            readings = perftest_client(site, sizes, both, "127.0.0.1", variables)
            server.finish()
    return readings


def peer_command(site: Site, sizes: list[int], name: str, test: str, link: str, milliseconds: int) -> Command:
    program = site.build.folder / f"tools/bench/bench-{name}"
    if not program.exists():
        raise CannotRun(f"{program.name} has not been built")
    return [program, test, link, milliseconds, site.client_cpu, site.listener_cpu, *sizes]


def peer(site: Site, sizes: list[int], name: str, test: str, link: str, milliseconds: int) -> Readings:
    return parse_results(output_of(peer_command(site, sizes, name, test, link, milliseconds)))


def ucp_connect(site: Site, sizes: list[int], link: str, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "ucp_connect", "connect", link, milliseconds)
    readings = parse_results(output_of(command, {"UCX_TLS": "sm,tcp" if link == "shared-memory" else "tcp"}))
    return {size: {"connect_us": figures["latency_us"]} for size, figures in readings.items()}


def ucp_wake(site: Site, sizes: list[int], link: str, pause: int, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "ucp_wake", str(pause), link, milliseconds)
    return parse_results(output_of(command, {"UCX_TLS": "sm" if link == "shared-memory" else "tcp"}))


def open_mpi(site: Site, sizes: list[int], test: str, link: str, milliseconds: int) -> Readings:
    parameters = {
        "pml": "ob1",
        "btl": "self,vader" if link == "shared-memory" else "self,tcp",
        "btl_tcp_if_include": "lo",
        "oob_tcp_if_include": "lo",
        "plm_rsh_agent": "false",
        "mpi_yield_when_idle": "0",  # It would yield as it polls if it took two threads of one core for too few.
    }
    variables = {f"OMPI_MCA_{key}": value for key, value in parameters.items()}
    variables |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    mpirun = ["mpirun", "-n", "2", "--oversubscribe", "--bind-to", "none"]
    return parse_results(output_of([*mpirun, *peer_command(site, sizes, "mpi", test, link, milliseconds)], variables))


@cache
def require_gpu(site: Site) -> None:
    peer(site, [1], "cuda_memcpy", "bandwidth", "device", 1)
