"""Runs of libucomm on device memory. Each fails unless its data took the path that its series names."""

import json

from .model import CannotRun, Readings, Site, WrongPath, size_text
from .ours import parse_results, perf_output
from .peers import require_gpu

DIRECT, STAGED = "bytes_direct", "bytes_staged"

# For each path: the counter that must have the whole payload, and what ucomm_endpoint_path() must say. That call speaks
# only of long messages between two devices, so it has no say in the other cases.
PATHS = {
    "ipc": (DIRECT, "cuda_ipc"),
    "staged": (STAGED, "staged"),
    "staged-beside-ipc": (STAGED, None),
    "direct": (DIRECT, None),
    "served": (STAGED, None),
}


def check_path(output: str, path: str) -> None:
    counter, message_path = PATHS[path]
    report = json.loads(output)
    if message_path and report["message_path"] != message_path:
        raise WrongPath(f"the path is {report['message_path']}, not {message_path}: {report['message_path_reason']}")
    for result in report["results"]:
        payload = result["size"] * result["iterations"] * report.get("blocks", 1)
        if result[counter] < payload or result[STAGED if counter == DIRECT else DIRECT]:
            counts = f"{result[DIRECT]} bytes were direct and {result[STAGED]} staged, for a payload of {payload}"
            raise WrongPath(f"the path at {size_text(result['size'])} is not {path}: {counts}")


def on_gpu(site: Site, sizes: list[int], path: str, arguments: str) -> Readings:
    require_gpu(site)
    if "--link tcp" in arguments and site.build.ucx_version == "1.20.1":
        raise CannotRun("the tcp transport of UCX 1.20.1 fails on loopback")
    variables = {"UCOMM_STRICT_BUFFERS": "true"} if path == "staged" else {}
    output = perf_output(site, sizes, arguments, variables=variables)
    readings = parse_results(output)
    check_path(output, path)
    return readings
