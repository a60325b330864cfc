#!/usr/bin/env bash
# The code and docs/wire.md have the same types of frame, and each has a record.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/../.."

# Only RDMA carries these, so the peer of the records cannot provoke them.
unrecorded=$(printf '%s\n' '67 CTS_RDMA' '91 OFFER' '92 READ' '93 RELEASE' '115 OFFER' '116 READ' '117 SEAL')

in_code=$(sed -En '/_OUT_OF_BAND/d; s/^ +(WIRE_STEP|WIRE|GROUP)_([A-Z_]+) = ([0-9]+),?$/\3 \2/p' \
    lib/net/wire_frame.h lib/group/protocol.h | sort -n)
in_docs=$(sed -En 's/^\| ([0-9]+) \| .([A-Z_]+). \| .*\|.*\|$/\1 \2/p' docs/wire.md | sort -nu)
diff <(echo "$in_code") <(echo "$in_docs")

while read -r number name; do
    grep -Eq "^\w+: +$(printf %02x "$number") 00 [0-9a-f]{4} " test/formats/records.txt || echo "$number $name"
done <<<"$in_code" | diff <(echo "$unrecorded") -
