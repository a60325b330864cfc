"""isolated.py COMMAND...: runs the command in a new network namespace, which has only loopback. It needs no `ip`."""

import fcntl
import os
import socket
import struct
import sys

INSIDE = "--inside"
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def main() -> None:
    if sys.argv[1] != INSIDE:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, __file__, INSIDE, *sys.argv[1:]])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(sys.argv[2], sys.argv[2:])


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"cannot run in a network namespace: {error}")
