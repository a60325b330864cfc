#!/usr/bin/env bash
# The columnar-table example on host memory. UCOMM_TEST_ROWS=100000000 runs it at the example's own size.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

fetches_tables "$examples"/table_{server,client} host host

# The server drops a client whose pool cannot hold the array, and serves the next.
start_server "$examples/table_server" 127.0.0.1:0 --rows 100000 --count 2
exits 1 "$examples/table_client" "$address" --pool 64k
has stdout single
lacks stdout array
has stderr '1 of 1 clients failed'
succeeds "$examples/table_client" "$address" --count 1
server_exits 0
has "$server_log" 'dropped a client'

start_server env FAULT=flip "$programs/faulty-table_server" 127.0.0.1:0 --rows 125 --count 3
exits 1 "$examples/table_client" "$address"
has stderr 'wrong data: byte 999 of 1000'
server_exits 0

fails_with 2 "--pool '1 gallon'.*unit" "$examples/table_client" 127.0.0.1:0 --pool '1 gallon'
fails_with 2 "--clients .* not '0'" "$examples/table_client" 127.0.0.1:0 --clients 0
fails_with 2 "--rows .* not '1e8'" "$examples/table_server" 127.0.0.1:0 --rows 1e8
