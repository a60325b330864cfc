"""
Usage: other_cuda.py BUILD_DIR PREFIX...

Compiles the sources that include CUDA's headers again, with the headers in these conda prefixes in place of the build's
and with warnings as errors. It writes no object files, so it takes seconds.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

INCLUDE = re.compile(r'^#\s*include [<"]([^>"]+)[>"]', re.MULTILINE)
CUDA_HEADER = re.compile(r"(cuda|cuda_runtime|cuda_runtime_api|cudaTypedefs|nccl)\.h")
VERSIONED_APART = ("nccl.h", "nvtx3")  # These may lie among the toolkit's headers, and are kept.


@cache
def included_by(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text())


def includes_cuda(source: Path, folders: list[Path]) -> bool:
    """Directly, or through the project's headers."""
    found = [source]
    for file in found:
        for name in included_by(file):
            if CUDA_HEADER.fullmatch(name):
                return True
            headers = ((folder / name).resolve() for folder in (file.parent, *folders) if (folder / name).is_file())
            found += [header for header in headers if header not in found]
    return False


def rewrite(command: list[str], headers: list[Path], kept: Path) -> list[str]:
    """Drops the output, and the folder of the build's own toolkit."""
    rewritten = [command[0], "-fsyntax-only", "-Werror", *(f"-isystem{folder}" for folder in (*headers, kept))]
    words = iter(command[1:])
    for word in words:
        if word == "-o":
            next(words)
        elif word != "-isystem":
            rewritten.append(word)
        elif not ((folder := Path(next(words))) / "cuda.h").exists():
            rewritten += [word, str(folder)]
        else:
            for name in VERSIONED_APART:
                if (folder / name).exists() and not (kept / name).exists():
                    (kept / name).symlink_to(folder / name)
    return rewritten


def main(build_dir: str, *prefixes: str) -> int:
    headers = [folder for prefix in prefixes for folder in Path(prefix).glob("targets/*/include")]
    texts = ((folder / "cuda.h").read_text() for folder in headers if (folder / "cuda.h").exists())
    version = re.search(r"^#define CUDA_VERSION (\d+)", next(texts, ""), re.MULTILINE)
    if not version:
        sys.exit(f"other_cuda.py: there is no cuda.h in {' or '.join(prefixes)}")

    with tempfile.TemporaryDirectory() as kept, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        commands = []
        for entry in json.loads(Path(build_dir, "compile_commands.json").read_text()):
            command = shlex.split(entry["command"])
            if includes_cuda(Path(entry["file"]), [Path(word[2:]) for word in command if word.startswith("-I")]):
                commands.append(rewrite(command, headers, Path(kept)))
        failures = sum(status != 0 for status in pool.map(subprocess.call, commands))
    print(f"With CUDA_VERSION {version[1]}: {len(commands) - failures} of {len(commands)} sources compile")
    return 0 if commands and not failures else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
