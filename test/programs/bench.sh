#!/usr/bin/env bash
# The benchmark's command line, arithmetic and verdicts. The programs that it runs are mocks, with figures of our choice.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

(($(nproc) >= 2)) || skip "the benchmark needs two CPUs"
bench=("$source_dir/tools/bench/run" --shared-network --build fake)
isolated=(python3 "$source_dir/tools/bench/harness/isolated.py")

fails_with 2 "'dance'.*messages" "${bench[@]}" dance
fails_with 2 '--publish.*row' "${bench[@]}" shm --publish
fails_with 2 'rows.*size' "${bench[@]}" shm/rate --size 9
for name in ' SHM/swe*' sm/sweep shared_memory/sweep $'\xef\xbb\xbf"shared-memory/sweep"\r'; do
    succeeds "${bench[@]}" --list "$name" --rounds "'3'"
    [[ $(<stdout) == 'shared-memory/sweep '*"raw UCP's best" ]] || fail "not the one row: $(<stdout)"
done
for size in 1048576 1MB '"1 MiB"' 1024kb 0.0009765625G; do
    succeeds "${bench[@]}" --list rma/put-shm --size "$size"
    has stdout '^rma/put-shared-memory '
done
fails_with 2 "size.*'1.5'" "${bench[@]}" --size 1.5
fails_with 2 "number.*'0'" "${bench[@]}" --rounds 0
fails_with 2 "'t.x01c.np'" "${bench[@]}" $'t\x01c\np'

fails_with 2 "'rdma'.*with --host" "${bench[@]}" rdma
fails_with 2 "'tcp'.*rdma.*without --host" "${bench[@]}" --host there tcp
fails_with 2 '--launcher needs --host' "${bench[@]}" --launcher ./launch
fails_with 2 '--publish.*no --host' "${bench[@]}" --host there --publish
for name in '' -v 'one two' 'one;two' one,two there:22; do
    fails_with 2 "host name.*'$name'" "${bench[@]}" --list --host="$name"
done
fails_with 2 'no closing quotation' "${bench[@]}" --list --host there --launcher "launch 'it"
fails_with 2 'takes a command' "${bench[@]}" --list --host there --launcher ' '
succeeds "${bench[@]}" --list --host $'"me@there"\r'
has stdout '^rdma/put '
lacks stdout '^tcp/'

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

# Two hosts are two network namespaces, joined by a veth pair.
PATH=$PATH:/usr/sbin
start_job here.log unshare --map-root-user --net sh -c 'echo ready; exec sleep 600'
await $! grep -q ready here.log || fail "no namespace: $(<here.log)"
here=(nsenter --target $! --user --net --preserve-credentials)
start_job there.log "${here[@]}" unshare --net sh -c 'echo ready; exec sleep 600'
there=$!
await $there grep -q ready there.log || fail "no namespace: $(<there.log)"
"${here[@]}" ip link add here type veth peer name there netns $there || skip "two hosts need a veth pair"
"${here[@]}" sh -c 'ip address add 192.0.2.1/24 dev here && ip link set here up'
"${here[@]}" nsenter --target $there --net sh -c 'ip address add 192.0.2.2/24 dev there && ip link set there up'

