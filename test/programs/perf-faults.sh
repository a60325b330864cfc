#!/usr/bin/env bash
# ucomm-perf notices wrong data and a dead peer, and ends with the reason.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

for test in latency bandwidth wake mixed quiet connect rpc; do
    for fault in flip stale; do
        FAULT=$fault fails_with 1 'other side.*wrong data: byte (0|999) of 1000' \
            "$programs/faulty-ucomm-perf" "$test" --size 1000 --iterations 100 --verify --json
    done
done

for mode in 'latency --live' 'bandwidth --live' 'latency --verify --drive '{wait,poll}; do
    read -ra words <<<"$mode"
    for fault in flip stale; do
        FAULT=$fault fails_with 1 'other side.*wrong data' \
            "$programs/faulty-ucomm-perf" "${words[@]}" --size 1000 --iterations 100
    done
done

for test in latency bandwidth; do
    FAULT=erase fails_with 1 'other side.*wrong data' \
        "$programs/faulty-ucomm-perf" $test --lend --live --size 1000 --iterations 100
done

# The last of three frames lies past the others and their gaps.
FAULT=flip fails_with 1 'other side.*wrong data: byte 3127 ' \
    "$programs/faulty-ucomm-perf" frames --size 3000 --frames 3 --iterations 100 --verify

for test in latency rpc match; do
    start_server env FAULT=flip "$programs/faulty-ucomm-perf" --listen 127.0.0.1:0
    fails_with 1 'ucomm-perf: wrong data: (byte 999|a receive did not get)' "$perf" $test "$address" --size 1000 --verify
    server_exits 1
    has "$server_log" 'other side.*wrong data'
done

# A listener gives up its port when the first request comes, so that marks the start of the run.
is_measuring() {
    [[ -z $(ss -Hltn "src $address") ]]
}

# On one host they move to a Unix socket that the client has named.
count_connections() {
    ss -Hxp -A unix_stream state established | grep -c "@ucomm-.*pid=$1,"
}

start_endless_run() {
    start_server "$perf" --listen 127.0.0.1:0
    start_job client.log "$perf" "$@" "$address" --iterations 1000000000000
    client=$!
    await "$client" is_measuring || fail "the run did not start: $(<client.log)"
}

for test in latency bandwidth wake frames rpc; do
    start_endless_run "$test" --size 1M
    kill -KILL "$server"
    job_exits 1 "$client" client.log
    has client.log "$address"

    start_endless_run "$test" --size 8 --idle-peers 2
    connections=$(count_connections "$client")
    kill -KILL "$client"
    server_exits 1
    has "$server_log" 'ucomm-perf: .*127.0.0.1'
    ((connections == 3)) || fail "$connections connections with two idle peers"
done

for mode in 'latency --drive '{wait,poll} {latency,bandwidth}' --lend'; do
    read -ra words <<<"$mode"
    start_endless_run "${words[@]}" --size 1M
    kill -KILL "$server"
    job_exits 1 "$client" client.log
    has client.log "$address"
done

start_both_sides() {
    start_job client.log "$perf" latency --size 8 --iterations 1000000000000 "$@"
    client=$!
    await "$client" count_connections "$client" >/dev/null || fail "the run did not start: $(<client.log)"
    listener=$(xargs <"/proc/$client/task/$client/children")
}

start_both_sides
kill -KILL "$listener"
job_exits 1 "$client" client.log

cpus=$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)
first_cpu=${cpus%%[,-]*} last_cpu=${cpus##*[,-]}
start_both_sides --cpus "$last_cpu, $first_cpu"
has "/proc/$client/status" "^Cpus_allowed_list:\s+$last_cpu\$"
has "/proc/$listener/status" "^Cpus_allowed_list:\s+$first_cpu\$"
kill -KILL "$client"
await "$listener" has_ended "$listener" || fail "the listening side outlived its parent"
