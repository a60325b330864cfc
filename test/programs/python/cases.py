"""
Usage: cases.py LIBUCOMM CUDA_RUNTIME CASE, or cases.py --list or --layout.

libucomm as a Python program uses it. CUDA_RUNTIME is libcudart, or the test double, which is also the driver.
"""

import ctypes
import os
import subprocess
import sys
from ctypes import byref, c_int, c_uint, c_void_p

from frameworks import LENGTH, CuPy, Framework, PyTorch, Runtime, Skip, numbers_from
from libucomm import Connection, Failure, Library, layout_assertions

EXIT_SKIPPED = 77
RECEIVER = "--receiver"
CUDA_ERROR_NOT_READY = 600
EVENT_DISABLE_TIMING = 2

# For each framework and allocator, whether its memory travels by CUDA IPC. Otherwise it is staged.
USES_IPC = {
    "runtime/malloc": True,
    "runtime/malloc_async": False,
    "pytorch/native": True,
    "pytorch/expandable_segments": False,
    "pytorch/malloc_async": False,
    "cupy/pool": True,
    "cupy/malloc_async": False,
}


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def driver_call(name: str, *arguments: object, allowed: int = 0) -> int:
    status: int = ctypes.CDLL("libcuda.so.1")[name](*arguments)
    check(status in (0, allowed), f"{name}: CUDA error {status}")
    return status


class Side:
    """The sender or the receiver. Both go through the same rounds."""

    def __init__(self, framework: Framework, connection: Connection, is_sender: bool, uses_ipc: bool) -> None:
        self.framework, self.connection, self.is_sender, self.uses_ipc = framework, connection, is_sender, uses_ipc
        self.role = "sender" if is_sender else "receiver"
        self.first = 0
        self.event = c_void_p()
        driver_call("cuEventCreate", byref(self.event), EVENT_DISABLE_TIMING)

    def run(self) -> None:
        # The first use of a kernel or of a path may wait for the device, which would hide a missing wait.
        self.transfer(on_side_stream=False, late_role=None)
        for on_side_stream in (False, True):
            # One at a time: a side that waits for its stream holds the transfer back for the other too.
            for late_role in ("sender", "receiver"):
                self.transfer(on_side_stream, late_role)
        self.connection.meet()
        self.connection.close()

    def transfer(self, on_side_stream: bool, late_role: str | None) -> None:
        """
        The late side's kernels are still running when it calls the library. If the library did not wait for them, a
        late sender would send the last round's data, and a late receiver's kernel would overwrite the message.
        """
        name = f"{'side' if on_side_stream else 'default'} stream, {f'late {late_role}' if late_role else 'warm-up'}"
        is_late = late_role == self.role
        stream = self.framework.side_stream if on_side_stream else 0
        self.first += 1000
        written = self.first if self.is_sender else -self.first
        if not is_late:
            self.framework.write(written, on_side_stream, delayed=False)
            self.framework.synchronize()
        before = self.connection.counters()
        self.connection.meet()
        if is_late:
            self.framework.write(written, on_side_stream, delayed=True)
            driver_call("cuEventRecord", self.event, c_void_p(stream))
        self.connection.start("ucomm_send" if self.is_sender else "ucomm_recv", self.framework.address, LENGTH, stream)
        if is_late:
            is_running = driver_call("cuEventQuery", self.event, allowed=CUDA_ERROR_NOT_READY) != 0
            check(is_running, f"{name}: the kernels had ended when the call returned, so it may have blocked")
        self.connection.wait()
        self.framework.synchronize()

        check(self.framework.read() == numbers_from(self.first), f"{name}: the {self.role} has the wrong data")
        after = self.connection.counters()
        counts = (after.bytes_direct - before.bytes_direct, after.bytes_staged - before.bytes_staged)
        expected = (LENGTH, 0) if self.uses_ipc else (0, LENGTH)
        check(counts == expected, f"{name}: the {self.role}'s direct and staged bytes are {counts}, not {expected}")
        if self.is_sender:
            print(f"{name}: {LENGTH} bytes, {'by CUDA IPC' if self.uses_ipc else 'staged'}", flush=True)


def pass_buffers(library: Library, runtime: ctypes.CDLL, case: str, is_sender: bool) -> None:
    name, allocator = case.split("/")
    framework: Framework
    if name == "runtime":
        framework = Runtime(allocator, runtime)
    elif name == "pytorch":
        framework = PyTorch(allocator)
    else:
        framework = CuPy(allocator)
    framework.synchronize()
    side = Side(framework, Connection(library), is_sender, USES_IPC[case])
    if not is_sender:
        side.connection.accept()
        side.run()
        return

    command = ["setpriv", "--pdeathsig", "KILL", sys.executable, "-B", *sys.argv, RECEIVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as receiver:
        try:
            address = next((line.split()[-1] for line in receiver.stdout or () if line.startswith("listening on ")), "")
            check(address != "", "the receiver did not start")
            side.connection.connect(address)
            side.run()
            check(receiver.wait() == 0, f"the receiver's exit status is {receiver.returncode}")
        finally:
            receiver.kill()


def create_cuda_context(library: Library) -> None:
    """Only that setting creates the primary context, and it lasts as long as the library's context."""

    def is_active() -> bool:
        device, flags, active = c_int(), c_uint(), c_int()
        driver_call("cuDeviceGet", byref(device), 0)
        driver_call("cuDevicePrimaryCtxGetState", device, byref(flags), byref(active))
        return active.value != 0

    driver_call("cuInit", 0)
    for creates in (False, True):
        os.environ["UCOMM_CREATE_CUDA_CONTEXT"] = str(creates)
        context = library.create("ucomm_context_create", None)
        worker = library.create("ucomm_worker_create", context, None)
        check(is_active() == creates, f"with create-cuda-context={creates}, the primary context is not as it says")
        library.call("ucomm_worker_destroy", worker)
        library.call("ucomm_context_destroy", context)
        check(not is_active(), "the primary context outlives the library's context")


def main(arguments: list[str]) -> int:
    cases = [*USES_IPC, "create_cuda_context"]
    if arguments in (["--list"], ["--layout"]):
        print(*(layout_assertions() if arguments == ["--layout"] else (f"case: {case}" for case in cases)), sep="\n")
        return 0
    library_path, runtime_path, case, *rest = arguments
    try:
        check(case in cases, "there is no such case")
        runtime = ctypes.CDLL(runtime_path)  # First, so that libucomm and UCX find a double under the driver's name.
        if case == "create_cuda_context":
            create_cuda_context(Library(library_path))
        else:
            pass_buffers(Library(library_path), runtime, case, is_sender=rest != [RECEIVER])
    except Skip as reason:
        print(f"SKIPPED: programs/python-gpu/{case}: {reason}")
        return EXIT_SKIPPED
    except Failure as failure:
        print(f"{case}: {failure}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
