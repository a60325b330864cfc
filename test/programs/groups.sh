#!/usr/bin/env bash
# The examples of groups, and the collective tests of ucomm-perf.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=scripts/mpirun.bash
source "$source_dir/scripts/mpirun.bash"

# The hot key's owner gets over half of the rows, 256 at a time.
succeeds "$examples/shuffle" --ranks 3 --rows 9000 --limit 4k
has stdout '^27000 rows are intact, after (5[3-9]|6[0-9]) rounds of at most 4096 bytes'
has stdout '^rank . got 1[45][0-9]{3} rows'
fails_with 2 'room for a row' "$examples/shuffle" --limit 15

# One rank alone exchanges nothing, so its result is the reference.
succeeds "$examples/jacobi" --ranks 1
undisturbed=$(<stdout)
has stdout '^after 400 steps, the grid has the hash [0-9a-f]{16}$'
for victim in 0 2; do
    succeeds "$examples/jacobi" --victim $victim
    [[ $(grep -c "^rank ., in step [0-9]*: .* rank $victim was lost" stdout) == 3 ]] || fail "not all blame rank $victim: $(<stdout)"
    has stdout "^$undisturbed\$"
done
fails_with 1 'divide' "$examples/jacobi" --ranks 7

for test in barrier bcast allreduce allgather alltoall; do
    succeeds "$perf" "$test" --ranks 3 --size 40000 --iterations 5 --verify --json
    json_is ".test == \"$test\" and .ranks == 3 and .link == \"shm\" and .verified and .results[0].latency_us > 0"
done
succeeds "$perf" allreduce --size 1001 --iterations 5 --verify --link socket
has stdout '^allreduce on 2 ranks over socket'
# A rank that fails exits with its worker open, whose endpoints UCX keeps where LeakSanitizer does not look.
ASAN_OPTIONS=detect_leaks=0 FAULT=flip fails_with 1 'wrong data' "$programs/faulty-ucomm-perf" allreduce --ranks 3 --size 1000 --verify --json
ASAN_OPTIONS=detect_leaks=0 FAULT=stale fails_with 1 'wrong data' "$programs/faulty-ucomm-perf" alltoall --size 500 --verify --json
RANK=0 WORLD_SIZE=8 succeeds "$perf" barrier --ranks 3 --iterations 5 --json
json_is '.ranks == 3'
succeeds "$perf" allreduce --type ' BFloat16' --size 1000 --iterations 5 --json
json_is '.type == "bfloat16" and .results[0].latency_us > 0'
fails_with 2 "--type takes .* not 'half'" "$perf" allreduce --type half
fails_with 2 'bcast has no --type' "$perf" bcast --type float
fails_with 1 'CPU 1023' "$perf" barrier --cpus 0,1023
fails_with 2 'latency.*--ranks' "$perf" latency --ranks 2
fails_with 2 'barrier.*address' "$perf" barrier 127.0.0.1:1
fails_with 2 "--ranks .*not '0'" "$perf" barrier --ranks 0

if ((have_cuda)); then
    succeeds "$programs/double-ucomm-perf" allgather --memory cuda --device 0 --size 600k --iterations 2 --verify --json
    json_is '.memory == "cuda" and .device_backend == "staged" and .verified'
fi

if ((have_pmix)) && command -v mpirun >/dev/null; then
    # Under a launcher the ranks listen on every address. They dial only loopback, being on one host.
    local_mpirun -n 3 "$perf" allreduce --size 8 --iterations 5 --verify --json >stdout
    json_is '.ranks == 3 and .verified'
fi