# Like ssh, the mock passes its command through a shell, drops the environment, and is not the parent of what it runs.
mock_program bin/ssh "while [ \$# -gt 2 ]; do shift; done
[ \"\$1\" != nowhere ] || { echo 'no route to nowhere' >&2; exit 255; }
exec 3<&0
env -i PATH=\"\$PATH\" setsid nsenter --target $there --net sh -c \"cd / && \$2\" <&3 &
wait \$!"
build="$scratch/it's a \$build; (really)"
mkdir -p "$build/tools/bench" ucx/bin
printf '%s\n' "ucx_prefix=$scratch/ucx" ucx_version=9.9.9 toolchain=none peers=none >"$build/tools/bench/build.txt"
two_hosts=("${here[@]}" env PATH="$scratch/bin:$PATH" "$source_dir/tools/bench/run" --build "$build" --rounds 1)
across=("${two_hosts[@]}" --host me@192.0.2.2)

fails_with 1 'cannot start .*ucomm-perf on nowhere.* 255' "${two_hosts[@]}" --host nowhere
has stderr 'no route to nowhere'
fails_with 1 'no-such-launcher.*No such file' "${across[@]}" --launcher ./no-such-launcher
fails_with 1 'ucomm-perf.*No such file' "${across[@]}"

# The real ucomm-perf connects, but not by RDMA.
ln -s "$perf" "$build/tools/ucomm-perf"
UCX_TLS=sm exits 1 "${across[@]}" rdma/latency rdma/get
[[ $(grep -c 'FAILED: the link is socket, not RDMA' stdout) == 2 ]] || fail "not two failures: $(cat stdout stderr)"
has stderr 'not RDMA: .*RDMA: .*UCX_TLS'
fails_with 1 '192.0.2.1:[0-9]+' "${two_hosts[@]}" --host 192.0.2.1 # The server is not at that address.
has stderr '^On 192.0.2.1: listening on'

# One mock is both programs, on both sides. A server notes its id, and a client fails unless the two agree on UCX_*.
rm "$build/tools/ucomm-perf"
cat >ucx/bin/ucx_perftest <<'END'
#!/usr/bin/env python3
import json, os, re, socket, sys, time
line, fault = " ".join(sys.argv[1:]), os.environ.get("UCX_MOCK_FAULT")
port = int(re.search(r"(?:-p ?|:)([0-9]+)", line)[1])
batch = open(sys.argv[sys.argv.index("-b") + 1]).read() if "-b" in sys.argv else ""
setup = json.dumps([batch, sorted(item for item in os.environ.items() if item[0].startswith("UCX_"))]).encode()
if "192.0.2.2" not in line:
    print(os.getpid(), file=open(os.path.realpath(__file__) + ".servers", "a"), flush=True)
    socket.create_server(("", port)).accept()[0].sendall(setup)
    time.sleep(600 if fault in ("crash", "hang") else 0)
    sys.exit()
assert socket.create_connection(("192.0.2.2", port)).makefile("rb").read() == setup and fault != "crash"
time.sleep(600 if fault == "hang" else 0)
for size, *flags in map(str.split, batch.splitlines()):
    assert os.environ["UCX_TLS"] == "ib"
    print(f"{size},0,0,0,{4 if '-z' in flags or 'ucp_am_lat' in flags else 8},0,0,0,0")
if not batch:
    results = [{"size": size, "latency_us": 5, "messages_per_second": 5e5, "bytes_per_second": 5e5 * size}
               for size in map(int, re.findall(r"--size=([0-9]+)", line))]
    link = "tcp" if fault == "tcp" and "socket" not in line else "rdma"
    print(json.dumps({"link": link, "link_reason": "", "transports": "rc_mock/0", "results": results}))
END
chmod +x ucx/bin/ucx_perftest
ln -s "$scratch/ucx/bin/ucx_perftest" "$build/tools/ucomm-perf"
servers=ucx/bin/ucx_perftest.servers

# The best baseline counts, which takes 4 us to our 5 in a ping-pong, and to our 2 in a stream.
UCX_MOCK_TEXT=$'it\'s "$text"\n' succeeds "${across[@]}" rdma/latency rdma/put --size 8 --size 1m
has stdout '^ +5.00 +4.00 +1.25 +behind$'
has stdout '^ +524 +262 +2.00 +ahead$'
has "$build/tools/bench/report/results.md" 'ran on me@192.0.2.2, over rc_mock/0'

# A launcher that runs its arguments as they are, as srun does.
mock_program 'bin/other launcher' "shift 2; exec nsenter --target $there --net \"\$@\""
UCX_MOCK_FAULT=tcp exits 1 "${across[@]}" rdma/get --size 1m --launcher "'other launcher' -w"
has stdout 'FAILED: the link is tcp, not RDMA'

# The server ends when its client fails, and when the benchmark is killed.
UCX_MOCK_FAULT=crash fails_with 1 AssertionError "${across[@]}"
has_ended "$(tail -1 $servers)" || fail "a server outlived its client"
rm $servers
UCX_MOCK_FAULT=hang start_job bench.log "${across[@]}"
await $! test -s $servers || fail "no server started: $(<bench.log)"
kill -KILL $!
await $$ has_ended "$(<$servers)" || fail "a server outlived the benchmark"

# Over a broken network the end of the input never arrives, and the time limit ends the server.
order='{"command": ["sh", "-c", "echo $$ >server; exec sleep 600", ""], "variables": {}, "input": "", "cpu": 0, "seconds": 2}'
mkfifo silence
exits 142 "${here[@]}" python3 "$source_dir/tools/bench/harness/supervisor.py" "$order" <>silence
has server '^[0-9]+$'
await $$ has_ended "$(<server)" || fail "a server outlived its time limit"
