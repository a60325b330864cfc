#!/usr/bin/env bash
# What ./dev test-gpu makes of a host and of its tests' results. CTest and the benchmark's harness are real. The driver,
# cmake, the NCCL wheel and the programs that would be built are mocks.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

((have_cuda)) || skip "this build has no CUDA support (see UCOMM_CUDA)"
(($(nproc) >= 2)) || skip "the benchmark needs two CPUs"

# mock_driver FOLDER C_CODE
mock_driver() {
    mkdir "$1"
    "$cc" -shared -fPIC -o "$1/libcuda.so.1" -x c - <<<"$2"
}

# mock_wheel FOLDER VERSION
mock_wheel() {
    mkdir -p "$1"/nvidia/nccl/{include,lib}
    echo "#define NCCL_VERSION_CODE $2" >"$1/nvidia/nccl/include/nccl.h"
    touch "$1/nvidia/nccl/lib/libnccl.so.2"
}

# mock_rate PROGRAM GIGABYTES_PER_SECOND
# Its data takes the path that its arguments and the setting strict-buffers ask for.
mock_rate() {
    local rows figures='"bytes_per_second": '$2'e9, "latency_us": 1, "iterations": 1, "bytes_direct": D, "bytes_staged": S'
    rows=$(printf "{\"size\": %d, $figures}," 1 8 4096 4096000 $((1 << 20)) $((8 << 20)) $((64 << 20)))
    mock_program "build/gpu/$1" "case \$UCOMM_STRICT_BUFFERS\$* in
        true* | latency* | *cuda,host* | 'put --memory'* | 'batch --blocks 1000 --memory'*)
            edit='s/P/staged/; s/D/0/g; s/S/1e9/g' ;;
        *) edit='s/P/cuda_ipc/; s/D/1e9/g; s/S/0/g' ;;
        esac
        echo '{\"message_path\": \"P\", \"results\": [${rows%,}]}' | sed \"\$edit\""
}

for program in apt-get sudo jq ip; do
    mock_program "bin/$program" "echo $program >>'$scratch/forbidden'; exit 1"
done
mock_program bin/cmake "echo \"\$*\" >>'$scratch/cmake.log'; \${MOCK_BUILD:-true}"
# A real wheel that this Python may have is out of sight.
mock_program bin/python3 "exec '$(python3 -c 'import sys; print(sys.executable)')' -S \"\$@\""
mock_program build/gpu/tools/ucomm-info 'echo libucomm'
mock_program build/gpu/tools/bench/bench-core_distance 'echo 30'
mock_rate tools/bench/bench-cuda_memcpy 2
mock_rate tools/ucomm-perf 4
printf '%s\n' ucx_prefix=/nowhere ucx_version=9.9.9 toolchain=none peers=none >build/gpu/tools/bench/build.txt
cp "$build_dir/CTestCustom.cmake" build/gpu
cat >build/gpu/CTestTestfile.cmake <<END
include([[$source_dir/test/cuda/GpuCases.cmake]])
add_gpu_cases(mock "" [[$programs/mock-gpu-cases]])
add_gpu_case(python/pytorch/native "" true)
add_gpu_case(python/cupy/pool "" sh -c "echo 'SKIPPED: python/cupy/pool: python3 has no CuPy' && exit 77")
add_test(on-the-host false)
END
mock_wheel 'site packages' 22809
mock_wheel old 22105

