"""Every row, its target, and the curves of the plots."""

from collections.abc import Iterator

from .gpu import on_gpu
from .model import KIB, MIB, Curve, Figure, Quantity, Row, Section, Series, powers_of_two, size_text
from .ours import idle_share, instructions, on_one_core, ucomm_perf, wake_up, without_spin
from .peers import open_mpi, peer, ucp_connect, ucp_wake, ucx_perftest
from .rdma import over_rdma, perftest_over_rdma
from .recorded import recorded

# For how many milliseconds a size is timed: in a row of its own, and in a sweep.
SPOT = 50
SWEEP = 10

PAUSE = 100  # Microseconds before a message that is to find a worker asleep. The default spin is half of it.

ALL_SIZES = powers_of_two(1, 64 * MIB)
LONG_SIZES = powers_of_two(64 * KIB, 64 * MIB)
PEER_SIZES = ALL_SIZES[::3]

LATENCY = Quantity("latency_us", "µs", 1)
ROUND_TRIP = Quantity("round_trip_us", "µs", 1)
RATE = Quantity("messages_per_second", "million/s", 1e6, more_is_better=True)
BANDWIDTH = Quantity("bytes_per_second", "GB/s", 1e9, more_is_better=True)
INSTRUCTIONS = Quantity("instructions", "instructions", 1)

PEER_NAMES = {"mpi": "Open MPI", "zeromq": "ZeroMQ", "nng": "NNG", "socket": "a TCP socket", "memcpy": "memcpy"}
PEERS_OF_LINK = {"shared-memory": ("mpi", "zeromq", "nng"), "tcp": ("mpi", "zeromq", "nng", "socket")}


def perf(arguments: str, size: int | None = None) -> Figure:
    return Figure(Series(ucomm_perf, (arguments,)), size)


def ours(test: str, link: str, milliseconds: int) -> Figure:
    return perf(f"{test} --link {link} --duration {milliseconds}")


def raw(test: str, setup: str, milliseconds: int) -> Figure:
    name = {"latency": "tag_lat", "bandwidth": "tag_bw"}.get(test, test)
    return Figure(Series(ucx_perftest, (name, setup, milliseconds)))


def other(name: str, test: str, link: str, milliseconds: int) -> Figure:
    if name == "mpi":
        return Figure(Series(open_mpi, (test, link, milliseconds), per_ucx=False))
    return Figure(Series(peer, (name, test, link, milliseconds), per_ucx=False))


def link_curves(link: str) -> Iterator[Curve]:
    """A curve has at least its own sizes, and also those that rows want of its series."""

    def curve(label: str, figures: list[Figure], sizes: tuple[int, ...]) -> Curve:
        return Curve(label, figures[0].series, figures[1].series, sizes)

    tests = ("latency", "bandwidth")
    yield curve("libucomm", [ours(test, link, SWEEP) for test in tests], ALL_SIZES)
    yield curve("raw UCP", [raw(test, link, SWEEP) for test in tests], PEER_SIZES)
    yield Curve("raw UCP, tuned", None, raw("bandwidth", f"{link}-tuned", SWEEP).series, LONG_SIZES[::2])
    for name in PEERS_OF_LINK[link]:
        yield curve(PEER_NAMES[name], [other(name, test, link, SWEEP) for test in tests], PEER_SIZES)
    if link == "shared-memory":
        yield Curve("memcpy", None, other("memcpy", "bandwidth", link, SWEEP).series, PEER_SIZES)


def link_rows(link: str) -> Iterator[Row]:
    shm = link == "shared-memory"

    def against_raw(name: str, title: str, quantity: Quantity, test: str, target: float) -> Row:
        return Row(name, f"{title} / raw UCP", quantity, (8,), ours(test, link, SPOT), (raw(test, link, SPOT),), target)

    yield against_raw("latency", "8 B latency", LATENCY, "latency", 1.3 if shm else 1.15)
    yield against_raw("rate", "8 B rate", RATE, "bandwidth", 0.7 if shm else 25)
    if not shm:
        zeromq = other("zeromq", "bandwidth", link, SPOT)
        yield Row("rate-zeromq", "8 B rate / ZeroMQ", RATE, (8,), ours("bandwidth", link, SPOT), (zeromq,), 1)

    stream, default = ours("bandwidth", link, SWEEP), raw("bandwidth", link, SWEEP)
    best = (default, raw("bandwidth", f"{link}-tuned", SWEEP))
    sizes = LONG_SIZES if shm else (MIB, 64 * MIB)
    if shm:
        yield Row("bandwidth", "Bandwidth / raw UCP's default", BANDWIDTH, sizes, stream, (default,), 2)
    else:
        socket = other("socket", "bandwidth", link, SWEEP)
        yield Row("bandwidth", "Bandwidth / a TCP socket", BANDWIDTH, sizes, stream, (socket,), 0.9)
    yield Row("bandwidth-best", "Bandwidth / raw UCP's best", BANDWIDTH, sizes, stream, best, 0.95)

    ping_pong, raw_ping_pong = ours("latency", link, SWEEP), raw("latency", link, SWEEP)
    yield Row("sweep", "Latency / raw UCP", LATENCY, ALL_SIZES, ping_pong, (raw_ping_pong,), 1.3)


