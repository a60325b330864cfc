#!/usr/bin/env bash
# ucomm-info check between containers and through a firewall, in a network namespace that has only loopback.
if [[ $# -eq 1 ]] && unshare --net --ipc true 2>/dev/null; then
    exec unshare --net "$0" "$1" isolated
fi
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

[[ ${2:-} == isolated ]] || skip "making namespaces needs root"
PATH=$PATH:/usr/sbin
ip link set lo up

start_server "$info" check --listen --set link-timeout=200ms
port=${address##*:}
has "$server_log" "ucomm-info check '127.0.0.1:$port'"
nft -f - <<END
table inet wall {
    chain input {
        type filter hook input priority 0; policy drop;
        tcp dport $port accept
        tcp sport $port accept
    }
}
END
succeeds unshare --ipc "$info" check "127.0.0.1:$port" --json --set link-timeout=200ms
json_is '.link == "shm" and .links[0].transports == "memfd/memory"'
json_is '.links | any(.link == "tcp" and (.works | not) and (.reason | test("firewall")))'
server_exits 0
