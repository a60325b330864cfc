"""The quantities and the series that rows are made of."""

from .model import KIB, MIB, Figure, Quantity, Series, powers_of_two
from .ours import ucomm_perf, wake_up
from .peers import open_mpi, peer, ucp, ucp_wake, ucx_perftest

# For how many milliseconds a size is timed: in a row of its own, and in a sweep.
SPOT = 50
SWEEP = 10

PAUSE = 100  # Microseconds before a message that is to find a worker asleep. The default spin is half of it.

SHM = "shared-memory"

ALL_SIZES = powers_of_two(1, 64 * MIB)
LONG_SIZES = powers_of_two(64 * KIB, 64 * MIB)
PEER_SIZES = ALL_SIZES[::3]

LATENCY = Quantity("latency_us", "µs", 1)
ROUND_TRIP = Quantity("round_trip_us", "µs", 1)
RATE = Quantity("messages_per_second", "million/s", 1e6, more_is_better=True)
BANDWIDTH = Quantity("bytes_per_second", "GB/s", 1e9, more_is_better=True)
INSTRUCTIONS = Quantity("instructions", "instructions", 1)

PACKED = "; we pack messages, and it does not"


def perf(arguments: str, size: int | None = None) -> Figure:
    return Figure(Series(ucomm_perf, (arguments,)), size)


def ours(test: str, link: str, milliseconds: int) -> Figure:
    return perf(f"{test} --link {link} --duration {milliseconds}")


def perftest(test: str, setup: str, milliseconds: int) -> Figure:
    name = {"latency": "tag_lat", "bandwidth": "tag_bw"}.get(test, test)
    return Figure(Series(ucx_perftest, (name, setup, milliseconds)))


def raw(test: str, setup: str, milliseconds: int) -> Figure:
    return Figure(Series(ucp, (test, setup, milliseconds)))


def raw_defaults(test: str, link: str) -> tuple[Figure, ...]:
    """A row counts the better of the two. A sweep does without ucx_perftest, which takes long to start each size."""
    return raw(test, link, SPOT), perftest(test, link, SPOT)


def other(name: str, test: str, link: str, milliseconds: int) -> Figure:
    return Figure(Series(peer, (name, test, link, milliseconds), per_ucx=False))


def mpi(test: str, setup: str, milliseconds: int, ranks: int = 2) -> Figure:
    return Figure(Series(open_mpi, (test, setup, ranks, milliseconds), per_ucx=setup.startswith("ucx")))


def mpi_defaults(test: str, milliseconds: int, ranks: int = 2) -> tuple[Figure, ...]:
    """On shared memory. A row counts the better of the two."""
    return mpi(test, "ob1", milliseconds, ranks), mpi(test, "ucx", milliseconds, ranks)


def wake_ups(link: str) -> tuple[Figure, tuple[Figure]]:
    """Ours, and the baseline."""
    woken = Series(wake_up, (f"--link {link} --pause {PAUSE} --iterations 300",))
    return Figure(woken), (Figure(Series(ucp_wake, (link, PAUSE, SWEEP))),)
