#!/usr/bin/env bash
# The command line of ucomm-perf, as people type it and mistype it.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
require_tcp_on_loopback

succeeds "$perf" --help
for word in latency bandwidth wake mixed quiet connect rpc match --{live,lend,drive,pause,duration,frames,depth,listen,size,iterations,memory,device,verify,json,cpus,link,idle-peers} 'KB.*1024' 'only shared-memory,'; do
    has stdout "$word"
done
succeeds "$perf" --version
has stdout "^libucomm $version on UCX $ucx_version"

size_is() {
    succeeds "$perf" ' Latency' --size "${@:2}" --iterations ' 1 ' --memory HOST --link Socket --json
    json_is ".results[0].size == $1"
}
size_is 4096 4096
size_is 4096 4k
size_is 4096 4KiB
size_is 4096 ' 4 kb '
size_is 3145728 '3 MiB'
size_is 3145728 3 mib
size_is 1127 1.1KB
size_is 8 '8 bytes'
size_is 1073742 0.001GB
size_is 524288 0.00048828125g

# A flag and a setting read a size alike, and a list of links.
for size in 3{k,KB,Ki,KiB} 1{m,MB,Mi,MiB} 1.1KB 0.001GB 0.000001TB '7 bytes'; do
    succeeds "$info" config --json --set "unclaimed-limit=$size"
    size_is "$(jq -r '."unclaimed-limit"' stdout | numfmt --from=iec)" "$size"
done
for links in shared-memory Shared_Memory shm SM 'socket, tcp' ',socket,' ^sm '^ shm,tcp' all; do
    UCOMM_LINKS=$links succeeds "$perf" latency --size 8 --iterations 1 --json
    link=$(jq .link stdout)
    succeeds "$perf" latency --size 8 --iterations 1 --json --link "$links"
    json_is ".link == $link"
done

# What a file of variables, a script from Windows or a word processor puts around a value is dropped.
cpu=$(sed -En 's/^Cpus_allowed_list:\s*([0-9]+).*/\1/p' /proc/self/status)
bom=$'\xef\xbb\xbf'
# shellcheck disable=SC1111
for wrapped in '"%s"' "'%s'" "$bom%s" '%s\r' "$bom \"'%s' \"\r\n" "“%s”" "‘%s’"; do
    wrap() {
        # shellcheck disable=SC2059
        printf "$wrapped" "$1"
    }
    succeeds "$perf" "$(wrap latency)" --size "$(wrap '2 KB')" --size 1 "$(wrap k)" --iterations "$(wrap 3)" \
        --memory "$(wrap host,host)" --link "$(wrap tcp,socket)" --cpus "$(wrap "$cpu,$cpu")" --json
    json_is '.link == "tcp" and [.results[] | .size, .iterations] == [2048, 3, 1024, 3]'
done
succeeds "$perf" latency --size 8 --iterations 1 --memory '"host","host"' --link '"sm","tcp"'
has stdout ' over shared-memory '

rejects() {
    fails_with 2 "$1" "$perf" "${@:2}"
}
rejects 'name a test'
rejects "test.*'speed'" speed
rejects "test.*'%s%n'" '%s%n'
rejects 'option.*--fast' latency --fast
rejects 'size.*argument' latency --size
rejects '--size.*number' latency --size ''
rejects '--size.*number' latency --size -1
rejects "unit.*'parsecs'" latency --size '4 parsecs'
rejects "unit.*',096'" latency --size 4,096
rejects '1\.5.*whole' latency --size 1.5
rejects '18446744073709551616.*large' latency --size 18446744073709551616
rejects '16777216T.*large' latency --size 16777216T
rejects "--iterations .* not '0'" latency --iterations 0
rejects "--iterations .* not '-5'" latency --iterations -5
rejects "--iterations .* not '1e6'" latency --iterations 1e6
rejects "host.*cuda.*'tape'" latency --memory tape
rejects "--device .* not 'first'" latency --device first
rejects "--link.*shared-memory.*'pigeon'" latency --link tcp,pigeon
rejects '--link.*permit' latency --link ''
rejects '--link.*permit' latency --link ^sm,rdma,tcp,socket
rejects "not '\"3'" latency --iterations '"3'
rejects "not '\"\"'" latency --iterations '""'

# What would not show, or would garble the line, is escaped.
escapes() {
    fails_with 2 . "$perf" "${@:2}"
    [[ $(head -1 stderr) == *"$1"* && $(wc -l <stderr) == 2 ]] || fail "not $1: $(<stderr)"
    lacks stderr '[[:cntrl:]]'
}
escapes "'1\\n2\\t3\\r4\\x01\\x7f'" latency --iterations $'1\n2\t3\r4\x01\x7f'
escapes "'\\x1b[2J'" $'\e[2J'
escapes "unit '\\u00a0k'" latency --size $'4\xc2\xa0k'
escapes "'ho\\ufeffst'" latency --memory "ho${bom}st"
escapes "unrecognized option '--json\\r'" latency --size 3 k $'--json\r'
escapes "unexpected argument '\\r'" latency 127.0.0.1:0 $'\r'
escapes "xx..." "$(printf 'x%.0s' {1..5000})"

rejects "--cpus .* not '1,2'" latency --cpus 0,1,2
rejects "--idle-peers .* not 'many'" latency --idle-peers many
rejects "argument.*'more'" latency 127.0.0.1:0 more
rejects "--frames .* 1 to 1048576, not '0'" frames --frames 0
rejects "--frames .* not '1048577'" frames --frames 1048577
rejects 'latency.*--frames' latency --frames 2
rejects 'frames.*--depth' frames --depth 2
rejects '--frames.*--depth' match --frames 2 --depth 2
rejects 'match.*small' match --size 1M
rejects 'match.*small' match --memory cuda
rejects "--duration .* not '0'" latency --duration 0
rejects '--iterations.*--duration|--duration.*--iterations' latency --duration 5 --iterations 5
rejects '--size.* 64' latency --size={1..65}
rejects 'match.*small' match --size 1M --size 8
rejects '--size.* 0' mixed --size 0
rejects '--size.* 0' quiet --size 0
rejects "callbacks, wait or poll, not 'fast'" latency --drive fast
rejects 'bandwidth has no --drive' bandwidth --drive wait
rejects 'rpc has no --live' rpc --live
rejects 'put has no --lend' put --lend
rejects '--live or --verify' latency --live --verify
rejects "host.*cuda.*'tape'" latency --memory host,tape
rejects '--memory.*two|two.*--memory' latency 127.0.0.1:0 --memory host,host
rejects '--memory.*two|two.*--memory' allreduce --memory host,host
rejects 'beside --listen' latency 127.0.0.1:0 --listen 127.0.0.1:0

fails_with 1 '--live.*host memory' "$perf" latency --live --memory host,cuda
fails_with 1 '--lend.*not 0' "$perf" latency --lend --size 0
fails_with 1 'CPU 1023' "$perf" latency --cpus 1023
fails_with 1 '65536' "$perf" latency 127.0.0.1:65536
fails_with 1 'port' "$perf" --listen 127.0.0.1
ASAN_OPTIONS=${ASAN_OPTIONS:-}:allocator_may_return_null=1 exits 1 "$perf" latency --size 1000000TB
has stderr 'memory.* 1099511627776000000 '

start_server "$perf" --listen 127.0.0.1:0 --link socket
fails_with 1 'in use' "$perf" --listen "$address"
fails_with 1 'link' "$perf" latency "$address" --link shm
