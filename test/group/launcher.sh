#!/usr/bin/env bash
# Usage: launcher.sh PROGRAM. Groups that form under a real mpirun, and PMIx that cannot be used.
set -euo pipefail
# shellcheck source=scripts/mpirun.bash
source "$(dirname "$0")/../../scripts/mpirun.bash"
program=$1

# expect COUNT TEXT: so many lines of the last run have the text.
expect() {
    [[ $(grep -cF -- "$2" <<<"$output") == "$1" ]] && return
    echo "expected $1 lines with '$2':"$'\n'"$output" >&2
    exit 1
}

# The loader stops at the first libpmix.so.2 that it finds, so an empty one hides the machine's.
hiding=$(mktemp -d)
trap 'rm -r "$hiding"' EXIT
touch "$hiding/libpmix.so.2"
output=$(PMIX_RANK=0 LD_LIBRARY_PATH=$hiding${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$program" 2>&1) || true
expect 1 libpmix.so.2

# Under srun, Slurm's own variables then serve. These lack one.
output=$(PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.1.0 SLURM_STEP_NUM_TASKS=1 \
    LD_LIBRARY_PATH=$hiding${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$program" 2>&1) || true
expect 1 'has not set SLURM_PROCID'

if ! command -v mpirun >/dev/null; then
    echo "SKIPPED: group/launcher: there is no mpirun (Debian's openmpi-bin)"
    exit 77
fi

output=$(local_mpirun -n 5 "$program" 3)
expect 5 ' of 5 is right'
expect 4 'rank 3 did not'

output=$(local_mpirun -n 2 "$program" 0)
expect 2 ' of 2 is right'
expect 1 'rank 0 did not'

# Unlike the default store of PMIx 4, this one is not memory that the ranks share. With it PMIx 4.2 leaks 3 bytes in
# any program, so only the runs above look for leaks.
output=$(PMIX_MCA_gds='hash' ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 local_mpirun -n 3 "$program")
expect 3 ' of 3 is right'

# A program that has libev before libucomm gets an error, where PMIx would crash.
output=$(PMIX_RANK=0 LD_PRELOAD=libev.so.4 ASAN_OPTIONS=verify_asan_link_order=0 "$program" 2>&1) || true
expect 1 libevent_core
