#!/usr/bin/env bash
# The benchmark's rows for one placement, its peers that run in several ways, and the page that it publishes.
# The programs that it runs are mocks, with figures of our choice.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

(($(nproc) >= 2)) || skip "the benchmark needs two CPUs"
bench=("$source_dir/tools/bench/run" --shared-network --build fake)
mkdir -p fake/tools/bench
printf '%s\n' ucx_prefix=/nowhere ucx_version=9.9.9 toolchain=none peers=none >fake/tools/bench/build.txt
PATH=$scratch/bin:$PATH

# prints SHELL_WORD: a command that reports a stream of 1 MiB messages at so many GB/s.
prints() {
    echo "printf '{\"results\": [{\"size\": 1048576, \"iterations\": 2, \"bytes_direct\": %s, \"bytes_per_second\": %se9}]}' \
        \"\${DIRECT:-2097152}\" $1"
}

mock_program fake/tools/ucomm-perf "$(prints 12)"
succeeds "${bench[@]}" --list targets
has stdout '^targets/rate .*we pack'

# Open MPI is absent, and then lacks pml ucx, and then has both: the better one counts.
mock_program fake/tools/bench/bench-core_distance 'echo 30'
succeeds "${bench[@]}" targets/bandwidth-live-near --rounds 1
has stdout 'not run: bench-mpi has not been built'
mock_program fake/tools/bench/bench-mpi true
mock_program bin/mpirun "[ \$OMPI_MCA_pml = ucx ] && speed=\$PML_UCX || speed=6; $(prints \$speed)"
mock_program bin/ompi_info 'echo mca:pml:ob1:version'
succeeds "${bench[@]}" targets/bandwidth-live-near --rounds 1
has stdout 'not run: this Open MPI has no pml ucx'
mock_program bin/ompi_info 'echo mca:pml:ob1:version mca:pml:ucx:version'
PML_UCX=12 exits 1 "${bench[@]}" targets/bandwidth-live-near --rounds 1
has stdout '12.0 +12.0 +1.00 .* MISSED$'
export PML_UCX=3

# Only the rows of the placement that occurred have a result.
outcomes() {
    succeeds "${bench[@]}" 'targets/bandwidth-live-*' --rounds 1
    grep -A1 "^targets/bandwidth-live-$1" stdout | grep -Eq '12.0 +6.00 +2.00 .* met$' || fail "no $1 result: $(<stdout)"
    has stdout "not run: the CPUs were $2 in no round"
}
outcomes near far
mock_program fake/tools/bench/bench-core_distance 'echo 300'
outcomes far near

# On a host with more CPUs, the near rows get the nearest and the far rows the farthest. The page is a copy.
mkdir -p copy/tools copy/docs
cp -r "$source_dir/tools/bench" copy/tools
cp "$source_dir/docs/performance.md" copy/docs
# shellcheck disable=SC2016
mock_program fake/tools/bench/bench-core_distance 'case $2 in 1) echo 60 ;; 2) echo 300 ;; 3) echo 30 ;; esac'
mock_program fake/tools/ucomm-perf "case \"\$*\" in *0,3*) speed=12 ;; *0,2*) speed=3 ;; esac; $(prints \$speed)"
succeeds env PYTHONPATH=copy/tools/bench python3 -B -c '
from pathlib import Path
from harness import main, model, page, placement, samples
build = model.Build.read(Path("fake").resolve())
near, far = placement.nearest_and_far(build, 0, [1, 2, 3])
measured = []
for section in main.select(["targets/bandwidth-live-*", "targets/lend-bandwidth", "gpu/ipc-copy"], None, False):
    found = samples.Samples([model.Site(build, 0, near)], 3, far)
    found.collect(section.name, section.rows, ())
    measured.append((section, found))
page.write_report(measured, Path("report"))
page.publish(measured, Path("report"))'
page=copy/docs/performance.md
has $page '^\| 1 MiB stream, live, near cores / Open MPI \| ≥ 1.15 \| 2.00 \(12.0 / 6.00 GB/s\) \|$'
has $page '^\| 1 MiB stream, live, far cores / Open MPI \| ≥ 1.15 \| \*\*0.50\*\* \(3.00 / 6.00 GB/s\) \|$'
has $page '/ iceoryx .* not run: bench-iceoryx has not been built'
has $page '^## Method'
has report/results.md '^### CUDA'
lacks $page '^### CUDA'

# RouDi gets a /tmp and a /dev/shm of its own, and ends with the run. "." finds its mock once /tmp is hidden.
unshare --map-root-user --mount-proc --pid --fork true 2>/dev/null || skip "iceoryx needs user, mount and PID namespaces"
mark=ucomm-test-roudi-$$
mock_program fake/tools/bench/bench-core_distance 'echo 30'
mock_program fake/tools/ucomm-perf "$(prints 12)"
mock_program fake/tools/bench/iox-roudi "grep -q 'size = 1048704' \"\$2\" && exec flock held sh -c 'touch /tmp/$mark /dev/shm/$mark; sleep 600'"
mock_program fake/tools/bench/bench-iceoryx "timeout 20 sh -c 'until [ -e /dev/shm/$mark ]; do sleep 0.01; done' && $(prints 8)"
PATH=fake/tools/bench:.:$PATH
succeeds "${bench[@]}" targets/lend-bandwidth --rounds 1
has stdout '12.0 +8.00 +1.50 .* met$'
[[ ! -e /tmp/$mark && ! -e /dev/shm/$mark ]] || fail "RouDi wrote to the host's folders"
flock --nonblock fake/tools/bench/held true || fail "RouDi outlived its run"

DIRECT=2097151 exits 1 "${bench[@]}" targets/lend-bandwidth --rounds 1
has stdout 'FAILED: messages of 1 MiB were copied, not lent'

chrt --fifo 1 true 2>/dev/null || skip "a real-time policy needs privileges"
succeeds chrt --fifo 1 "${bench[@]}" targets/bandwidth-live-near --rounds 1
has stdout 'not run: .*SCHED_FIFO'
