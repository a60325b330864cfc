#!/usr/bin/env bash
# The RPC example, with a worker per thread on both sides.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

# The kernel gives all 24 connections to one of the three listeners once in 10^11 runs.
start_server "$examples/rpc_server" 127.0.0.1:0 --threads 3
succeeds "$examples/rpc_client" "$address" --threads 24 --count 10
has stdout '^480 calls from 24 threads got the right replies'
kill -TERM "$server"
server_exits 0
awk '/^thread/ { threads++; busy += $4 > 0; calls += $4 } END { exit !(threads == 3 && busy > 1 && calls == 480) }' \
    "$server_log" || fail "the calls were not shared out: $(<"$server_log")"

# From here on the client exits with its connection open, which is no leak.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0

# Its numbers are 24 bytes, and its first texts 7.
start_server "$examples/rpc_server" unix:rpc.sock --threads 1
FAULT=flip FAULT_LENGTH=24 fails_with 1 'wrong sum' "$programs/faulty-rpc_client" "$address" --threads 1
FAULT=stale FAULT_LENGTH=7 fails_with 1 'wrong reply to "round 2"' "$programs/faulty-rpc_client" "$address" --threads 1
kill -TERM "$server"
server_exits 0

start_server "$examples/echo_server" 127.0.0.1:0
fails_with 1 'handler' "$examples/rpc_client" "$address" --threads 1
fails_with 1 'in use' "$examples/rpc_server" "$address"
fails_with 2 "--threads .* to 256, not '257'" "$examples/rpc_server" 127.0.0.1:0 --threads 257
