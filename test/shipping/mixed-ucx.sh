#!/usr/bin/env bash
# This build's programs work with those of $UCOMM_TEST_OTHER_BUILD, which has another UCX: on one host, and between two
# network namespaces. Each side takes each role.
if [[ $# -eq 1 ]] && unshare --net --mount true 2>/dev/null; then
    exec unshare --net --mount "$0" "$1" isolated
fi
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/../programs/common.bash"

[[ -n ${UCOMM_TEST_OTHER_BUILD:-} ]] || skip "UCOMM_TEST_OTHER_BUILD does not name a build with another UCX"
[[ ${2:-} == isolated ]] || skip "making namespaces needs root"
other=$UCOMM_TEST_OTHER_BUILD
succeeds "$other/tools/ucomm-info" --json
json_is ".ucx_version | split(\".\")[:2] != (\"$ucx_version\" | split(\".\")[:2])"

# UCX looks for interfaces in /sys, which shows those of the namespace that mounted it.
PATH=$PATH:/usr/sbin
mount -t sysfs sysfs /sys
start_job far.log unshare --net --mount sh -c 'mount -t sysfs sysfs /sys && echo made && exec sleep 900'
far=$!
await "$far" grep -q made far.log || fail "no second namespace: $(<far.log)"
ip link set lo up
ip link add near type veth peer name far netns "$far"
ip address add 10.9.0.1/24 dev near
ip link set near up
nsenter --target "$far" --net ip -batch - <<<$'link set lo up\naddress add 10.9.0.2/24 dev far\nlink set far up'
has_carrier() {
    [[ $(ip link show near) == *'state UP'* && $(nsenter --target "$far" --net ip link show far) == *'state UP'* ]]
}
await "$far" has_carrier || fail "the veth pair did not come up"

# work_together SERVER_DIR CLIENT_DIR HOST [CLIENT_PREFIX...]
work_together() {
    local servers=$1 clients=$2 host=$3 client=("${@:4}") run
    local has_best_link='.link == "shm"'
    [[ $UCOMM_LINKS == all ]] || has_best_link='.link == "tcp"'
    for run in 'latency 8' 'bandwidth 100' 'bandwidth 3M' 'frames 600k' 'rpc 70k' 'put 1M' 'get 1M' 'atomic 8'; do
        start_server "$servers/tools/ucomm-perf" --listen "$host:0"
        succeeds "${client[@]}" "$clients/tools/ucomm-perf" "${run% *}" "$address" --size "${run#* }" --iterations 20 \
            --verify --json
        json_is "$has_best_link and .verified"
        server_exits 0
    done

    start_server "$servers/tools/ucomm-info" check --listen "$host:0"
    succeeds "${client[@]}" "$clients/tools/ucomm-info" check "$address" --json
    json_is "$has_best_link"
    server_exits 0

    # A client that is killed in mid-transfer is reported.
    start_server "$servers/examples/echo_server" "$host:0" --size 3MiB
    start_job client.log "${client[@]}" "$clients/examples/echo_client" "$address" --size 3MiB --count 1000000
    local victim=$!
    succeeds "${client[@]}" "$clients/examples/echo_client" "$address" --size 3MiB --count 5
    await "$victim" has_moved_data "$victim" || fail "the client did not start: $(<client.log)"
    kill -KILL "$victim"
    job_exits 137 "$victim" client.log
    await "$server" grep -q dropped "$server_log" || fail "the loss was not reported: $(<"$server_log")"
    succeeds "${client[@]}" "$clients/examples/echo_client" "$address" --size 3MiB --count 2
    kill -KILL "$server"
    server_exits 137
}

has_moved_data() {
    grep -Eq '^RssShmem:\s+[0-9]{4}' "/proc/$1/status" ||
        nsenter --target "$1" --net ss --tcp --info --processes --oneline | grep -E "pid=$1,.*bytes_received:[0-9]{8}" >/dev/null
}

export UCOMM_LINKS=all
work_together "$build_dir" "$other" 127.0.0.1
work_together "$other" "$build_dir" 127.0.0.1
UCOMM_LINKS=^shm
work_together "$build_dir" "$other" 10.9.0.1
work_together "$build_dir" "$other" 10.9.0.1 nsenter --target "$far" --net --mount
work_together "$other" "$build_dir" 10.9.0.1 nsenter --target "$far" --net --mount
UCOMM_LINKS=all

# A group with ranks of both kinds has both kinds of shared memory.
if ((have_pmix)) && command -v mpirun >/dev/null; then
    # shellcheck source=scripts/mpirun.bash
    source "$source_dir/scripts/mpirun.bash"
    for test in allreduce alltoall; do
        flags=("$test" --size 300k --iterations 5 --verify --json)
        local_mpirun -n 2 "$perf" "${flags[@]}" : -n 2 "$other/tools/ucomm-perf" "${flags[@]}" >stdout
        json_is '.ranks == 4 and .verified'
    done
fi
