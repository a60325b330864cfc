#!/usr/bin/env bash
# info-memlock.sh BUILD_DIR
# ucomm-info check on a real RDMA device, under a limit on locked memory. Under scripts/soft-roce, share the sources.
set -- "$(realpath "${1:?usage: $0 BUILD_DIR}")/test/programs"
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

succeeds "$info"
grep -Eq '^Transports.*[ ,]rc_' stdout || skip "there is no RDMA device"
require_memlock_of 8388608
check=("$info" check --set links=rdma --set link-timeout=20s --set connect-timeout=60s)

# It warns although the link works. The listener warns too, since its host has a limit of its own.
start_server "${bound[@]}" "${check[@]}" --listen 127.0.0.1:0
succeeds "${bound[@]}" "${check[@]}" "$address" --json
json_is '.ok and .link == "rdma" and .memlock_kib == 8192'
json_is '.advice | map(select(test("LimitMEMLOCK"))) | length == 1 and (.[0] | test(" 8192 KiB here"))'
server_exits 0
has "$server_log" '^- .* 8192 KiB here.*ulimit -l unlimited.*limits.conf.*LimitMEMLOCK=.*--ulimit memlock='

# limit_is KIB COMMAND...: what a check finds when the command starts it. The socket link is the quickest to try.
limit_is() {
    succeeds "${@:2}" "$info" check --set links=socket --json
    json_is ".memlock_kib == $1 and (.advice | any(test(\"LimitMEMLOCK\"))) == ($1 != null)"
}

limit_is 64 prlimit --memlock=65536 "${without_ipc_lock[@]}"
if prlimit --memlock=unlimited true 2>/dev/null; then
    limit_is null prlimit --memlock=unlimited "${without_ipc_lock[@]}"
fi

# CAP_IPC_LOCK, which is bit 14, lifts the limit. It counts only in the first user namespace.
if grep -Eq '^ +0 +0 +4294967295$' /proc/self/uid_map && ((0x$(sed -n 's/^CapEff:\s*//p' /proc/self/status) >> 14 & 1)); then
    limit_is null prlimit --memlock=8388608
fi
