"""Every section, and the rows and curves of all but the first."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from .containers import between_containers
from .figures import (
    ALL_SIZES,
    BANDWIDTH,
    INSTRUCTIONS,
    LATENCY,
    LONG_SIZES,
    PACKED,
    PEER_SIZES,
    RATE,
    ROUND_TRIP,
    SHM,
    SPOT,
    SWEEP,
    mpi,
    mpi_defaults,
    other,
    ours,
    perf,
    perftest,
    raw,
    raw_defaults,
    wake_ups,
)
from .gpu import on_gpu
from .model import KIB, MIB, Curve, Figure, Quantity, Row, Section, Series, powers_of_two, size_text
from .ours import idle_share, instructions, on_one_core, secured
from .peers import ucp_connect
from .rdma import over_rdma, perftest_over_rdma
from .recorded import recorded
from .targets import collective_row, lending, target_rows, with_iceoryx


def link_curves(link: str) -> Iterator[Curve]:
    """A curve has at least its own sizes, and also those that rows want of its series."""

    def curve(label: str, figure: Callable[[str], Figure], sizes: tuple[int, ...] = PEER_SIZES) -> Curve:
        return Curve(label, figure("latency").series, figure("bandwidth").series, sizes)

    yield curve("libucomm", lambda test: ours(test, link, SWEEP), ALL_SIZES)
    yield curve("raw UCP", lambda test: raw(test, link, SWEEP))
    yield curve("raw UCP, tuned", lambda test: raw(test, f"{link}-tuned", SWEEP))
    if link == SHM:
        yield curve("Open MPI, ob1", lambda test: mpi(test, "ob1", SWEEP))
        yield curve("Open MPI, ob1, tuned", lambda test: mpi(test, "ob1-tuned", SWEEP))
    else:
        yield curve("Open MPI, ob1", lambda test: mpi(test, "ob1-tcp", SWEEP))
    yield curve("ZeroMQ", lambda test: other("zeromq", test, link, SWEEP))
    yield curve("NNG", lambda test: other("nng", test, link, SWEEP))


def raw_setups(test: str, link: str) -> tuple[Figure, ...]:
    return raw(test, link, SWEEP), raw(test, f"{link}-tuned", SWEEP)


def shared_memory_rows() -> Iterator[Row]:
    """Against the peers at their best, which the section `targets` does not ask for."""
    ping_pong, stream = ours("latency", SHM, SWEEP), ours("bandwidth", SHM, SWEEP)
    yield Row("sweep", "Latency / raw UCP's best", LATENCY, PEER_SIZES, ping_pong, raw_setups("latency", SHM))
    yield Row(
        "bandwidth", "Bandwidth / raw UCP's best", BANDWIDTH, LONG_SIZES, stream, raw_setups("bandwidth", SHM), 0.95
    )
    for data, flag, test in (("untouched", "", "bandwidth"), ("live", " --live", "live-bandwidth")):
        mine, tuned = (
            ours(f"bandwidth{flag}", SHM, SPOT),
            tuple(mpi(test, f"{pml}-tuned", SPOT) for pml in ("ob1", "ucx")),
        )
        yield Row(f"bandwidth-{data}", f"1 MiB stream, {data} / Open MPI, tuned", BANDWIDTH, (MIB,), mine, tuned)
    title = f"8 B rate / Open MPI{PACKED}"
    yield Row("rate", title, RATE, (8,), ours("bandwidth", SHM, SPOT), mpi_defaults("bandwidth", SPOT))
    polled, spinning = ours("latency --drive poll", SHM, SPOT), other("socket", "latency", "unix", SPOT)
    yield Row("poll", "8 B latency, from a `poll` loop / a Unix socket that spins", LATENCY, (8,), polled, (spinning,))
    mine, theirs = lending("latency --live"), with_iceoryx("live-latency")
    yield Row("lend", "Lent: latency, live / iceoryx", LATENCY, (64, 64 * KIB, MIB), mine, theirs)


def plain_sockets(test: str, family: str, milliseconds: int) -> tuple[Figure, ...]:
    """Each way of reading that may be the best. For a short message that is to spin."""
    others = {"tcp": ("tcp-batched",), "unix": ("unix-poll", "unix-wide")}[family] if test == "bandwidth" else ()
    return tuple(other("socket", test, link, milliseconds) for link in (family, *others))


def tcp_rows() -> Iterator[Row]:
    ping_pong, stream = ours("latency", "tcp", SPOT), ours("bandwidth", "tcp", SPOT)
    yield Row("latency", "8 B latency / raw UCP", LATENCY, (8,), ping_pong, raw_defaults("latency", "tcp"), 1.15)
    socket = other("socket", "latency", "tcp", SPOT)
    yield Row("latency-socket", "8 B latency / a TCP socket", LATENCY, (8,), ping_pong, (socket,))
    yield Row("rate", f"8 B rate / raw UCP{PACKED}", RATE, (8,), stream, raw_defaults("bandwidth", "tcp"), 25)
    zeromq = other("zeromq", "bandwidth", "tcp", SPOT)
    yield Row("rate-zeromq", "8 B rate / ZeroMQ, which packs too", RATE, (8,), stream, (zeromq,), 1)

    ping_pong, stream, sizes = ours("latency", "tcp", SWEEP), ours("bandwidth", "tcp", SWEEP), (MIB, 64 * MIB)
    sockets = plain_sockets("bandwidth", "tcp", SWEEP)
    yield Row("bandwidth", "Bandwidth / a TCP socket's best", BANDWIDTH, sizes, stream, sockets, 0.9)
    best = raw_setups("bandwidth", "tcp")
    yield Row("bandwidth-best", "Bandwidth / raw UCP's best", BANDWIDTH, sizes, stream, best, 0.95)
    yield Row("sweep", "Latency / raw UCP", LATENCY, ALL_SIZES, ping_pong, (raw("latency", "tcp", SWEEP),), 1.3)


def fallback_rows() -> Iterator[Row]:
    def contained(arguments: str, transport: str) -> Figure:
        return Figure(Series(between_containers, (f"{arguments} --duration {SPOT}", transport)))

    for test, words, quantity, size, socket_target, container_target in (
        ("latency", "8 B latency", LATENCY, 8, 1.2, 1.2),
        ("bandwidth", "1 MiB stream", BANDWIDTH, MIB, 0.8, 0.834),  # 1.2 times as long for a byte.
    ):
        title = f"Socket link: {words} / a TCP socket's best"
        mine, best = ours(test, "socket", SPOT), plain_sockets(test, "tcp", SPOT)
        yield Row(f"socket-{test}", title, quantity, (size,), mine, best, socket_target)
        title = f"Socket link at a `unix:` address: {words} / a Unix socket's best"
        mine, best = contained(f"{test} --link socket", "socket"), plain_sockets(test, "unix", SPOT)
        yield Row(f"unix-{test}", title, quantity, (size,), mine, best)
        title = f"Two containers that share only a folder: {words} / the default link"
        mine, default = contained(test, "memfd/memory"), ours(test, SHM, SPOT)
        yield Row(f"containers-{test}", title, quantity, (size,), mine, (default,), container_target)


def security_rows() -> Iterator[Row]:
    def with_secret(test: str, link: str) -> Figure:
        return Figure(Series(secured, (f"{test} --link {link} --duration {SPOT}",)))

    for test, words, quantity, size, shared_target, socket_target in (
        ("latency", "8 B latency", LATENCY, 8, 1.05, None),
        ("bandwidth", "1 MiB stream", BANDWIDTH, MIB, 0.95, 0.9),
    ):
        title = f"Shared memory: {words} / without a secret"
        mine, clear = with_secret(test, SHM), ours(test, SHM, SPOT)
        yield Row(f"shared-memory-{test}", title, quantity, (size,), mine, (clear,), shared_target)
        title = f"Socket link: {words} / a buffered OpenSSL stream's best"
        best = tuple(other("openssl", test, way, SPOT) for way in ("spinning", "blocking"))
        yield Row(f"socket-{test}", title, quantity, (size,), with_secret(test, "socket"), best, socket_target)
    title = "Connect and first round trip / without a secret"
    mine, clear = with_secret("connect", SHM), ours("connect", SHM, SPOT)
    yield Row("connect", title, Quantity("connect_us", "ms", 1e3), (8,), mine, (clear,))


def loop_rows() -> Iterator[Row]:
    yield Row("wake-tcp", "tcp: 8 B to a sleeping worker / raw UCP", LATENCY, (8,), *wake_ups("tcp"), 1.25)
    one_core = Figure(Series(on_one_core, (f"latency --duration {SPOT}",)))
    yield Row("one-core", "8 B round trip, both on one core", ROUND_TRIP, (8,), one_core, target=30)
    crowded, alone = (perf(f"latency --duration {SPOT} --idle-peers {peers}") for peers in (1000, 0))
    yield Row("idle-peers", "8 B latency, among 1,000 idle peers / alone", LATENCY, (8,), crowded, (alone,), 1.2)
    for link in ("shared-memory", "tcp"):
        title = f"{link}: 8 B round trip beside 64 MiB sends, 99th percentile"
        mixed = perf(f"mixed --link {link} --iterations 200")
        yield Row(f"mixed-{link}", title, Quantity("p99_us", "µs", 1), (64 * MIB,), mixed, target=1000)
    for link in ("shared-memory", "tcp"):
        title = f"{link}: connect and first round trip / raw UCP"
        mine, theirs = ours("connect", link, SPOT), Figure(Series(ucp_connect, (link, SPOT)))
        yield Row(f"connect-{link}", title, Quantity("connect_us", "ms", 1e3), (8,), mine, (theirs,), 1)
    idle = Figure(Series(idle_share, ()))
    yield Row("idle", "An idle connected worker", Quantity("percent", "% of a core", 1), (8,), idle, target=0.5)


def message_rows() -> Iterator[Row]:
    framed, whole = perf(f"frames --frames 1000 --duration {SPOT}"), perf(f"bandwidth --duration {SPOT}")
    yield Row("frames", "1,000 frames of 4 KiB / one buffer", BANDWIDTH, (4000 * KIB,), framed, (whole,), 0.5)
    many = perf("frames --frames 100000 --iterations 10", 100000 * 64)
    few = perf("frames --frames 10000 --iterations 50", 10000 * 64)
    title = "100,000 / 10,000 frames of 64 B"
    yield Row("frames-growth", title, Quantity("message_us", "ms", 1e3), (64,), many, (few,), 12)
    call, tagged = (perf(f"{test} --duration {SPOT}") for test in ("rpc", "latency"))
    yield Row("rpc", "8 B call / tagged round trip", ROUND_TRIP, (8,), call, (tagged,), 1.3)


def rma_rows() -> Iterator[Row]:
    for link in ("shared-memory", "tcp"):
        for test in ("put", "get"):
            mine, send = ours(test, link, SPOT), ours("bandwidth", link, SPOT)
            yield Row(f"{test}-{link}", f"{link}: 1 MiB {test} / send", BANDWIDTH, (MIB,), mine, (send,), 0.9)
        whole = perf(f"put --link {link} --iterations 4", 10000 * 4 * KIB)
        few = perf(f"batch --link {link} --blocks 10000 --iterations 4")
        title = f"{link}: a batch of 10,000 x 4 KiB / one put"
        yield Row(f"batch-{link}", title, BANDWIDTH, (4 * KIB,), few, (whole,), 0.5)
        if link == SHM:
            many = perf(f"batch --link {link} --blocks 100000 --iterations 1")
            title = f"{link}: a batch of 100,000 / 10,000 x 4 KiB"
            yield Row("batch-growth", title, Quantity("batch_us", "ms", 1e3), (4 * KIB,), many, (few,), 12)
    for test, raw_test in (("put", "ucp_put_bw"), ("get", "ucp_get")):
        mine, theirs = ours(test, "tcp", SPOT), perftest(raw_test, "tcp", SWEEP)
        yield Row(f"{test}-tcp-raw", f"tcp: 1 MiB {test} / raw UCP", BANDWIDTH, (MIB,), mine, (theirs,), 1)
    direct, theirs = (
        perf(f"put --direct --burst 64 --duration {SPOT}"),
        perftest("ucp_put_bw", "shared-memory", 4 * SPOT),
    )
    title = "Direct 8 B put, 64 to a callback / raw UCP"
    yield Row("direct-put", title, Quantity("access_us", "ns", 1e-3), (8,), direct, (theirs,), 1.5)


def collective_rows() -> Iterator[Row]:
    for name, size, target in (("short", 8, 2), ("long", MIB, 1)):
        yield replace(
            collective_row("allreduce", size, f"{size_text(size)} allreduce", 2, target), name=f"allreduce-{name}"
        )
    of_floats = (perf(f"allreduce --type float --duration {SPOT}"),)
    for name, most in (("bfloat16", 1.3), ("float16", None)):
        mine, title = perf(f"allreduce --type {name} --duration {SPOT}"), f"1 MiB allreduce of {name} / of float"
        yield Row(f"allreduce-{name}", title, LATENCY, (MIB,), mine, of_floats, most)
    yield collective_row("bcast", 8, "8 B broadcast", 4)
    yield collective_row("alltoall", 8, "8 B alltoall", 4)


def counted(arguments: str) -> Figure:
    return Figure(Series(instructions, (arguments,), timed=False))


def instruction_rows() -> Iterator[Row]:
    on_record = Figure(Series(recorded, (), timed=False))
    yield Row(
        "message", "An 8 B send and receive / on record", INSTRUCTIONS, (8,), counted("plain"), (on_record,), 1.005
    )
    for name, entries in (("posted", "receives posted"), ("queued", "messages queued")):
        deep, shallow = counted(f"{name} 100000"), counted(f"{name} 100")
        yield Row(f"match-{name}", f"A match among 100,000 / 100 {entries}", INSTRUCTIONS, (8,), deep, (shallow,), 2)


def device(path: str, test: str, size: int | None = None, memory: str = "cuda", link: str = "shared-memory") -> Figure:
    return Figure(Series(on_gpu, (path, f"{test} --memory {memory} --link {link} --duration {SPOT}")), size)


def raw_on_device(test: str, size: int | None = None) -> tuple[Figure, ...]:
    return tuple(Figure(perftest(test, setup, SPOT).series, size) for setup in ("cuda", "cuda-tuned"))


def cuda_memcpy(direction: str) -> Figure:
    return other("cuda_memcpy", "bandwidth", direction, SPOT)


def gpu_short_rows() -> Iterator[Row]:
    ping_pong = device("staged-beside-ipc", "latency")
    title = "Staged: 8 B latency"
    yield Row("latency", f"{title} / raw UCP's best", LATENCY, (8,), ping_pong, raw_on_device("latency"))
    yield Row("latency-copy", f"{title} / one cudaMemcpy to the host", LATENCY, (8,), ping_pong, (cuda_memcpy("host"),))

    total = 1000 * 4 * KIB
    frames, blocks = "scatter --frames 1000", "batch --blocks 1000"
    for name, path, words in (("frames", "ipc", "CUDA IPC"), ("frames-staged", "staged", "Staged")):
        title = f"{words}: 1,000 frames of 4 KiB / one buffer"
        yield Row(name, title, BANDWIDTH, (total,), device(path, frames), (device(path, "bandwidth"),), 0.5)
    title = "CUDA IPC: 1,000 frames of 4 KiB / raw UCP's best, a message each"
    yield Row("frames-raw", title, BANDWIDTH, (total,), device("ipc", frames), raw_on_device("bandwidth", 4 * KIB))

    for path, flag in (("direct", " --direct"), ("served", "")):
        title = f"{path.capitalize()}: a batch of 1,000 x 4 KiB / one put"
        batch, whole = device(path, blocks + flag), device(path, f"put{flag}", total)
        yield Row(f"blocks-{path}", title, BANDWIDTH, (4 * KIB,), batch, (whole,))
    title = "Direct: a batch of 1,000 x 4 KiB / raw UCP, a put each"
    batch, puts = device("direct", f"{blocks} --direct"), perftest("ucp_put_bw", "cuda", SPOT)
    yield Row("blocks-raw", title, BANDWIDTH, (4 * KIB,), batch, (puts,))


def gpu_bulk_rows() -> Iterator[Row]:
    sizes = (MIB, 8 * MIB, 64 * MIB)
    ipc = device("ipc", "bandwidth")
    yield Row("ipc", "CUDA IPC: bandwidth / raw UCP's best", BANDWIDTH, sizes, ipc, raw_on_device("bandwidth"), 0.95)
    yield Row("ipc-copy", "CUDA IPC: bandwidth / cudaMemcpy", BANDWIDTH, sizes, ipc, (cuda_memcpy("device"),))

    def staged(name: str, words: str, mine: Figure, link: str, *directions: str) -> Row:
        limits = (*map(cuda_memcpy, directions), ours("bandwidth", link, SPOT))
        title = f"Staged: {words} / the slower of cudaMemcpy and the link"
        return Row(f"staging-{name}", title, BANDWIDTH, sizes, mine, limits, 0.8, against_worst=True)

    to_host = device("staged-beside-ipc", "bandwidth", memory="cuda,host")
    yield staged("to-host", "device to host", to_host, "shared-memory", "host")
    for link in ("shared-memory", "tcp"):
        mine = device("staged", "bandwidth", link=link)
        yield staged(link, f"device to device over {link}", mine, link, "host", "from-host")


def rdma_rows() -> Iterator[Row]:
    def mine(test: str) -> Figure:
        return Figure(Series(over_rdma, (f"{test} --duration {SPOT}",)))

    def theirs(setup: str, *tests: str) -> tuple[Figure, ...]:
        return tuple(Figure(Series(perftest_over_rdma, (test, setup, SPOT))) for test in tests)

    ping_pong, ping_pongs = mine("latency"), theirs("default", "tag_lat", "ucp_am_lat")
    yield Row("latency", "8 B latency / raw UCP's best", LATENCY, (8,), ping_pong, ping_pongs)
    yield Row("sweep", "Latency / raw UCP's best", LATENCY, powers_of_two(KIB, MIB), ping_pong, ping_pongs)
    sizes = (64 * KIB, MIB, 16 * MIB)
    stream, streams = mine("bandwidth"), theirs("default", "tag_bw") + theirs("tuned", "tag_bw", "ucp_am_bw")
    yield Row("rate", "8 B rate / raw UCP's best", RATE, (8,), stream, streams)
    yield Row("bandwidth", "Bandwidth / raw UCP's best", BANDWIDTH, sizes, stream, streams)
    for test, raw_test in (("put", "ucp_put_bw"), ("get", "ucp_get")):
        best = theirs("default", raw_test) + theirs("tuned", raw_test)
        yield Row(test, f"Direct {test} / raw UCP's best", BANDWIDTH, sizes, mine(f"{test} --direct"), best)


TWO_HOST_SECTIONS = (Section("rdma", "RDMA, between two hosts", tuple(rdma_rows())),)

SECTIONS = (
    Section("targets", "Targets on one host", tuple(target_rows())),
    Section(SHM, "Shared memory", tuple(shared_memory_rows()), tuple(link_curves(SHM))),
    Section("tcp", "UCX's tcp, on loopback", tuple(tcp_rows()), tuple(link_curves("tcp"))),
    Section("fallback", "The socket link, and containers", tuple(fallback_rows())),
    Section("secured", "With a secret", tuple(security_rows())),
    Section("loop", "Sleeping, sharing and connecting", tuple(loop_rows())),
    Section("messages", "Frames and calls", tuple(message_rows())),
    Section("rma", "Remote memory access", tuple(rma_rows())),
    Section("collectives", "Collectives", tuple(collective_rows())),
    Section("instructions", "Instructions", tuple(instruction_rows())),
    Section("gpu", "CUDA", (*gpu_short_rows(), *gpu_bulk_rows())),
)
