#!/usr/bin/env bash
# What ucomm-info check advises about RDMA. The library's transports and reasons are mocks: info-memlock.sh has real ones.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

check=("$programs/mock-ucomm-info" check --set links=socket)
export MOCK_TRANSPORTS=tcp/rc_0,sysv/memory

# advises COUNT REGEX: that many pieces of the last check's advice match.
advises() {
    json_is ".advice | map(select(test(\"$2\"))) | length == $1"
}

MOCK_LINK_REASON='RDMA: srd cannot wake the loop, and there is no device besides' succeeds "${check[@]}" --json
advises 1 EFA
advises 0 'ibv_devinfo|ulimit -l'
MOCK_LINK_REASON='shared memory: the peer is reached through a relay; use a unix: address' succeeds "${check[@]}" --json
advises 1 'mount one folder in both'

# The limit may be the peer's.
for reason in MOCK_LINK_REASON='RDMA: no device fits in ulimit -l' MOCK_PATH_REASON='cannot register: see ulimit -l'; do
    succeeds env "$reason" "${check[@]}" --json
    advises 1 'on one side.*LimitMEMLOCK'
    advises 0 'ibv_devinfo'
done

require_memlock_of 65536
succeeds "${bound[@]}" "${check[@]}" --json
json_is '.memlock_kib == null'
advises 0 'LimitMEMLOCK'

export MOCK_TRANSPORTS=tcp/lo,rc_mlx5/mlx5_0:1
MOCK_LINK_REASON='RDMA: no device fits in ulimit -l' succeeds "${bound[@]}" "${check[@]}" --json
json_is '.ok and .memlock_kib == 64'
advises 1 'LimitMEMLOCK'
advises 1 ' 64 KiB here'
succeeds "${bound[@]}" prlimit --memlock=0 "${check[@]}"
has stdout '^- .* 0 KiB here.*ulimit -l unlimited.*limits.conf.*LimitMEMLOCK=.*--ulimit memlock='

start_server "${bound[@]}" "${check[@]}" --listen 127.0.0.1:0
has "$server_log" '^- .* 64 KiB here'
succeeds "$info" check "$address"
server_exits 0

# Root in a user namespace has CAP_IPC_LOCK, and is bound all the same.
unshare --map-root-user true 2>/dev/null || skip "the last case needs user namespaces"
succeeds prlimit --memlock=65536 unshare --map-root-user "${check[@]}" --json
json_is '.memlock_kib == 64'
