#!/usr/bin/env bash
# ucomm-info check explains a host name that gives only loopback.
# The test has a name, a resolver and a network of its own.
namespaces=(unshare --uts --mount --propagation private --net)
if [[ $# -eq 1 ]] && "${namespaces[@]}" true 2>/dev/null; then
    exec "${namespaces[@]}" "$0" "$1" isolated
fi
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
require_tcp_on_loopback

[[ ${2:-} == isolated ]] || skip "making namespaces needs root"
PATH=$PATH:/usr/sbin
export UCX_TLS=sm,tcp # On a host with RDMA there could be advice on locked memory too.
ip link set lo up
ip address add 192.0.2.7/32 dev lo

printf '%s\n' '127.0.0.1 localhost' '127.0.1.1 node-a' '192.0.2.7 node-b' '127.0.1.1 both' '192.0.2.7 both' >hosts
echo 'multi on' >host.conf
echo 'hosts: files dns' >nsswitch.conf
echo 'nameserver 127.0.0.1' >resolv.conf
for file in hosts host.conf nsswitch.conf resolv.conf; do
    mount --bind "$file" "/etc/$file" || skip "there is no /etc/$file to replace"
done
# The host's cache of names would answer in their place.
[[ ! -d /var/run/nscd ]] || mount -t tmpfs none /var/run/nscd

# check_as HOST_NAME [FLAG...]
check_as() {
    hostname "$1"
    succeeds "$info" check --set links=shm,tcp "${@:2}"
}

check_as node-a
has stdout "^- This host.*node-a.*loopback address 127.0.1.1.*:PORT"
check_as node-a --json
json_is '.ok and (.advice | length) == 1 and (.advice[0] | test("node-a.*127.0.1.1"))'
for name in node-b both localhost unknown; do
    check_as "$name" --json
    json_is '.advice == []'
done

start_server "$info" check --listen '"node-a:0"'
has "$server_log" '^- .*node-a.*loopback address 127.0.1.1.*other host.*:PORT'
port=${address##*:}
succeeds "$info" check "node-a:$port"
lacks stdout 'loopback address'
server_exits 0

fails_with 1 refused "$info" check "node-a:$port"
has stdout '^- .*node-a.*loopback address 127.0.1.1.*numeric'
has stdout '^- Start .ucomm-info check --listen'

# listener_advises ADDRESS JQ_EXPRESSION
listener_advises() {
    start_job listener.log "$info" check --listen "$1" --json
    await $! grep -q '}$' listener.log || fail "it did not start: $(<listener.log)"
    kill $!
    wait $! || true
    grep '^{' listener.log >stdout
    json_is ".advice | $2"
}
listener_advises node-a:0 'length == 1 and (.[0] | test("node-a.*127.0.1.1"))'
for host in node-b localhost LOCALHOST 127.0.1.1 ''; do
    listener_advises "$host:0" 'length == 0'
    fails_with 1 refused "$info" check "$host:$port"
    lacks stdout 'loopback address'
done

# A name server that never answers.
start_job mute.log python3 -uc 'import signal, socket
mute = socket.socket(type=socket.SOCK_DGRAM); mute.bind(("127.0.0.1", 53)); print("up"); signal.pause()'
await $! grep -q up mute.log || fail "the name server did not start: $(<mute.log)"
RES_OPTIONS='timeout:30 attempts:5' command_limit=25 check_as unknown
has stdout "^- .*unknown.*resolve.* 1 s"
