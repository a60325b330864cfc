#!/usr/bin/env bash
# What ucomm-perf measures and reports.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
require_tcp_on_loopback

near='def near(a; b): (a / b - 1 | fabs) < 1e-6;'

succeeds "$perf" latency --size 8 --iterations 100 --json
json_is '.test == "latency" and .memory == "host" and .verified == false and (.results | length) == 1'
json_is '.link == "shm" and (.transports | test("sysv|posix"))'
json_is "$near"'.results[0] | .size == 8 and .iterations == 100 and near(.latency_us; .seconds * 1e6 / 200)'
[[ ! -s stderr ]] || fail "progress was shown without a terminal: $(<stderr)"

succeeds "$perf" bandwidth --size 100k --iterations 200 --verify --json
has stdout '"verified": true'
json_is '.message_path == "copied" and (.results[0] | .bytes_direct == 0 and .bytes_staged == 0)'
json_is "$near"'.results[0] | near(.messages_per_second; 200 / .seconds) and
    near(.bytes_per_second; 200 * 102400 / .seconds)'

# With no size it sweeps, and with no count it picks one.
succeeds "$perf" bandwidth --iterations 2 --json
json_is '[.results[].size] | length > 5 and . == unique and first == 8 and last == 16777216'
succeeds "$perf" bandwidth --size 0 --json
json_is '.results[0] | .iterations >= 1 and .bytes_per_second == 0 and .messages_per_second > 0'

# script(1) gives it a terminal.
# shellcheck disable=SC2016
PERF=$perf succeeds script --quiet --return --command '"$PERF" latency --iterations 1' /dev/null </dev/null
has stdout 'measuring size 2 of'
has stdout 'latency to 127.0.0.1:[0-9]+ over shared-memory \((sysv|posix)/.*\), host memory'
has stdout ' 4 KiB +1 +[0-9]+\.[0-9]{3}'

for link in shm tcp socket; do
    succeeds "$perf" latency --link "$link" --size 70k --iterations 10 --verify --json
    json_is ".link == \"$link\" and .verified and (.transports | test(\"${link/shm/sysv|posix}\"))"
done

# The client tells the listener what to run. The same command line on both sides works too.
start_server "$perf" --listen 127.0.0.1:0
succeeds "$perf" bandwidth "$address" --size 5k --iterations 300 --verify --idle-peers 3 --json
json_is ".peer == \"$address\" and .verified and .idle_peers == 3 and .results[0].iterations == 300"
server_exits 0

start_server "$perf" latency --size 8 --link socket --listen 127.0.0.1:0
succeeds "$perf" latency --size 8 --iterations 5 "$address"
has stdout 'over socket'
has stdout '^faster links: .'
server_exits 0
has "$server_log" 'ignores --size'

# Sizes that divide, that do not, and that leave most frames empty.
for shape in '4096000 1000' '100003 7' '5 300' '0 1'; do
    read -r size frames <<<"$shape"
    succeeds "$perf" frames --size "$size" --frames "$frames" --iterations 3 --verify --json
    json_is ".test == \"frames\" and .frames == $frames and .verified and .results[0].size == $size"
    json_is "$near .results[0] | near(.message_us; .seconds * 1e6 / 3) and near(.frames_per_second; 3 * $frames / .seconds)"
done
succeeds "$perf" scatter --size 100003 --frame 70 --iterations 100 --verify --json
json_is '.test == "scatter" and .frames == 70 and .verified'
# Each line has a frame's distance from the one before it in the list, and its length.
FAULT=print succeeds "$programs/faulty-ucomm-perf" scatter --size 4000k --iterations 1
awk '$1 < 0 { back++ } $1 >= -$2 && $1 <= $2 { touching++ } $1 == last { strided++ } { last = $1 }
    END { exit !(NR >= 999 && back > NR / 3 && !touching && strided < NR / 100) }' stderr ||
    fail "the frames are not scattered: $(head stderr)"

succeeds "$perf" frames --size 1k --iterations 1
has stdout 'host memory, --frames 1000$'