def peer_rows(link: str) -> Iterator[Row]:
    for name, title, quantity, test, size in (
        ("latency", "8 B latency", LATENCY, "latency", 8),
        ("rate", "8 B rate", RATE, "bandwidth", 8),
        ("bandwidth", "1 MiB bandwidth", BANDWIDTH, "bandwidth", MIB),
    ):
        limit = ("memcpy",) if link == "shared-memory" and size == MIB else ()
        for rival in PEERS_OF_LINK[link] + limit:
            mine, theirs = ours(test, link, SPOT), other(rival, test, link, SPOT)
            words = f"{link}: {title} / {PEER_NAMES[rival]}"
            yield Row(f"{link}-{name}-{rival}", words, quantity, (size,), mine, (theirs,))


def loop_rows() -> Iterator[Row]:
    for link in ("shared-memory", "tcp"):
        woken = Figure(Series(wake_up, (f"--link {link} --pause {PAUSE} --iterations 300",)))
        perftest, paused = raw("latency", f"{link}-asleep", SPOT), Figure(Series(ucp_wake, (link, PAUSE, SWEEP)))
        eager = Figure(Series(without_spin, (f"latency --link {link} --duration {SPOT}",)))
        title = f"{link}: 8 B latency with no spin / ucx_perftest's sleep mode"
        yield Row(f"wake-{link}", title, LATENCY, (8,), eager, (perftest,), 1)
        title = f"{link}: 8 B to a worker that is asleep / raw UCP, asleep too"
        yield Row(f"wake-{link}-paused", title, LATENCY, (8,), woken, (paused,), 1)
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
    for name, size, iterations in (("short", 64, 10), ("long", 4 * KIB, 1)):
        many = perf(f"frames --frames 100000 --iterations {iterations}", 100000 * size)
        few = perf(f"frames --frames 10000 --iterations {5 * iterations}", 10000 * size)
        title = f"100,000 / 10,000 frames of {size_text(size)}"
        yield Row(f"frames-{name}", title, Quantity("message_us", "ms", 1e3), (size,), many, (few,), 12)
    call, tagged = (perf(f"{test} --duration {SPOT}") for test in ("rpc", "latency"))
    yield Row("rpc", "8 B call / tagged round trip", ROUND_TRIP, (8,), call, (tagged,), 1.3)


def rma_rows() -> Iterator[Row]:
    for link in ("shared-memory", "tcp"):
        for test in ("put", "get"):
            mine, send = ours(test, link, SPOT), ours("bandwidth", link, SPOT)
            yield Row(f"{test}-{link}", f"{link}: 1 MiB {test} / send", BANDWIDTH, (MIB,), mine, (send,), 0.9)
        whole = perf(f"put --link {link} --iterations 4", 10000 * 4 * KIB)
        few = perf(f"batch --link {link} --blocks 10000 --iterations 4")
        many = perf(f"batch --link {link} --blocks 100000 --iterations 1")
        title = f"{link}: a batch of 10,000 x 4 KiB / one put"
        yield Row(f"batch-{link}", title, BANDWIDTH, (4 * KIB,), few, (whole,), 0.5)
        title = f"{link}: a batch of 100,000 / 10,000 x 4 KiB"
        yield Row(f"batch-growth-{link}", title, Quantity("batch_us", "ms", 1e3), (4 * KIB,), many, (few,), 12)
    for test, raw_test in (("put", "ucp_put_bw"), ("get", "ucp_get")):
        mine, theirs = ours(test, "tcp", SPOT), raw(raw_test, "tcp", SWEEP)
        yield Row(f"{test}-tcp-raw", f"tcp: 1 MiB {test} / raw UCP", BANDWIDTH, (MIB,), mine, (theirs,), 1)
    direct, theirs = perf(f"put --direct --burst 64 --duration {SPOT}"), raw("ucp_put_bw", "shared-memory", 4 * SPOT)
    title = "Direct 8 B put, 64 to a callback / raw UCP"
    yield Row("direct-put", title, Quantity("access_us", "ns", 1e-3), (8,), direct, (theirs,), 1.5)


