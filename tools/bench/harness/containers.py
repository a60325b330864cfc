"""Runs between two containers that share only a folder, which has the listener's Unix socket."""

import json
import tempfile
from functools import cache

from .model import CannotRun, Failure, Readings, Site, WrongPath
from .ours import parse_results
from .processes import job, output_of

CONTAINER = (
    *("unshare", "--map-root-user", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "container"),
)


@cache
def require_namespaces() -> None:
    try:
        output_of([*CONTAINER, "true"])
    except Failure as failure:
        raise CannotRun("a container cannot have user, network, IPC, PID and mount namespaces of its own") from failure


def between_containers(site: Site, sizes: list[int], arguments: str, transport: str) -> Readings:
    """Fails unless the link has that transport."""
    require_namespaces()
    cpus = f"--cpus={site.client_cpu},{site.listener_cpu}"
    program = [*CONTAINER, str(site.build.folder / "tools/ucomm-perf"), cpus]
    # Not in TMPDIR, which may be under /dev/shm, or too long for a socket's address.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        address = f"unix:{folder}/x.sock"
        with job([*program, "--listen", address]) as listener:
            listener.wait_until(lambda: "listening on" in listener.output.read_text())
            output = output_of([*program, *arguments.split(), address, *(f"--size={size}" for size in sizes), "--json"])
            listener.finish()
    readings = parse_results(output)
    report = json.loads(output)
    if transport not in report["transports"].split(","):
        raise WrongPath(f"the transport is {report['transports']}, not {transport}: {report['link_reason']}")
    return readings
