#!/usr/bin/env bash
# The README's echo pair compiles and runs. Each of its C blocks starts with a comment that names its file.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

awk '/^```/ { file = ""; first = /^```c$/; next }
     first { first = 0; if (!/^\/\* [a-z_]+\.c \*\/$/) exit 1; file = $2 }
     file { print > file }' "$source_dir/README.md" || fail "a C block does not start with /* NAME.c */"

for program in server client; do
    succeeds "$cc" "${sanitizers[@]}" -Wall -Wextra -Wno-unused-parameter -Werror -I"$source_dir/include" \
        "$program.c" -o "$program" "$library" -Wl,-rpath,"${library%/*}"
done

start_server ./server 127.0.0.1:0
for _ in 1 2; do
    succeeds ./client "$address"
    has stdout '^hello$'
done
fails_with 1 'in use' ./server "$address"
fails_with 1 '65536' ./client 127.0.0.1:65536
