#!/usr/bin/env bash
# ucomm-info alone, and its commands config and topology.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

unset CUDA_VISIBLE_DEVICES
machines=$source_dir/test/topology/machines

succeeds "$info"
has stdout "^libucomm +$version$"
has stdout "^UCX +$ucx_version$"
has stdout '^Transports .*tcp/lo'
has stdout '^GPU'
succeeds "$info" --json
json_is ".ucomm_version == \"$version\" and .ucx_version == \"$ucx_version\" and (.gpus | type) == \"array\""
json_is ".features.cuda == ($have_cuda == 1) and .features.hwloc == ($have_hwloc == 1)"
json_is '.transports | index("tcp/lo") and index("sysv/memory")'
succeeds "$info" --json --set tls=tcp --set net-devices=lo
json_is '.transports == ["tcp/lo"]'
succeeds "$info" --json --set net-devices=lo,absent0
json_is '.transports | index("tcp/lo")'
has stderr "warning: .*'absent0'"
fails_with 1 'nonsense' "$info" --set tls=nonsense
succeeds "$info" --version --json
json_is ". == {ucomm_version: \"$version\", ucx_version: \"$ucx_version\"}"

succeeds "$info" secret
has stdout '^[0-9a-f]{64}$'
secret=$(<stdout)
succeeds "$info" secret --json
json_is "(.secret | test(\"^[0-9a-f]{64}$\")) and .secret != \"$secret\""

succeeds "$info" config --json
json_is '.TLS == "all" and ."link-timeout" == "3s" and all(.[]; type == "string") and all(keys[]; test("^UCX_") | not)'
succeeds "$info" config --json --set infiniband=Yes --set nvlink=on
json_is '.TLS | split(",") | index("rc") and index("tcp") and index("cuda_ipc")'
UCX_TLS=sm UCOMM_SPIN=none succeeds "$info" config --set 'ucx-tls = tcp'
has stdout '^TLS +options +tcp$'
has stdout '^spin +environment +none$'
has stdout '^links +default +all$'
succeeds "$info" config --json --set $'posix-dir=a"b\\c\té😀\xff\xe2\x82'
json_is '.POSIX_DIR == "a\"b\\c\té😀\ufffd\ufffd\ufffd"'
succeeds "$info" $'"config"\r' --set $'\xef\xbb\xbf"spin=7us"' --set $'posix-dir=a\tb'
has stdout '^spin +options +7us$'
has stdout '^POSIX_DIR +options +a\\tb$'
succeeds "$info" config --json --set rdmacm=yes
json_is '.rdmacm == "true"'
has stderr 'rdmacm.*no effect'
fails_with 1 'no-such-key' "$info" config --set no-such-key=1
fails_with 1 'soon%n' "$info" config --json --set 'link-timeout=soon%n'
[[ ! -s stdout ]] || fail "a failure printed $(<stdout)"

fails_with 2 "KEY=VALUE, not 'tcp'" "$info" config --set tcp
fails_with 2 "command.*'topo'" "$info" topo
fails_with 2 "argument.*'extra'" "$info" config extra
fails_with 2 '--gpu.*topology' "$info" --gpu 0
fails_with 2 '--listen.*check' "$info" config --listen
fails_with 2 'topology.*--set' "$info" topology --set tcp=1
fails_with 2 "command.*'con.x01fig'" "$info" $'con\x01fig'
fails_with 2 "option.*'--colour.r'" "$info" $'--colour\r'
has stderr "Try .ucomm-info --help"
succeeds "$info" check --help
has stdout '^Usage: ucomm-info'
"$info" config >/dev/full 2>stderr && fail "a full disk went unnoticed"
has stderr 'cannot write'

if ((!have_hwloc)); then
    fails_with 1 hwloc "$info" topology
    skip "the command topology needs a build with hwloc (see UCOMM_HWLOC)"
fi

succeeds "$info" topology --json
json_is '(.gpus | type) == "array" and (.adapters | type) == "array"'
succeeds "$info" topology --xml "$machines/two-sockets.xml"
has stdout '^GPU +PCI address +NUMA +CPUs +mlx5_0:1 +mlx5_1:1 +eth0 +eth1 +net_devices$'
has stdout '^1 +0000:80:01.0 +1 +1,4 +node +machine +machine +package +mlx5_0:1,eth1$'
succeeds "$info" topology --json --xml "$machines/two-sockets.xml"
json_is '[.gpus[].numa_node] == [0, 1, 3] and .gpus[0].name == "Model & \"Make\"" and (.adapters | length) == 4'
for gpu in 0 0000:05:00.0 "'0'"; do
    succeeds "$info" topology --xml "$machines/nested-switches.xml" --gpu "$gpu" --json
    json_is '.net_devices == "mlx5_2:1,eth0" and .cpus == "0-1" and .index == 0 and .adapters[2].distance == "bridge"'
done
succeeds "$info" topology --xml "$machines/ports.xml" --gpu 0
has stdout '^net_devices +mlx4_1:2$'
has stdout 'mlx4_0:1 +switch \(down\)$'
CUDA_VISIBLE_DEVICES=GPU-bbbb succeeds "$info" topology --xml "$machines/two-sockets.xml" --json
json_is '[.gpus[].pci_address] == ["0000:c0:01.0"]'
CUDA_VISIBLE_DEVICES=2 succeeds "$info" topology --xml "$machines/two-sockets.xml" --gpu 80:01.0 --json
json_is '.index == null'
succeeds "$info" topology --xml "$machines/no-adapter.xml"
has stdout '^0 .* none$'
succeeds "$info" topology --xml "$machines/no-gpu.xml"
has stdout '^GPUs +none$'
has stdout '^Adapters +mlx5_0:1, eth0$'
CUDA_VISIBLE_DEVICES=$'none\r' succeeds "$info" topology --xml "$machines/two-sockets.xml"
has stdout '^GPUs +none, with CUDA_VISIBLE_DEVICES=none\\r$'

fails_with 1 'GPU 0.* 0' "$info" topology --xml "$machines/no-gpu.xml" --gpu 0
fails_with 1 '"first".*GPU' "$info" topology --xml "$machines/ties.xml" --gpu first
fails_with 1 'missing.xml.*No such file' "$info" topology --xml missing.xml
head -c 600 "$machines/ties.xml" >cut.xml
fails_with 1 'cut.xml' "$info" topology --xml cut.xml
[[ $(wc -l <stderr) == 1 ]] || fail "more than the tool's own line: $(<stderr)"
