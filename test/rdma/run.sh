#!/usr/bin/env bash
# Runs the RDMA tests in an emulated machine with a Soft-RoCE device. A pattern picks tests by name.
set -euo pipefail
if [ $# -lt 1 ] || [ $# -gt 2 ]; then
    echo "usage: $0 BUILD_DIR [PATTERN]" >&2
    exit 2
fi
runner=$(realpath "$(dirname "$0")/../../scripts/soft-roce")
cd "$1"
cmake --build . --target rdma-link

# The guest sees only /usr, /etc and the current folder, so it is also given the prefix of the UCX that the build uses.
ucx_library=$(ldd test/rdma/rdma-link | sed -n 's/.*libucp\.so.* => \(.*\) (0x.*/\1/p')
ucx_prefix=$(realpath "$(dirname "$ucx_library")/..")
if [[ $ucx_prefix/ != /usr/* ]]; then
    export ROCE_SHARE=$ucx_prefix
fi
# rdma-devices is built only with CUDA.
# shellcheck disable=SC2016 # The guest's shell expands these.
exec "$runner" sh -c 'for program in test/rdma/rdma-*; do "$program" "$@" || exit; done' sh "${@:2}"
