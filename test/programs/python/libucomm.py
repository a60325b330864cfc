"""As much of libucomm as the tests need, through ctypes. `layout_assertions` holds it to the headers."""

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint32, c_uint64, c_void_p

UCOMM_OK = 0
PATIENCE_MS = 30000


class Failure(Exception):
    """A check or a call has failed."""


class OpOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_uint32),
        ("timeout_ms", c_uint32),
        ("tag", c_uint64),
        ("tag_ignore", c_uint64),
        ("id", c_void_p),
        ("memory", c_uint32),
        ("flags", c_uint32),
        ("stream", c_void_p),
        ("header", c_void_p),
        ("header_length", c_size_t),
        ("host_allocator", c_void_p),
        ("device_allocator", c_void_p),
    ]


class Counters(ctypes.Structure):
    _fields_ = [
        ("struct_size", c_uint32),
        ("endpoints", c_uint32),
        ("messages_sent", c_uint64),
        ("bytes_sent", c_uint64),
        ("messages_received", c_uint64),
        ("bytes_received", c_uint64),
        ("bytes_staged", c_uint64),
        ("bytes_direct", c_uint64),
        ("operations_timed_out", c_uint64),
        ("operations_canceled", c_uint64),
        ("operations_failed", c_uint64),
        ("connections_lost", c_uint64),
        ("queued_bytes", c_uint64),
        ("unclaimed_messages", c_uint64),
        ("unclaimed_bytes", c_uint64),
        ("bytes_put", c_uint64),
        ("bytes_got", c_uint64),
        ("atomics", c_uint64),
        ("bytes_served_in", c_uint64),
        ("bytes_served_out", c_uint64),
        ("held_bytes", c_uint64),
        ("credit_bytes", c_uint64),
        ("memory_limit", c_uint64),
    ]


STRUCTS: dict[str, type[ctypes.Structure]] = {"ucomm_op_options": OpOptions, "ucomm_counters": Counters}
AcceptCallback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


def layout_assertions() -> Iterator[str]:
    """Lines of C that compile only if this file agrees with the headers."""
    yield from ("#include <stddef.h>", "#include <ucomm.h>")
    facts = [f"UCOMM_OK == {UCOMM_OK}"]
    for name, struct in STRUCTS.items():
        for field in (entry[0] for entry in struct._fields_):
            facts.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            facts.append(f"sizeof(({name} *)0)->{field} == {getattr(struct, field).size}")
        facts.append(f"sizeof({name}) >= {ctypes.sizeof(struct)}")  # Later releases may add fields.
    yield from (f'_Static_assert({fact}, "{fact}");' for fact in facts)


class Library:
    def __init__(self, path: str) -> None:
        self.calls = ctypes.CDLL(path)
        self.calls.ucomm_last_error.restype = c_char_p
        self.calls.ucomm_listener_address.restype = c_char_p
        self.calls.ucomm_worker_stop.restype = None
        self.calls.ucomm_wait.argtypes = [c_void_p, c_uint32, c_void_p]
        for function in (self.calls.ucomm_send, self.calls.ucomm_recv):
            function.argtypes = [c_void_p, c_void_p, c_size_t, POINTER(OpOptions), c_void_p, c_void_p]

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.calls, name)(*arguments) != UCOMM_OK:
            raise Failure(f"{name}: {self.calls.ucomm_last_error().decode()}")

    def create(self, name: str, *arguments: object) -> c_void_p:
        """For a function whose last argument receives a handle."""
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle


class Connection:
    """A worker with one endpoint, and one operation at a time."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.worker = library.create("ucomm_worker_create", None, None)
        self.waiter = library.create("ucomm_waiter_create", self.worker)
        self.completion = (library.calls.ucomm_waiter_callback, self.waiter)
        self.endpoint = c_void_p()

    def accept(self) -> None:
        """Prints the address at which it listens."""

        def on_accept(endpoint: int, _: int | None) -> None:
            self.endpoint.value = endpoint
            self.library.calls.ucomm_worker_stop(self.worker)

        callback = AcceptCallback(on_accept)
        listener = self.library.create("ucomm_listen", self.worker, b"127.0.0.1:0", None, callback, None)
        print("listening on", self.library.calls.ucomm_listener_address(listener).decode(), flush=True)
        self.library.call("ucomm_worker_run", self.worker)
        self.library.call("ucomm_listener_close", listener)

    def connect(self, address: str) -> None:
        self.endpoint = self.library.create("ucomm_connect", self.worker, address.encode(), None, *self.completion)
        self.wait()

    def start(self, function: str, address: int, length: int, stream: int = 0) -> None:
        """Starts ucomm_send or ucomm_recv. The library has to find out what kind of memory it is."""
        options = OpOptions(struct_size=ctypes.sizeof(OpOptions), timeout_ms=PATIENCE_MS, stream=stream)
        self.library.call(function, self.endpoint, address, length, options, *self.completion)

    def wait(self) -> None:
        self.library.call("ucomm_wait", self.waiter, 0, None)

    def meet(self) -> None:
        """Returns once the peer has called this too."""
        for function in ("ucomm_send", "ucomm_recv"):
            self.start(function, 0, 0)
            self.wait()

    def counters(self) -> Counters:
        counters = Counters(struct_size=ctypes.sizeof(Counters))
        self.library.call("ucomm_endpoint_counters", self.endpoint, byref(counters))
        return counters

    def close(self) -> None:
        self.library.call("ucomm_endpoint_close", self.endpoint, None, *self.completion)
        self.wait()
        self.library.call("ucomm_worker_destroy", self.worker)
        self.library.call("ucomm_waiter_destroy", self.waiter)
