#!/usr/bin/env bash
# The programs' CUDA mode, on the test double of the driver. This proves nothing about a real GPU.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

((have_cuda)) || skip "this build has no CUDA support (see UCOMM_CUDA)"
check_cuda_mode "$programs"/double-{echo_server,echo_client,ucomm-perf}

# Each side has its own device, and a listener may have its own kind of memory.
start_server "$programs/double-ucomm-perf" --listen 127.0.0.1:0 --memory cuda --device 1
succeeds "$perf" bandwidth "$address" --size 600k --iterations 6 --verify
server_exits 0

# A listener follows its client into CUDA memory, and tells it when it cannot.
start_server "$programs/double-ucomm-perf" --listen 127.0.0.1:0 --device 2
fails_with 1 'the other side failed: there is no CUDA device 2' \
    "$programs/double-ucomm-perf" latency "$address" --memory cuda --device 1
server_exits 1
