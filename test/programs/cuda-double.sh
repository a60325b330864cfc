#!/usr/bin/env bash
# The programs' CUDA mode, on the test double of the driver. This proves nothing about a real GPU.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

((have_cuda)) || skip "this build has no CUDA support (see UCOMM_CUDA)"

# Real libraries on LD_LIBRARY_PATH must not displace the doubles. These decoys stand for them.
mkdir real
for name in libcuda.so.1 libnvidia-ml.so.1 libnccl.so.2; do
    "$cc" -shared -o "real/$name" -x c /dev/null
done
grep -slF libcuda.so.1 "$build_dir"/test/*/* | LD_LIBRARY_PATH=$scratch/real xargs -d '\n' ldd >loaded 2>&1 || true
has loaded 'libcuda.so.1 => .*/test/cuda/double/'
lacks loaded "$scratch/real"

echoes_on_device "$programs"/double-echo_{server,client}
measures_on_device "$programs/double-ucomm-perf"

fetches_tables "$programs"/double-table_{server,client} cuda cuda
fetches_tables "$programs"/double-table_{server,client} cuda host 1
fetches_tables "$programs"/double-table_{server,client} host cuda 1
start_server "$examples/table_server" 127.0.0.1:0 --rows 1 --count 2
exits 1 "$programs/double-table_client" "$address" --memory cuda --clients 3 --count 1
has stderr 'no CUDA device 2'
has stderr '1 of 3 clients failed'
server_exits 0

moves_kv_cache "$programs"/double-kv_{decode,prefill} cuda cuda
succeeds "$programs/double-ucomm-perf" batch --memory cuda --direct --blocks 20 --iterations 2 --verify

# The counters are those of the timed round alone.
succeeds "$programs/double-ucomm-perf" scatter --memory cuda --link socket --size 600k --iterations 6 --verify --json
json_is '.message_path == "staged" and (.results[0] | .bytes_staged == 6 * .size and .bytes_direct == 0)'

# Each side has its own device, and a listener may have its own kind of memory.
start_server "$programs/double-ucomm-perf" --listen 127.0.0.1:0 --memory cuda --device 1
succeeds "$perf" bandwidth "$address" --size 600k --iterations 6 --verify
server_exits 0

succeeds "$programs/double-ucomm-perf" bandwidth --memory cuda,host --size 600k --iterations 6 --verify
fails_with 1 'other side.*device 2' \
    "$programs/double-ucomm-perf" latency --memory host,cuda --device 2

# A listener follows its client into CUDA memory, and tells it when it cannot.
start_server "$programs/double-ucomm-perf" --listen 127.0.0.1:0 --device 2
fails_with 1 'other side.*device 2' \
    "$programs/double-ucomm-perf" latency "$address" --memory cuda --device 1
server_exits 1

((!have_hwloc)) || finds_gpus "$programs/double-ucomm-info" 'Test double 0, Test double 1'
checks_links_on_device "$programs/double-ucomm-info"
