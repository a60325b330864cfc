"""One device buffer of 32-bit integers, as each framework allocates, writes and reads it."""

import ctypes
import importlib
import importlib.util
import os
from array import array
from ctypes import byref, c_size_t, c_void_p
from typing import Any, Protocol

from libucomm import Failure

COUNT = (1 << 19) + 3
LENGTH = 4 * COUNT

DELAY_MICROSECONDS = 500_000
DELAY_CYCLES = 2000 * DELAY_MICROSECONDS  # At 2 GHz.

SPIN_KERNEL = """extern "C" __global__ void spin(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
}"""


class Skip(Exception):
    """This host cannot run the case."""


class Framework(Protocol):
    address: int
    side_stream: int  # A cudaStream_t that does not synchronise with the default stream.

    def write(self, first: int, on_side_stream: bool, delayed: bool) -> None:
        """Launches work that writes `first` and the numbers after it, and does not wait for that work."""

    def synchronize(self) -> None:
        """Waits for the whole device."""

    def read(self) -> bytes: ...


def numbers_from(first: int) -> bytes:
    return array("i", range(first, first + COUNT)).tobytes()


def import_or_skip(module: str, name: str) -> Any:
    """A framework that is installed but broken fails the case."""
    if not importlib.util.find_spec(module):
        raise Skip(f"python3 has no {name}")
    return importlib.import_module(module)


def require_stream_zero(handle: int) -> None:
    if handle != 0:
        raise Failure(f"the framework's default stream is {handle:#x}, not 0")


class PyTorch:
    SETTINGS = {
        "native": "backend:native,expandable_segments:False",
        "expandable_segments": "backend:native,expandable_segments:True",
        "malloc_async": "backend:cudaMallocAsync",
    }

    def __init__(self, allocator: str) -> None:
        # Later releases have the shorter name.
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = os.environ["PYTORCH_ALLOC_CONF"] = self.SETTINGS[allocator]
        self.torch = torch = import_or_skip("torch", "PyTorch")
        if torch.version.cuda is None:
            raise Skip(f"PyTorch {torch.__version__} was built without CUDA")
        self.ramp = torch.arange(COUNT, dtype=torch.int32, device="cuda")
        self.tensor = torch.zeros_like(self.ramp)
        if self.allocator_in_use() != allocator:
            raise Skip(f"PyTorch {torch.__version__} does not follow {self.SETTINGS[allocator]} on this host")
        self.side = torch.cuda.Stream()
        self.address: int = self.tensor.data_ptr()
        self.side_stream: int = self.side.cuda_stream
        require_stream_zero(torch.cuda.current_stream().cuda_stream)

    def allocator_in_use(self) -> str:
        if self.torch.cuda.get_allocator_backend() == "cudaMallocAsync":
            return "malloc_async"
        expands = any(segment.get("is_expandable") for segment in self.torch.cuda.memory_snapshot())
        return "expandable_segments" if expands else "native"

    def write(self, first: int, on_side_stream: bool, delayed: bool) -> None:
        with self.torch.cuda.stream(self.side if on_side_stream else None):
            self.torch.cuda._sleep(DELAY_CYCLES if delayed else 1)  # It has no public kernel that only takes time.
            self.torch.add(self.ramp, first, out=self.tensor)

    def synchronize(self) -> None:
        self.torch.cuda.synchronize()

    def read(self) -> bytes:
        on_host = self.tensor.cpu()
        return ctypes.string_at(on_host.data_ptr(), LENGTH)


class CuPy:
    def __init__(self, allocator: str) -> None:
        os.environ["CUPY_CUDA_PER_THREAD_DEFAULT_STREAM"] = "0"
        self.cupy = cupy = import_or_skip("cupy", "CuPy")
        if allocator == "malloc_async":
            cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
        self.spin = cupy.RawKernel(SPIN_KERNEL, "spin")
        self.ramp = cupy.arange(COUNT, dtype=cupy.int32)
        self.array = cupy.zeros_like(self.ramp)
        self.side = cupy.cuda.Stream(non_blocking=True)
        self.address: int = self.array.data.ptr
        self.side_stream: int = self.side.ptr
        require_stream_zero(cupy.cuda.get_current_stream().ptr)

    def write(self, first: int, on_side_stream: bool, delayed: bool) -> None:
        with self.side if on_side_stream else self.cupy.cuda.Stream.null:
            self.spin((1,), (1,), (self.cupy.int64(DELAY_CYCLES if delayed else 1),))
            self.cupy.add(self.ramp, self.cupy.int32(first), out=self.array)

    def synchronize(self) -> None:
        self.cupy.cuda.runtime.deviceSynchronize()

    def read(self) -> bytes:
        return bytes(self.array.get().tobytes())


class Runtime:
    """Plain calls to the CUDA runtime, which the test double has too. A host function and a copy stand for kernels."""

    MEMCPY_DEFAULT = 4
    STREAM_NON_BLOCKING = 1
    OFFSET = 512  # As a framework's pool does, it hands out an address inside an allocation.

    def __init__(self, allocator: str, runtime: ctypes.CDLL) -> None:
        self.runtime = runtime
        self.source, allocation, stream = c_void_p(), c_void_p(), c_void_p()
        self.call("cudaMalloc", byref(self.source), c_size_t(LENGTH))
        if allocator == "malloc_async":
            self.call("cudaMallocAsync", byref(allocation), c_size_t(self.OFFSET + LENGTH), None)
        else:
            self.call("cudaMalloc", byref(allocation), c_size_t(self.OFFSET + LENGTH))
        self.call("cudaStreamCreateWithFlags", byref(stream), self.STREAM_NON_BLOCKING)
        assert allocation.value and stream.value
        self.address = allocation.value + self.OFFSET
        self.side_stream = stream.value

    def call(self, name: str, *arguments: object) -> None:
        if status := self.runtime[name](*arguments):
            raise Failure(f"{name}: CUDA error {status}")

    def write(self, first: int, on_side_stream: bool, delayed: bool) -> None:
        stream = c_void_p(self.side_stream if on_side_stream else 0)
        self.call("cudaMemcpy", self.source, numbers_from(first), c_size_t(LENGTH), self.MEMCPY_DEFAULT)
        self.synchronize()
        self.call("cudaLaunchHostFunc", stream, ctypes.CDLL(None).usleep, c_void_p(DELAY_MICROSECONDS * delayed))
        self.call("cudaMemcpyAsync", c_void_p(self.address), self.source, c_size_t(LENGTH), self.MEMCPY_DEFAULT, stream)

    def synchronize(self) -> None:
        self.call("cudaDeviceSynchronize")

    def read(self) -> bytes:
        on_host = ctypes.create_string_buffer(LENGTH)
        self.call("cudaMemcpy", on_host, c_void_p(self.address), c_size_t(LENGTH), self.MEMCPY_DEFAULT)
        return on_host.raw
