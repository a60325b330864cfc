#!/usr/bin/env bash
# Each tool's manual page is sound roff, and shows every word of its --help, in order.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

command -v groff >/dev/null || skip "there is no groff (Debian's groff-base)"

words() {
    tr -d : | tr -s ' \n' '\n' | grep -vxE 'Usage|SYNOPSIS|DESCRIPTION|'
}

for tool in "$perf" "$info"; do
    succeeds groff -man -ww -Tascii -P-cbou -rLL=200n "$tool.1"
    lacks stderr .
    has stdout "^ +${tool##*/} - [a-z]"
    diff <("$tool" --help | words) <(sed -n '/^SEE ALSO/q; /^SYNOPSIS/,$p' stdout | words) ||
        fail "--help (<) and $tool.1 (>) differ"
done
