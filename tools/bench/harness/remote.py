"""Servers on the other host."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import supervisor
from .model import Failure, Site
from .processes import TIME_LIMIT, UCX_VARIABLES, Command, job

SSH = ("ssh", "-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10")
FORWARDED = re.compile(r"UCX_.*|UCOMM_.*|LD_LIBRARY_PATH")
PORT = re.compile(r"bench port ([0-9]+)\r?\n")


@contextmanager
def server(
    site: Site, command: Command, variables: Mapping[str, str] | None = None, text: str = ""
) -> Iterator[tuple[str, int]]:
    """
    Gives the server's host and port. A free port is appended to the command's last word, and `text` is its input.

    ssh passes its arguments through a shell and srun does not, so no quoting would suit both. The launcher therefore
    runs only `sh`, which reads the command from its input.
    """
    assert site.host
    inherited = {name: value for name, value in os.environ.items() if FORWARDED.fullmatch(name)}
    order = {
        "command": [*map(str, command)],
        "variables": {**inherited, **UCX_VARIABLES, **(variables or {})},
        "input": text,
        "cpu": site.listener_cpu,
        "seconds": 2 * TIME_LIMIT,
    }
    script = shlex.join(["exec", "python3", "-I", "-c", Path(supervisor.__file__).read_text(), json.dumps(order)])
    with job([*site.host.launcher, site.host.name, "sh"], script=script + "\n") as launcher:
        try:
            launcher.wait_until(lambda: PORT.search(launcher.output.read_text(errors="replace")))
        except Failure as failure:
            raise Failure(f"cannot start {command[0]} on {site.host.name}: the launcher {failure}") from failure
        try:
            yield site.host.name.split("@")[-1], int(PORT.findall(launcher.output.read_text(errors="replace"))[0])
        except Failure as failure:
            said = launcher.errors.read_text(errors="replace").strip()[-1000:]
            raise Failure(f"{failure}\nOn {site.host.name}: {said or 'no output'}") from failure
        launcher.finish()
