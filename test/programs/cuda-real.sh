#!/usr/bin/env bash
# The programs' CUDA mode on a real GPU. Without one, they must say so.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

if ! "$perf" latency --memory cuda --size 8 --iterations 1 >stdout 2>reason; then
    no_gpu='no usable CUDA device|built without CUDA'
    has reason "$no_gpu"
    fails_with 1 "$no_gpu" "$examples/echo_server" 127.0.0.1:0 --memory cuda
    skip "$(<reason)"
fi
check_cuda_mode "$examples"/echo_{server,client} "$perf"
fetches_tables "$examples"/table_{server,client} cuda cuda 1
fetches_tables "$examples"/table_{server,client} cuda host
moves_kv_cache "$examples"/kv_{decode,prefill} cuda cuda
succeeds "$perf" batch --memory cuda --blocks 1000 --iterations 2 --verify
succeeds "$perf" batch --memory cuda --direct --blocks 1000 --iterations 2 --verify
