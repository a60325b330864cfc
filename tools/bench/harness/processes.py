"""Runs commands so that none outlives its use, or this program."""

import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .model import CannotRun, Failure

TIME_LIMIT = 120
LAUNCHER_GRACE = 5  # Seconds for a launcher to end its server, once its input is closed.
EXIT_CANNOT_RUN = 77

UCX_VARIABLES = {
    "UCX_MEM_BISTRO_GRACE_DURATION": "0",  # UCX 1.22 would pause for 400 ms in each process.
    "UCX_LOG_FILE": "stderr",  # Its warnings would land among the results.
}

Command = Sequence[str | int | Path]


@dataclass(frozen=True)
class Job:
    command_line: str
    process: "subprocess.Popen[bytes]"
    output: Path
    errors: Path

    def failure(self, what: str) -> Failure:
        said = (self.errors.read_bytes() + self.output.read_bytes()).decode(errors="replace").strip()[-1000:]
        return Failure(f"{what}: {self.command_line}\n{said}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIME_LIMIT
        while not condition():
            if self.process.poll() is not None:
                raise self.failure(f"ended with status {self.process.returncode} before it was ready")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {TIME_LIMIT} s")
            time.sleep(0.002)

    def finish(self) -> str:
        """Returns what it printed. Popen.wait() with a time limit would poll, and disturb what is being timed."""
        waiter = threading.Thread(target=self.process.wait, daemon=True)  # conda's Python has no os.pidfd_open().
        waiter.start()
        waiter.join(TIME_LIMIT)
        if waiter.is_alive():
            raise self.failure(f"still running after {TIME_LIMIT} s")
        if self.process.wait() == EXIT_CANNOT_RUN:
            raise CannotRun(self.errors.read_text().strip().split(": ", 1)[-1])
        if self.process.returncode:
            raise self.failure(f"exit status {self.process.returncode}")
        return self.output.read_text()


@contextmanager
def job(command: Command, variables: Mapping[str, str] | None = None, script: str = "") -> Iterator[Job]:
    """A `script` is written to the command's input, which stays open for as long as the job is wanted."""
    environment = {**os.environ, **UCX_VARIABLES, **(variables or {})}
    with tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile() as errors:
        words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
        source = subprocess.PIPE if script else subprocess.DEVNULL
        process = subprocess.Popen(words, bufsize=0, stdin=source, stdout=output, stderr=errors, env=environment)
        try:
            if process.stdin:
                os.set_blocking(process.stdin.fileno(), False)  # The command may never read. A pipe holds 64 KiB.
                with suppress(BrokenPipeError):
                    process.stdin.write(script.encode())
            yield Job(shlex.join(words[3:]), process, Path(output.name), Path(errors.name))
        finally:
            if process.stdin:
                process.stdin.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(LAUNCHER_GRACE)
            process.kill()
            process.wait()


def output_of(command: Command, variables: Mapping[str, str] | None = None) -> str:
    with job(command, variables) as started:
        return started.finish()
