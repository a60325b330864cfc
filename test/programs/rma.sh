#!/usr/bin/env bash
# The KV-cache example, and ucomm-perf's tests of remote access.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"
require_tcp_on_loopback

moves_kv_cache "$examples"/kv_{decode,prefill} host host
UCX_TLS=tcp moves_kv_cache "$examples"/kv_{decode,prefill} host host

near='def near(a; b): (a / b - 1 | fabs) < 1e-6;'

for way in '--link shm' '--link tcp' --direct; do
    read -ra flags <<<"$way"
    for test in put get; do
        succeeds "$perf" $test "${flags[@]}" --size 70k --iterations 100 --json
        json_is ".test == \"$test\" and .path == \"$([[ $way == --direct ]] && echo direct || echo served)\""
        json_is "$near"'.results[0] | near(.bytes_per_second; 100 * 71680 / .seconds) and near(.access_us; .seconds * 1e4)'
    done
    succeeds "$perf" batch "${flags[@]}" --blocks 300 --size 100 --iterations 3 --verify --json
    json_is ".verified and .blocks == 300 and .results[0].size == 100"
    json_is "$near"'.results[0] | near(.bytes_per_second; 90000 / .seconds) and near(.blocks_per_second; 900 / .seconds)'
    succeeds "$perf" atomic "${flags[@]}" --iterations 50 --json
    json_is "$near"'.results[0] | .size == 8 and near(.access_us; .seconds * 1e6 / 50)'
done

succeeds "$perf" put --size 0 --burst 7 --iterations 1000
has stdout 'host memory, --burst 7, served$'
succeeds "$perf" atomic --size 4 --iterations 5
fails_with 2 '4 or 8' "$perf" atomic --size 16
fails_with 2 'latency.*--direct' "$perf" latency --direct
fails_with 1 served "$perf" put --direct --link tcp --size 8
