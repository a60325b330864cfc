# shellcheck shell=bash
# For scripts that run servers. Gives them $scratch, a folder that is removed on exit, when their jobs are ended too.

scratch=$(mktemp -d)

clean_up() {
    local job
    for job in $(jobs -p); do
        kill -KILL "$job" || true
        wait "$job" || true
    done 2>/dev/null
    rm -rf "$scratch"
}
trap clean_up EXIT

fail() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

# start_job LOG COMMAND...
# Runs the command in the background, as process $!. It dies with this script, even if that is killed.
start_job() {
    local log=$1
    shift
    : >"$log"
    setpriv --pdeathsig KILL "$@" >>"$log" 2>&1 &
}

# await PID COMMAND...
# Waits for the command to succeed, for as long as the process lives, up to about 20 s.
await() {
    local pid=$1 tries
    shift
    for ((tries = 0; tries < 2000; tries++)); do
        "$@" && return
        kill -0 "$pid" 2>/dev/null || break
        sleep 0.01
    done
    "$@"
}

# start_server COMMAND...
# Starts a program that prints "listening on ADDRESS". Sets $server to its id, and $address. Its log is $server_log.
server_log=$scratch/server.log
start_server() {
    start_job "$server_log" "$@"
    server=$!
    await "$server" grep -q 'listening on ' "$server_log" || fail "$1 did not start: $(<"$server_log")"
    # shellcheck disable=SC2034
    address=$(sed -n 's/.*listening on //p' "$server_log")
}
