"""Prints the folder of NVIDIA's NCCL wheel, as PyTorch installs it, if this Python has one that libucomm can use."""

import re
import sys
from pathlib import Path

OLDEST_VERSION = 22700  # As in lib/group/nccl/calls.c. An older wheel must not hide a newer system NCCL.


def objection(folder: Path) -> str | None:
    header = folder / "include/nccl.h"
    for file in (header, folder / "lib/libnccl.so.2"):
        if not file.exists():
            return f"it has no {file.relative_to(folder)}"
    version = re.search(r"^#define NCCL_VERSION_CODE (\d+)", header.read_text(), re.MULTILINE)
    return None if version and int(version[1]) >= OLDEST_VERSION else "it is older than 2.27"


if __name__ == "__main__":
    for folder in filter(Path.is_dir, (Path(entry, "nvidia/nccl").resolve() for entry in sys.path)):
        if reason := objection(folder):
            print(f"The NCCL wheel in {folder} is passed over: {reason}", file=sys.stderr)
        else:
            print(folder)
            break
