#!/usr/bin/env bash
# The long chaos run. Its partitions need root; without that it exits with 77 and says why.
set -euo pipefail
if [ $# -lt 1 ] || [ $# -gt 2 ]; then
    echo "usage: $0 BUILD_DIR [SEED]" >&2
    exit 2
fi
cmake --build "$1" --target chaos

seed=${2:-$RANDOM$RANDOM} seconds=200 kills=2000 stops=400 partitions=60
echo "$kills kills, $stops stops and $partitions partitions, in about $seconds s"
exec "$1/test/chaos/chaos" "$seed" $seconds $kills $stops $partitions
