#!/usr/bin/env bash
# The benchmark's command line, arithmetic and verdicts. The programs that it runs are mocks, with figures of our choice.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

(($(nproc) >= 2)) || skip "the benchmark needs two CPUs"
bench=("$source_dir/tools/bench/run" --shared-network --build fake)
isolated=(python3 "$source_dir/tools/bench/harness/isolated.py")

fails_with 2 "'dance'.*messages" "${bench[@]}" dance
fails_with 2 '--publish.*row' "${bench[@]}" shm --publish
fails_with 2 'rows.*size' "${bench[@]}" shm/latency --size 9
for name in ' SHM/lat*' sm/latency shared_memory/latency $'\xef\xbb\xbf"shared-memory/latency"\r'; do
    succeeds "${bench[@]}" --list "$name" --rounds "'3'"
    [[ $(<stdout) == 'shared-memory/latency '*'raw UCP' ]] || fail "not the one row: $(<stdout)"
done
for size in 1048576 1MB '"1 MiB"' 1024kb 0.0009765625G; do
    succeeds "${bench[@]}" --list rma/put-shm --size "$size"
    has stdout '^rma/put-shared-memory '
done
fails_with 2 "size.*'1.5'" "${bench[@]}" --size 1.5
fails_with 2 "number.*'0'" "${bench[@]}" --rounds 0
fails_with 2 "'t.x01c.np'" "${bench[@]}" $'t\x01c\np'

mkdir -p fake/tools/bench
printf '%s\n' ucx_prefix=/nowhere ucx_version=9.9.9 toolchain=none peers=none >fake/tools/bench/build.txt

# mock PROGRAM FORMAT VALUE...: each run prints the next value, and the last for ever.
mock() {
    printf '%s\n' "${@:3}" >"fake/$1.values"
    printf '%s\n' '#!/bin/sh' "printf '$2' \$(head -1 \"\$0.values\")" "sed -i '1{\$!d}' \"\$0.values\"" >"fake/$1"
    chmod +x "fake/$1"
}
rate='{"results": [{"size": 8, "messages_per_second": %se6}]}'

# The rounds' ratios are 3, 0.5 and 0.8, though the medians' is 1.5.
mock tools/bench/bench-core_distance %s 30
mock tools/ucomm-perf "$rate" 6 1 3
mock tools/bench/bench-zeromq "$rate" 2 2 3.75
exits 1 "${bench[@]}" tcp/rate-zeromq --rounds 3
has stdout '3.00 \(1.00-6.00\) +2.00 \(2.00-3.75\) +0.80 \(0.50-3.00\) .* MISSED$'
has fake/tools/bench/report/results.md '\| 3.00 / 2.00 \| \*\*0.80 \(0.50-3.00\)\*\* \|$'

# The CPUs move during the first round, which is dropped and made up for.
mock tools/bench/bench-core_distance %s 30 30 300
mock tools/ucomm-perf "$rate" 1 4
mock tools/bench/bench-zeromq "$rate" 2
succeeds "${bench[@]}" tcp/rate-zeromq --rounds 1
has stdout '4.00 +2.00 +2.00 .* met, far cores$'

mock tools/bench/bench-zeromq %s nonsense
exits 1 "${bench[@]}" tcp/rate-zeromq --rounds 1
has stdout 'FAILED: .*JSON'

succeeds "${bench[@]}" gpu/ipc-copy
has stdout 'not run: '
lacks stdout ' (met|ahead)'

# One run that staged a part of its data fails the row, though the others did not.
mock tools/bench/bench-cuda_memcpy '{"results": [{"size": 1048576, "bytes_per_second": %se9}]}' 2
ipc='{"message_path": "%s", "message_path_reason": "", "results": [{"size": 1048576, "iterations": 2,
    "bytes_per_second": 3e9, "bytes_direct": %s, "bytes_staged": %s}]}'
mock tools/ucomm-perf "$ipc" 'cuda_ipc 2097152 0'
succeeds "${bench[@]}" gpu/ipc-copy --size 1m --rounds 3
has stdout '3.00 +2.00 +1.50 +ahead'
for wrong in 'cuda_ipc 2097152 1' 'cuda_ipc 2097151 0' 'staged 2097152 0'; do
    mock tools/ucomm-perf "$ipc" 'cuda_ipc 2097152 0' "$wrong" 'cuda_ipc 2097152 0'
    exits 1 "${bench[@]}" gpu/ipc-copy --size 1m --rounds 3
    has stdout 'FAILED: the path .*not (cuda_)?ipc'
    lacks stdout '3\.00'
    lacks fake/tools/bench/report/results.md '3\.00'
done

unshare --map-root-user --net true 2>/dev/null || skip "the benchmark's own network needs user namespaces"
succeeds "${isolated[@]}" python3 -c 'import socket
print(socket.if_nameindex(), socket.create_connection((s := socket.create_server(("127.0.0.1", 0))).getsockname()))'
has stdout "'lo'.*raddr=\('127.0.0.1'"
succeeds "${isolated[@]}" readlink /proc/self/ns/net
[[ $(<stdout) != "$(readlink /proc/self/ns/net)" ]] || fail "the benchmark has no network of its own"
