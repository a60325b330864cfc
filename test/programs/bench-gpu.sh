#!/usr/bin/env bash
# Every row of the GPU benchmark runs on the test double of the driver, and takes the path that it names. The figures mean
# nothing there, so a missed target is no failure. There is no ucx_perftest, as with a UCX that has no CUDA.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

((have_cuda)) || skip "this build has no CUDA support (see UCOMM_CUDA)"
(($(nproc) >= 2)) || skip "the benchmark needs two CPUs"
require_tcp_on_loopback

mock_program double/tools/bench/bench-core_distance 'echo 30'
ln -s "$programs/double-ucomm-perf" double/tools/ucomm-perf
ln -s "$programs/double-bench-cuda_memcpy" double/tools/bench/bench-cuda_memcpy
printf '%s\n' ucx_prefix=/nowhere "ucx_version=$ucx_version" toolchain=none peers=none >double/tools/bench/build.txt
bench=("$source_dir/tools/bench/run" --shared-network --build double --rounds 1)

# outcome_is ROW REGEX
outcome_is() {
    grep -A1 "^gpu/$1: " stdout | tail -1 | grep -Eq -- "$2" || fail "gpu/$1 lacks /$2/: $(cat stdout stderr)"
}

"${bench[@]}" gpu --size 8 --size 4k --size 1m --size 4000k >stdout 2>stderr || has stdout MISSED
lacks stdout FAILED
figures='^ +[0-9.,]+ +[0-9.,]+ +[0-9.,]+ +'
for row in frames frames-staged staging-{to-host,shared-memory,tcp}; do
    outcome_is "$row" "$figures.* 0\.[58] +(met|MISSED)$"
done
for row in latency-copy blocks-{direct,served} ipc-copy; do
    outcome_is "$row" "$figures(ahead|behind)$"
done
for row in latency frames-raw blocks-raw ipc; do
    outcome_is "$row" 'not run: .*ucx_perftest'
done

UCOMM_STRICT_BUFFERS=true exits 1 "${bench[@]}" gpu/ipc-copy --size 1m
outcome_is ipc-copy 'FAILED: the path is staged, not cuda_ipc'
has stderr strict-buffers
