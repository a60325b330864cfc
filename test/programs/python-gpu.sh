#!/usr/bin/env bash
# PyTorch's and CuPy's buffers on a real GPU: see python/cases.py. The second argument is one case, or --list.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

require_library_for_python
if ! python3 "$source_dir/scripts/list_gpus.py" >/dev/null 2>reason; then
    [[ ! -v UCOMM_TEST_NEED_GPU ]] || fail "no usable GPU: $(<reason)"
    skip "no usable GPU: $(<reason)"
fi

cases=(python3 -B "$source_dir/test/programs/python/cases.py")
case ${2:-} in
--list) "${cases[@]}" --list ;;
'') fail 'name a case, or --list' ;;
*) setpriv --pdeathsig KILL "${cases[@]}" "$library" "$cuda_runtime" "$2" ;;
esac
