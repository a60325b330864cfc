# shellcheck shell=bash disable=SC2034
# What the scripts in this folder share. Their one argument is this folder's place in the build tree.
set -euo pipefail
export LC_ALL=C
# UCX 1.22 would pause for about half a second in every process, as it patches the memory calls.
export UCX_MEM_BISTRO_GRACE_DURATION=0
# `ucomm-info check` looks up this host's name. With this, glibc asks no name server.
export RES_OPTIONS=attempts:0

programs=$1
declare source_dir build_dir library libdir bindir mandir version ucx_version ucx_libdir have_cuda have_pmix have_hwloc
declare cmake cc cxx cuda_double cuda_runtime
declare -a sanitizers
# shellcheck source=/dev/null
source "$programs/build.bash"
# shellcheck source=scripts/background.bash
source "$source_dir/scripts/background.bash"
examples=$build_dir/examples
perf=$build_dir/tools/ucomm-perf
info=$build_dir/tools/ucomm-info
command_limit=120
cd "$scratch"

# These programs do not link test/support/resources.c, which says what UCX loses.
echo leak:libuct.so >.ignored-leaks
export LSAN_OPTIONS=suppressions=$scratch/.ignored-leaks:print_suppressions=0

skip() {
    echo "SKIPPED: $(basename "${0%/*}")/$(basename "$0" .sh): $*"
    exit 77
}

require_tcp_on_loopback() {
    [[ $ucx_version != 1.20.1 ]] || skip 'the tcp transport of UCX 1.20.1 fails on loopback'
}

require_library_for_python() {
    ((have_cuda)) || skip "this build has no CUDA support (see UCOMM_CUDA)"
    ((${#sanitizers[@]} == 0)) || skip "Python cannot load a library that was built with sanitizers"
}

# require_memlock_of BYTES
# Sets two prefixes for a command: `without_ipc_lock`, and `bound`, which also sets that limit on locked memory.
require_memlock_of() {
    without_ipc_lock=(setpriv --inh-caps -ipc_lock)
    ((EUID != 0)) || without_ipc_lock+=(--bounding-set -ipc_lock)
    bound=(prlimit --memlock="$1" "${without_ipc_lock[@]}")
    "${bound[@]}" true || skip "cannot set a limit of $1 bytes on locked memory"
}

# exits STATUS COMMAND...
# Runs the command, which must end with that status. What it printed is in the files `stdout` and `stderr`.
exits() {
    local expected=$1 status=0
    shift
    echo "+ $*"
    timeout --foreground --signal=KILL "$command_limit" "$@" >stdout 2>stderr || status=$?
    [[ $status -eq $expected ]] || fail "exit status $status, not $expected:"$'\n'"$(cat stdout stderr)"
}

succeeds() {
    exits 0 "$@"
}

# has FILE REGEX, and its opposite.
has() {
    grep -Eq -- "$2" "$1" || fail "$1 lacks /$2/:"$'\n'"$(<"$1")"
}

lacks() {
    ! grep -E -- "$2" "$1" || fail "$1 has /$2/"
}

# fails_with STATUS REGEX COMMAND...
# The command must say why on stderr, and print no result.
fails_with() {
    exits "$1" "${@:3}"
    has stderr "$2"
    lacks stderr 'Sanitizer|runtime error'
    lacks stdout 'intact|verified|results'
}

# The last command printed exactly one JSON object, for which this jq expression holds.
json_is() {
    jq -es "length == 1 and (.[0] | $1)" stdout >/dev/null || fail "not $1: $(<stdout)"
}

# mock_program PATH SCRIPT
mock_program() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

has_ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# job_exits STATUS PID LOG
job_exits() {
    local status=0
    await "$2" has_ended "$2" || fail "still running: $(<"$3")"
    wait "$2" || status=$?
    [[ $status -eq $1 ]] || fail "a job's exit status is $status, not $1: $(<"$3")"
    lacks "$3" 'Sanitizer|runtime error'
}

server_exits() {
    job_exits "$1" "$server" "$server_log"
}

# echoes SERVER CLIENT SERVER_MEMORY CLIENT_MEMORY SIZE...
echoes() {
    local size
    start_server "$1" 127.0.0.1:0 --memory "$3" --size 3MiB --count $((2 * ($# - 4)))
    for size in "${@:5}"; do
        succeeds "$2" "$address" --memory "$4" --size "$size" --count 2
        has stdout "^2 echoes of $size bytes in $4 memory came back intact"
    done
    server_exits 0
    has "$server_log" "^echoed $((2 * ($# - 4))) messages"
    lacks "$server_log" dropped
}

# fetches_tables SERVER CLIENT SERVER_MEMORY CLIENT_MEMORY [CLIENTS]
# The pool holds little more than the array, so each connection must get the blocks that the last gave back.
fetches_tables() {
    local rows=${UCOMM_TEST_ROWS:-300001} clients=${5:-2} pool client table
    local short=$(((rows + 99) / 100))
    local mask=$(((short + 7) / 8))
    start_server "$1" 127.0.0.1:0 --memory "$3" --rows "$rows" --count $((4 * clients))
    for pool in 0 $((rows * 8 + 4096)); do
        succeeds "$2" "$address" --memory "$4" --clients "$clients" --count 2 --pool "$pool"
        for ((client = 0; client < clients; client++)); do
            for table in "mixed, 4 x $short values in $((21 * short + 3 * mask))" 'empty, 2 x 0 values in 0' \
                "single, 1 x $short values in $((4 * short + mask))" "array, 1 x $rows values in $((8 * rows))"; do
                [[ $(grep -cx "client $client: $table bytes of $4 memory, is intact" stdout) == 2 ]] ||
                    fail "client $client did not get '$table' twice: $(<stdout)"
            done
        done
    done
    server_exits 0
    lacks "$server_log" dropped
}

# echoes_on_device SERVER CLIENT
echoes_on_device() {
    echoes "$1" "$2" cuda cuda 0 1 2500000
    echoes "$1" "$2" host cuda 600000
    echoes "$1" "$2" cuda host 600000
    fails_with 1 'CUDA device 99' "$1" 127.0.0.1:0 --memory cuda --device 99
}

# measures_on_device PERF
# It does without jq, which a host with a GPU need not have.
measures_on_device() {
    local test
    for test in latency bandwidth frames scatter rpc; do
        succeeds "$1" "$test" --memory CUDA --size 600k --iterations 6 --verify --json
        has stdout '"memory": "cuda", .*"verified": true, "results": \[\{"size": 614400,'
    done
    fails_with 1 'CUDA device 99' "$1" latency --memory cuda --device 99
}

# finds_gpus INFO NAMES
# NAMES are the driver's, with ", " between them. ucomm-info must number the GPUs alike, and find each by its UUID and
# its PCI address.
finds_gpus() {
    local names index key
    mapfile -t names <<<"${2//, /$'\n'}"
    for index in "${!names[@]}"; do
        succeeds "$1" topology --gpu "$index"
        grep -qxF "name         ${names[index]}" stdout || fail "GPU $index is not ${names[index]}: $(<stdout)"
        has stdout '^cpus +[0-9]'
        mv stdout by-index
        for key in uuid pci_address; do
            succeeds "$1" topology --gpu "$(sed -n "s/^$key  *//p" by-index)"
            has stdout "$(grep "^$key " by-index)"
        done
    done
    fails_with 1 "GPU ${#names[@]}" "$1" topology --gpu "${#names[@]}"
}

# checks_links_on_device INFO
# With workers that create-cuda-context has bound to the device.
checks_links_on_device() {
    local check=("$1" check --set create-cuda-context=true --set 'links=shm,socket')
    succeeds "${check[@]}" --set strict-buffers=true
    has stdout '^shared-memory +device +staged +[0-9.]+ us'
    has stdout '^socket +device +staged +[0-9.]+ us'
    fails_with 1 create-cuda-context "${check[@]}" --set device=99
    succeeds "${check[@]}"
    has stdout '^shared-memory +device +cuda_ipc +[0-9.]+ us'
}

# moves_kv_cache DECODE PREFILL DECODE_MEMORY PREFILL_MEMORY
moves_kv_cache() {
    start_server "$1" 127.0.0.1:0 --memory "$3"
    succeeds "$2" "$address" --memory "$4"
    has stdout '^request 1: revoked at layer [4-7]$'
    has stdout '^request 2: 8 layers have landed$'
    server_exits 0
    has "$server_log" '^request 1: aborted after 4 layers'
    has "$server_log" '^request 2: 8 layers of 200 pages are right$'
}
