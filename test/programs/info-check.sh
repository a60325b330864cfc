#!/usr/bin/env bash
# ucomm-info check: to itself, to a listener, and to what is none.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
require_tcp_on_loopback

link() {
    echo "(.links[] | select(.link == \"$1\"))"
}

succeeds "$info" check --json
json_is '.ok and .link == "shm" and (.peer | startswith("127.0.0.1:"))'
json_is '.advice | all(test("^This host\u0027s name|^The limit on locked memory"))' # which other scripts test
for name in shm tcp socket; do
    json_is "$(link $name) | .works and .host.path == \"copied\" and .host.latency_us > 0 and .host.bytes_per_second > 0"
done
json_is "$(link tcp).transports == \"tcp/lo\""

UCX_TLS=tcp succeeds "$info" check
has stdout 'gets the tcp link'
has stdout '^shared-memory +unavailable: .*UCX_TLS'
has stdout '^tcp +host +copied +[0-9.]+ us +[0-9.]+ GB/s +tcp/lo$'
has stdout '^- Add .sm. to UCX_TLS'

fails_with 1 'no link' "$info" check --set tls=tcp --set links=shm --set rdmacm=yes
[[ $(grep -c 'warning: the setting rdmacm has no effect' stderr) == 1 ]] || fail "not one warning: $(<stderr)"
has stdout '^- Add .sm. to UCX_TLS'

start_server "$info" check --listen 127.0.0.1:0 --set links=socket
has "$server_log" "ucomm-info check '$address'"
fails_with 1 'in use' "$info" check --listen="$address"
succeeds "$info" check "$address" --json
json_is ".link == \"socket\" and ($(link tcp) | (.works | not) and (.reason | test(\"peer.*offer\")))"
json_is '.advice | any(test("other side.*offer"))'
server_exits 0

UCX_TLS=tcp fails_with 1 'refused' "$info" check "$address" --json
json_is '(.ok | not) and .link == null and (.advice | length) == 1 and (.advice[0] | test("check --listen"))'
fails_with 1 '65536' "$info" check 127.0.0.1:65536
fails_with 2 "argument.*'127.0.0.1:2'" "$info" check 127.0.0.1:1 127.0.0.1:2

start_server "$info" check --listen unix:check.sock
succeeds "$info" check "$address" --json
json_is ".ok and .link == \"shm\" and $(link socket).works and ($(link tcp).reason | test(\"Unix socket\"))"
json_is '.advice | all(test("^The limit on locked memory"))'
server_exits 0
exits 1 "$info" check "$address" --json
json_is '(.advice | length) == 1 and (.advice[0] | test("share the socket"))'

start_server "$info" check --listen 127.0.0.1:0
exits 1 "$examples/echo_client" "$address" --size 0
server_exits 1
has "$server_log" 'the client is not'

start_server "$programs/faulty-ucomm-info" check --listen 127.0.0.1:0 --set links=shm
exits 1 "$info" check "$address" --json
json_is "(.ok | not) and ($(link shm).host | .outcome == \"failed\" and (.reason | test(\"wrong data\")))"
server_exits 0

((have_cuda)) || exit 0
succeeds "$programs/double-ucomm-info" --json
json_is ".cuda.staged and ($have_hwloc == 0 or .gpus[1].name == \"Test double 1\")"
succeeds "$programs/double-ucomm-info" check --json --set strict-buffers=yes
json_is "$(link shm).device | .outcome == \"passed\" and .path == \"staged\" and (.reason | test(\"strict-buffers\"))"
json_is "($(link socket).device.path == \"staged\") and (.advice | any(test(\"strict-buffers\")))"

# CUDA IPC needs nothing of UCX's but shared memory.
succeeds "$programs/double-ucomm-info" --json
json_is .cuda.cuda_ipc
start_server "$programs/double-ucomm-info" check --listen 127.0.0.1:0 --set links=shm
succeeds "$programs/double-ucomm-info" check "$address" --json
json_is "$(link shm).device.path == \"cuda_ipc\""
server_exits 0

# Either side can turn it off, and the advice says which to look at.
start_server "$programs/double-ucomm-info" check --listen 127.0.0.1:0 --set links=shm
succeeds "$programs/double-ucomm-info" check "$address" --json --set nvlink=false
json_is "($(link shm).device.path == \"staged\") and (.advice | any(test(\"add .nvlink.\")))"
server_exits 0
start_server "$programs/double-ucomm-info" check --listen 127.0.0.1:0 --set links=shm --set nvlink=false
succeeds "$programs/double-ucomm-info" check "$address" --json
json_is "($(link shm).device.path == \"staged\") and (.advice | any(test(\"the other side too\")))"
server_exits 0
