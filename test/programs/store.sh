#!/usr/bin/env bash
# The key-value daemon and its client: the secret, admission, the drain and a restart.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

succeeds "$info" --json
jq -e .features.tls stdout >/dev/null || skip 'this build has no TLS'

daemon=$examples/store_server
client=$examples/store_client
faulty_client=$programs/faulty-store_client
# A client that fails exits with its connection open, which is no leak.
failing=(env "ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0")

# start_stopped_client [PREFIX...]
# Starts a client that stops itself just before its third put, so that it is sure to be in mid-run. Sets $stopped.
start_stopped_client() {
    start_job client.log "$@" env FAULT=stop FAULT_LENGTH=64 "$faulty_client" "$address" --count 200
    stopped=$!
    await "$stopped" grep -qs '^State:.T' "/proc/$stopped/status" || fail "the client did not stop: $(<client.log)"
}

fails_with 2 "--threads .* to 256, not '257'" "$daemon" 127.0.0.1:0 --threads 257
fails_with 2 "'--file' requires" "$daemon" 127.0.0.1:0 --file
fails_with 2 "--length .* to 960, not '961'" "$client" 127.0.0.1:0 --length 961

unset UCOMM_SECRET UCOMM_SECRET_FILE
fails_with 1 'UCOMM_SECRET.*ucomm-info secret' "$daemon" 127.0.0.1:0
"$info" secret >store.secret
export UCOMM_SECRET_FILE=$scratch/store.secret
fails_with 1 "store.secret is damaged, or is not a store's file" "$daemon" 127.0.0.1:0 --file store.secret

start_server "$daemon" 127.0.0.1:0 --threads 3
fails_with 1 'store.data.*another daemon' "$daemon" "$address"
fails_with 1 'no secret' env -u UCOMM_SECRET_FILE "$client" "$address"
lacks stderr reconnecting
fails_with 1 'another secret' env -u UCOMM_SECRET_FILE UCOMM_SECRET="$("$info" secret)" "$client" "$address"
lacks stderr reconnecting
fails_with 1 'no such user' "$client" "$address" --user nobody

# Each user has a limit of its own.
fails_with 1 '101.*100|100.*101' "${failing[@]}" "$client" "$address" --length 101
succeeds "$client" "$address" --user admin --length 960 --count 5
FAULT=flip FAULT_LENGTH=64 fails_with 1 'guest/2: wrong value' "${failing[@]}" "$faulty_client" "$address" --count 5
kill -INT "$server"
server_exits 0
has "$server_log" '^18 requests; connections: 3 accepted, 1 refused, 2 denied$'

# A client rides out a drain, and the next daemon has the puts that the first acknowledged.
start_server "$daemon" "$address" --threads 3
start_stopped_client
kill -TERM "$server"
await "$server" grep -q '^draining' "$server_log" || fail "no drain: $(<"$server_log")"
kill -CONT "$stopped"
server_exits 0
lacks "$server_log" '^store_server:'
await "$stopped" grep -q reconnecting client.log || fail "the client did not notice the drain: $(<client.log)"
start_server "$daemon" "$address" --threads 3
job_exits 0 "$stopped" client.log
has client.log 'the store is shutting down'
has client.log '^200 values came back intact'

# It also rides out a kill.
start_stopped_client
{ kill -KILL "$server" && wait "$server"; } 2>/dev/null || true
start_server "$daemon" "$address" --drain-ms 20
kill -CONT "$stopped"
job_exits 0 "$stopped" client.log
has client.log reconnecting

# A frozen client delays the drain only until the deadline. It then notices that the next daemon lacks its puts.
start_stopped_client "${failing[@]}"
kill -TERM "$server"
server_exits 0
has "$server_log" '^store_server: .*drain'
start_server "$daemon" "$address" --file empty.data
kill -CONT "$stopped"
job_exits 1 "$stopped" client.log
has client.log 'guest/0: .*no such key'

fails_with 1 'the store is full' "${failing[@]}" "$client" "$address" --count 4097