def collective_rows() -> Iterator[Row]:
    mine, theirs = perf(f"allreduce --ranks 2 --duration {SPOT}"), other("mpi", "allreduce", "shared-memory", SPOT)
    for name, size, target in (("short", 8, 2), ("long", MIB, 1)):
        title = f"{size_text(size)} allreduce on 2 ranks / Open MPI"
        yield Row(f"allreduce-{name}", title, LATENCY, (size,), mine, (theirs,), target)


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
    return tuple(Figure(raw(test, setup, SPOT).series, size) for setup in ("cuda", "cuda-tuned"))


def cuda_memcpy(direction: str) -> Figure:
    return other("cuda_memcpy", "bandwidth", direction, SPOT)


def gpu_short_rows() -> Iterator[Row]:
    ping_pong = device("staged-beside-ipc", "latency")
    title = "Staged: 8 B latency"
    yield Row("latency", f"{title} / raw UCP's best", LATENCY, (8,), ping_pong, raw_on_device("latency"), pick=min)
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
    batch, puts = device("direct", f"{blocks} --direct"), raw("ucp_put_bw", "cuda", SPOT)
    yield Row("blocks-raw", title, BANDWIDTH, (4 * KIB,), batch, (puts,))


def gpu_bulk_rows() -> Iterator[Row]:
    sizes = (MIB, 8 * MIB, 64 * MIB)
    ipc = device("ipc", "bandwidth")
    yield Row("ipc", "CUDA IPC: bandwidth / raw UCP's best", BANDWIDTH, sizes, ipc, raw_on_device("bandwidth"), 0.95)
    yield Row("ipc-copy", "CUDA IPC: bandwidth / cudaMemcpy", BANDWIDTH, sizes, ipc, (cuda_memcpy("device"),))

    def staged(name: str, words: str, mine: Figure, link: str, *directions: str) -> Row:
        limits = (*map(cuda_memcpy, directions), ours("bandwidth", link, SPOT))
        title = f"Staged: {words} / the slower of cudaMemcpy and the link"
        return Row(f"staging-{name}", title, BANDWIDTH, sizes, mine, limits, 0.8, pick=min)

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
    yield Row("latency", "8 B latency / raw UCP's best", LATENCY, (8,), ping_pong, ping_pongs, pick=min)
    yield Row("sweep", "Latency / raw UCP's best", LATENCY, powers_of_two(KIB, MIB), ping_pong, ping_pongs, pick=min)
    sizes = (64 * KIB, MIB, 16 * MIB)
    stream, streams = mine("bandwidth"), theirs("default", "tag_bw") + theirs("tuned", "tag_bw", "ucp_am_bw")
    yield Row("rate", "8 B rate / raw UCP's best", RATE, (8,), stream, streams)
    yield Row("bandwidth", "Bandwidth / raw UCP's best", BANDWIDTH, sizes, stream, streams)
    for test, raw_test in (("put", "ucp_put_bw"), ("get", "ucp_get")):
        best = theirs("default", raw_test) + theirs("tuned", raw_test)
        yield Row(test, f"Direct {test} / raw UCP's best", BANDWIDTH, sizes, mine(f"{test} --direct"), best)


TWO_HOST_SECTIONS = (Section("rdma", "RDMA, between two hosts", tuple(rdma_rows())),)

SECTIONS = (
    Section("shared-memory", "Shared memory", tuple(link_rows("shared-memory")), tuple(link_curves("shared-memory"))),
    Section("tcp", "UCX's tcp, on loopback", tuple(link_rows("tcp")), tuple(link_curves("tcp"))),
    Section("peers", "Other libraries", (*peer_rows("shared-memory"), *peer_rows("tcp"))),
    Section("loop", "Sleeping, sharing and connecting", tuple(loop_rows())),
    Section("messages", "Frames and calls", tuple(message_rows())),
    Section("rma", "Remote memory access", tuple(rma_rows())),
    Section("collectives", "Collectives", tuple(collective_rows())),
    Section("instructions", "Instructions", tuple(instruction_rows())),
    Section("gpu", "CUDA", (*gpu_short_rows(), *gpu_bulk_rows())),
)
