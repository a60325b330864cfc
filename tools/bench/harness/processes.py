"""Runs commands so that none outlives its use, or this program."""

import os
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .model import CannotRun, Failure

TIME_LIMIT = 120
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
        said = (self.errors.read_text() + self.output.read_text()).strip()[-1000:]
        return Failure(f"{what}: {self.command_line}\n{said}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIME_LIMIT
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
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
def job(command: Command, variables: Mapping[str, str] | None = None) -> Iterator[Job]:
    environment = {**os.environ, **UCX_VARIABLES, **(variables or {})}
    with tempfile.NamedTemporaryFile() as output, tempfile.NamedTemporaryFile() as errors:
        words = ["setpriv", "--pdeathsig", "KILL", *map(str, command)]
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment)
        try:
            yield Job(shlex.join(words[3:]), process, Path(output.name), Path(errors.name))
        finally:
            process.kill()
            process.wait()


def output_of(command: Command, variables: Mapping[str, str] | None = None) -> str:
    with job(command, variables) as started:
        return started.finish()
