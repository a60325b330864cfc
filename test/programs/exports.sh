#!/usr/bin/env bash
# The library exports what the headers declare and nothing else, with versions and a soname.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

"$cc" -E -P "$source_dir/include/ucomm.h" | grep -oE '\bucomm_[a-z0-9_]+\(' | tr -d '(' | sort -u >declared
has declared '^ucomm_send$'

# The absolute symbols are the names of the versions.
nm --dynamic --defined-only --with-symbol-versions "$library" | awk '$2 != "A" { print $3 }' >versioned
! grep -vE '^ucomm_[a-z0-9_]+@@?[A-Z]*UCOMM_[0-9.]+$' versioned || fail "those symbols are foreign or have no version"
sed 's/@.*//' versioned | sort -u | diff declared - || fail "declared (<) and exported (>) symbols differ"

readelf --dynamic "$library" >dynamic
has dynamic 'SONAME.*\[libucomm\.so\.[0-9]+'
has dynamic 'NEEDED.*libucp'
for binary in "$library" "$perf" "$examples"/echo_{server,client}; do
    readelf --dynamic "$binary" >dynamic
    lacks dynamic 'NEEDED.*libcuda'
done
