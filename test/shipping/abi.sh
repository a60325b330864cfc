#!/usr/bin/env bash
# The ABI keeps to its baseline, and the library has each symbol of that.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/../programs/common.bash"

succeeds "$source_dir/scripts/abi" check
awk -F "'" '/<elf-symbol / { print $2 "@" $4 }' "$source_dir/test/abi/functions.xml" | sort >promised
has promised '^ucomm_version@UCOMM_'
nm --dynamic --defined-only --format=just-symbols "$library" | sed 's/@@/@/' | sort | comm -23 promised - >missing
lacks missing .