for size in 0 8 70k; do
    succeeds "$perf" rpc --size $size --iterations 20 --verify --json
    json_is "$near"'.results[0] | near(.round_trip_us; .seconds * 1e6 / 20) and near(.latency_us; .round_trip_us / 2)'
done
succeeds "$perf" rpc --size 8 --iterations 1
has stdout 'half round trip \(us\) +round trip \(us\)$'

# 40,000 messages are more than an endpoint queues by default.
for depth in 1 40000; do
    succeeds "$perf" match --depth $depth --iterations $((depth > 1 ? 2 : 1000)) --verify --json
    json_is ".depth == $depth and (.results | length) == 1 and .results[0].size == 8"
    json_is "$near"'.results[0] | .posted_ns > 0 and .queued_ns > 0 and
        near(.posted_ns + .queued_ns; .seconds * 1e9 / .iterations)'
done

succeeds "$perf" latency --size 1 --size 3 KiB --size 0 --duration 1 --json
json_is '[.results[].size] == [1, 3072, 0] and all(.results[]; .iterations >= 4)'

# The pauses are taken off. A worker that spins through them does not count as having slept.
UCOMM_SPIN=none succeeds "$perf" wake --pause 20000 --iterations 3 --verify --json
json_is "$near"'.results[0] | .latency_us > 0 and near(.latency_us + 20000; .seconds * 1e6 / 6) and .sleeps_per_message > 0'
UCOMM_SPIN=forever succeeds "$perf" wake --iterations 20 --json
json_is '.pause == 100 and .results[0].sleeps_per_message < 0.5'

for link in shm tcp; do
    succeeds "$perf" mixed --link $link --size 300k --iterations 20 --verify --json
    json_is '.results[0] | 0 < .median_us and .median_us <= .p99_us and .p99_us <= .longest_us and
        .longest_us < .seconds * 1e6 and .bytes_per_second * .seconds > 1.99 * .size'
    succeeds "$perf" connect --link $link --iterations 2 --verify --json
    json_is "$near .link == \"$link\" and (.results[0] | .connect_us > 0 and near(.connect_us; .seconds * 1e6 / 2))"
done

# The windows of a live stream: 64 buffers, a few, and the least.
for test in latency bandwidth; do
    succeeds "$perf" $test --live --size 0 --size 1 --size 5k --size 1200k --size 3m --iterations 70 --json
    json_is '.live and (.verified | not) and [.results[].iterations] == [70, 70, 70, 70, 70]'
done

for drive in wait poll; do
    for link in shm socket; do
        succeeds "$perf" latency --drive $drive --link $link --size 8 --size 300k --iterations 20 --verify --json
        json_is "$near .drive == \"$drive\" and all(.results[]; .seconds > 0 and near(.latency_us; .seconds * 1e6 / 40))"
    done
done
succeeds "$perf" latency --drive ' Wait' --live --size 8 --iterations 1
has stdout 'host memory, --drive wait, live$'

# Lent messages stay in place on shared memory, and are copied on another link. A stream outlasts its pool.
for mode in 'latency --verify' 'latency --live --drive '{wait,poll} 'bandwidth --'{verify,live}; do
    read -ra words <<<"$mode"
    succeeds "$perf" "${words[@]}" --lend --size 1 --size 70k --size 1200k --iterations 70 --json
    json_is '.lent and all(.results[]; .bytes_direct >= 70 * .size)'
done
succeeds "$perf" bandwidth --lend --live --link socket --size 8 --size 1200k --iterations 70 --json
json_is '.lent and all(.results[]; .bytes_direct == 0)'

# The busy peer plays on through the pauses.
for link in shm socket; do
    succeeds "$perf" quiet --link $link --pause 2000 --iterations 5 --idle-peers 1 --verify --json
    json_is '.results[0] | 0 < .median_us and .median_us <= .p99_us and .p99_us <= .longest_us and .seconds > 0.01 and
        .busy_round_trip_us * 5 < .seconds * 1e6'
done

# At a Unix address, the second listener takes a free name beside the first.
mkdir sockets
start_server "$perf" --listen unix:sockets/perf
succeeds "$perf" connect "$address" --iterations 2 --verify --json
json_is '.results[0].connect_us > 0'
server_exits 0
rmdir sockets
