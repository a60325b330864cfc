#!/usr/bin/env bash
# with_roudi.sh CONFIGURATION PROGRAM [ARGUMENT...]
# Runs an iceoryx program beside a RouDi daemon of its own. It must be the first process of new mount and PID
# namespaces: RouDi has fixed names in /tmp and /dev/shm, which the mounts keep from the host, and it ends when this does.
set -euo pipefail
(($$ == 1)) || { echo "with_roudi.sh: this needs namespaces of its own" >&2 && exit 2; }

cd "$(dirname "$2")" # The program may be under /tmp.
mount -t tmpfs tmpfs /tmp
mount -t tmpfs tmpfs /dev/shm
echo "$1" >/tmp/roudi.toml
iox-roudi --config-file /tmp/roudi.toml --monitoring-mode off --log-level error >&2 &
"./$(basename "$2")" "${@:3}"
