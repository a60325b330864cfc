"""Runs of the peers. Each function takes the site, the sizes, and then its series' arguments."""

import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

from .model import CannotRun, Failure, Readings, Site
from .ours import parse_results
from .processes import Command, job, output_of
from .supervisor import is_listening

PERFTEST_PORT = 13337
FEWEST_ITERATIONS = 4

# The variables of each way to run raw UCP.
UCP_SETUPS = {
    "shared-memory": {"UCX_TLS": "sm"},
    # Without cma and its like, long messages go through the shared queue instead of through the kernel.
    "shared-memory-tuned": {"UCX_TLS": "posix,sysv", "UCX_MM_SEG_SIZE": "32k"},
    "tcp": {"UCX_TLS": "tcp"},
    "tcp-tuned": {"UCX_TLS": "tcp", "UCX_TCP_TX_SEG_SIZE": "256k", "UCX_TCP_RX_SEG_SIZE": "256k"},
}

# The variables and flags of each way to run ucx_perftest.
PERFTEST_SETUPS = {
    "shared-memory": (UCP_SETUPS["shared-memory"], ""),
    "tcp": (UCP_SETUPS["tcp"], ""),
    # The alias cuda brings gdr_copy too, where the host has it.
    "cuda": ({"UCX_TLS": "sm,cuda"}, "-m cuda"),
    # CUDA IPC at every size, with reads allowed. By default UCX reads only over NVLink.
    "cuda-tuned": ({"UCX_TLS": "sm,cuda", "UCX_RNDV_THRESH": "0", "UCX_CUDA_IPC_ENABLE_GET_ZCOPY": "on"}, "-m cuda"),
}

# Open MPI's parameters and UCX's variables for each way to run it. The tuned ones copy long messages through a shared
# queue, instead of through the kernel. By default pml ucx declines a host that has no RDMA adapter.
OB1 = {"pml": "ob1", "btl": "self,vader"}
PML_UCX = {"pml": "ucx", "btl": "self", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
MPI_SETUPS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "ob1": (OB1, {}),
    "ob1-tuned": (OB1 | {"btl_vader_single_copy_mechanism": "none"}, {}),
    "ob1-tcp": (OB1 | {"btl": "self,tcp", "btl_tcp_if_include": "lo"}, {}),
    "ucx": (PML_UCX, {"UCX_TLS": "self,sm"}),
    "ucx-tuned": (PML_UCX, UCP_SETUPS["shared-memory-tuned"] | {"UCX_TLS": "self,posix,sysv"}),
}

ROUDI_NAMESPACES = ["unshare", "--map-root-user", "--mount-proc", "--pid", "--kill-child"]
CHUNK_HEADER = 128  # Room for iceoryx's header, and for aligning the payload.


def perftest_iterations(test: str, setup: str, size: int, milliseconds: int) -> int:
    """ucx_perftest takes a count and not a time, so this guesses how many fill the time."""
    microseconds, bytes_per_microsecond = (5, 2500) if setup.startswith("tcp") else (0.07, 10000)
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
    variables, flags = PERFTEST_SETUPS[setup]
    on_gpu = setup.startswith("cuda")
    if on_gpu:
        require_gpu(site)
        # It would give each side a GPU of its own, whereas both sides of ucomm-perf use the first.
        variables = variables | {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
    program = site.build.ucx_program("ucx_perftest")
    if on_gpu and "cuda_ipc" not in output_of([site.build.ucx_program("ucx_info"), "-d"]):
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


def ucp(site: Site, sizes: list[int], test: str, setup: str, milliseconds: int) -> Readings:
    return parse_results(output_of(peer_command(site, sizes, "ucp", test, setup, milliseconds), UCP_SETUPS[setup]))


def ucp_connect(site: Site, sizes: list[int], link: str, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "ucp_connect", "connect", link, milliseconds)
    readings = parse_results(output_of(command, {"UCX_TLS": "sm,tcp" if link == "shared-memory" else "tcp"}))
    return {size: {"connect_us": figures["latency_us"]} for size, figures in readings.items()}


def ucp_wake(site: Site, sizes: list[int], link: str, pause: int, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "ucp_wake", str(pause), link, milliseconds)
    return parse_results(output_of(command, UCP_SETUPS[link]))


@cache
def mpi_components() -> str:
    if not shutil.which("ompi_info") or not shutil.which("mpirun"):
        raise CannotRun("Open MPI's mpirun or ompi_info is not installed")
    return output_of(["ompi_info", "--parsable"])


def open_mpi(site: Site, sizes: list[int], test: str, setup: str, ranks: int, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "mpi", test, setup, milliseconds)
    parameters, variables = MPI_SETUPS[setup]
    if f"mca:pml:{parameters['pml']}:" not in mpi_components():
        raise CannotRun(f"this Open MPI has no pml {parameters['pml']}")
    if os.sched_getscheduler(0) == os.SCHED_FIFO:  # The ranks' polling would keep mpirun from ever running.
        raise CannotRun("Open MPI can hang under SCHED_FIFO")
    parameters = parameters | {
        "oob_tcp_if_include": "lo",
        "plm_rsh_agent": "false",
        "mpi_yield_when_idle": "1" if ranks > 2 else "0",  # However many ranks there are, they get two CPUs.
    }
    variables = variables | {f"OMPI_MCA_{key}": value for key, value in parameters.items()}
    variables |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    mpirun: Command = ["mpirun", "-n", ranks, "--oversubscribe", "--bind-to", "none"]
    if parameters["pml"] == "ucx":  # It gets the same UCX as libucomm.
        folders = [str(site.build.ucx_prefix / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        mpirun = [*mpirun, "-x", f"LD_LIBRARY_PATH={':'.join(folders)}"]
    return parse_results(output_of([*mpirun, *command], variables))


@cache
def require_roudi() -> None:
    if not shutil.which("iox-roudi"):
        raise CannotRun("iceoryx's iox-roudi is not installed")
    try:
        output_of([*ROUDI_NAMESPACES, "true"])
    except Failure as failure:
        raise CannotRun("iceoryx's daemon cannot have mount and PID namespaces of its own") from failure


def iceoryx(site: Site, sizes: list[int], test: str, milliseconds: int) -> Readings:
    command = peer_command(site, sizes, "iceoryx", test, "shared-memory", milliseconds)
    require_roudi()
    # A pool for each size, and one for the requests. Each has more chunks than a stream keeps in flight.
    configuration = "[general]\nversion = 1\n[[segment]]\n"
    for size in sorted({-(-size // 64) * 64 for size in (1, *sizes)}):
        count = 8 + min(64, (4 << 20) // size)
        configuration += f"[[segment.mempool]]\nsize = {size + CHUNK_HEADER}\ncount = {count}\n"
    script = Path(__file__).with_name("with_roudi.sh")
    return parse_results(output_of([*ROUDI_NAMESPACES, script, configuration, *command]))


@cache
def require_gpu(site: Site) -> None:
    peer(site, [1], "cuda_memcpy", "bandwidth", "device", 1)
