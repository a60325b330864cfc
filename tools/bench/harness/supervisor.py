"""
Runs one server on the other host, and prints its port once it listens. remote.py sends this file there as text.

The server is killed when standard input closes, when this process dies, or at the time limit. The limit covers a broken
network, over which the close never arrives. The other host may have a Python as old as 3.6.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path


def is_listening(port: int) -> bool:
    tables = (table for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if table.exists())
    sockets = (line.split() for table in tables for line in table.read_text().splitlines())
    return any(fields[1].endswith(f":{port:04X}") and fields[3] == "0A" for fields in sockets)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def kill_at_end_of_input(server: "subprocess.Popen[bytes]") -> None:
    while os.read(0, 4096):
        pass
    server.kill()


def main() -> int:
    order = json.loads(sys.argv[1])
    signal.alarm(order["seconds"])
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {order["cpu"] if order["cpu"] in allowed else max(allowed)})
    port = free_port()
    words = ["setpriv", "--pdeathsig", "KILL", *order["command"]]
    words[-1] += str(port)
    with tempfile.TemporaryFile("w") as text:
        print(order["input"], end="", file=text, flush=True)
        text.seek(0)
        server = subprocess.Popen(words, stdin=text, stdout=sys.stderr, env={**os.environ, **order["variables"]})
    threading.Thread(target=kill_at_end_of_input, args=(server,), daemon=True).start()
    while server.poll() is None:
        if is_listening(port):
            print(f"bench port {port}", flush=True)
            break
        time.sleep(0.01)
    status = server.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"cannot run a server: {error}")
