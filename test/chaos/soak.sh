#!/usr/bin/env bash
# The long chaos run. Its partitions and its container need root; without that it exits with 77 and says why.
# From 20 s on, it also leaves some rings idle until they are trimmed.
set -euo pipefail
seconds=${3:-200}
if [ $# -lt 1 ] || [ $# -gt 3 ] || ! [[ $seconds =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: $0 BUILD_DIR [SEED [SECONDS]]" >&2
    exit 2
fi
cmake --build "$1" --target chaos

seed=${2:-$RANDOM$RANDOM} kills=$((seconds * 10)) stops=$((seconds * 2)) partitions=$((seconds * 3 / 10))
echo "$kills kills, $stops stops and $partitions partitions, in about $seconds s"
exec "$1/test/chaos/chaos" "$seed" "$seconds" $kills $stops $partitions