unset UCOMM_CMAKE_ARGS UCOMM_TEST_NEED_GPU CTEST_PARALLEL_LEVEL CUDA_VISIBLE_DEVICES
export PATH=$scratch/bin:${cmake%/*}:$PATH UCOMM_BUILD_DIR=build MOCK_GPUS=1 PYTHONPATH="old:site packages"
mock_driver driver '#include <string.h>
    int cuInit(void) { return 0; }
    int cuDeviceGetCount(int *count) { *count = 1; return 0; }
    int cuDeviceGet(void) { return 0; }
    int cuDeviceGetName(char *name) { strcpy(name, "Mock GPU"); return 0; }'
mock_driver no-device 'int cuInit(void) { return 100; }
    int cuGetErrorString(int status, const char **text) { *text = "no device is detected"; return 0; }'
export LD_LIBRARY_PATH=$scratch/driver${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
test_gpu=("$source_dir/dev" test-gpu)

fails_with 2 "expression.*'-j2'" "${test_gpu[@]}" -j2
UCOMM_GPU_SECONDS=soon fails_with 2 "UCOMM_GPU_SECONDS .* not 'soon'" "${test_gpu[@]}"
LD_LIBRARY_PATH=no-device CUDA_VISIBLE_DEVICES='' fails_with 1 \
    "no usable GPU: cuInit: no device is detected, with CUDA_VISIBLE_DEVICES=''" "${test_gpu[@]}"
[[ ! -e cmake.log ]] || fail "it began to build without a GPU"

# The cases that need two GPUs are skipped beside those that pass.
succeeds "${test_gpu[@]}"
has stderr '/old/nvidia/nccl.*2\.27'
has cmake.log '-B .*/build/gpu .*-DUCOMM_CUDA=ON -DNCCL_INCLUDE_DIR=.*/site packages/nvidia/nccl/include$'
has cmake.log '--target gpu-programs$'
for line in 'mock/first \.+ +Passed' 'mock/on_two_gpus/large \.+\*+Skipped' '^SKIPPED: .*small: it needs 2 GPUs' \
    '^GPUs +Mock GPU$' '^cases +3 passed, 0 failed, 3 skipped$' '^NCCL +its cases ran$' '64 MiB +4.00 +2.00 +2.00 +ahead' \
    '^PyTorch +its cases ran$' '^CuPy +NOT TESTED: python3 has no CuPy$' \
    '^benchmarks +passed' '^rows +not run: there is no /nowhere/bin/ucx_perftest$'; do
    has stdout "$line"
done

MOCK_GPUS=2 PYTHONPATH=old UCOMM_GPU_SECONDS=none succeeds "${test_gpu[@]}" mock
has stdout '^cases +3 passed, 0 failed, 1 skipped$'
has stdout '^NCCL +NOT TESTED: rank 0 has no NCCL$'
has cmake.log -UNCCL_INCLUDE_DIR
lacks stdout benchmarks

# The driver has a GPU that the tests cannot use, as when it is older than the toolkit. CTest alone would skip them.
MOCK_GPUS=0 exits 1 "${test_gpu[@]}" mock
has stdout 'no usable GPU'
has stdout '^cases +0 passed, 1 failed, 0 skipped$'
MOCK_GPUS=0 succeeds ctest --test-dir build/gpu -L gpu
has stdout 'mock \.+\*+Skipped'

MOCK_FAULT=crash exits 1 "${test_gpu[@]}" mock
has stdout '^cases +1 passed, 1 failed, 2 skipped$'
exits 1 "${test_gpu[@]}" no-such-case
MOCK_BUILD=false exits 1 "${test_gpu[@]}"
has stdout '^build +FAILED'
lacks stdout '^=== tests'

hanging_case_ends() {
    local pid
    pid=$(<build/gpu/hanging)
    rm build/gpu/hanging
    await "$pid" has_ended "$pid" || fail "the case that hangs was left running"
}
MOCK_FAULT=hang UCOMM_GPU_SECONDS=10 exits 1 "${test_gpu[@]}" mock
has stdout '^tests +FAILED: out of time'
has stdout '^cases +1 passed'
hanging_case_ends
MOCK_FAULT=hang start_job interrupted.log "${test_gpu[@]}" mock
await $! test -s build/gpu/hanging || fail "the case did not start: $(<interrupted.log)"
kill $!
job_exits 130 $! interrupted.log
hanging_case_ends

mock_program build/gpu/tools/bench/bench-cuda_memcpy 'echo "bench: there is no GPU" >&2; exit 77'
exits 1 "${test_gpu[@]}"
has stdout '^tests +passed'
has stdout '^benchmarks +FAILED'
has stdout '^rows +not run: there is no GPU$'

[[ ! -e forbidden ]] || fail "it ran $(<forbidden)"
