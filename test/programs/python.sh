#!/usr/bin/env bash
# The cases of python/cases.py that need no framework, on the test double of the driver. This proves nothing about a GPU.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

require_library_for_python
# -S hides any framework that is installed.
cases=(python3 -B -S "$source_dir/test/programs/python/cases.py")
on_double=("${cases[@]}" "$library" "$cuda_double")

succeeds "${cases[@]}" --layout
has stdout 'offsetof\(ucomm_op_options, stream\)'
mv stdout layout.c
succeeds "$cc" -std=c11 -fsyntax-only -I"$source_dir/include" layout.c

succeeds "${on_double[@]}" create_cuda_context
succeeds "${on_double[@]}" runtime/malloc_async
has stdout '^side stream, late receiver: .* staged$'
succeeds "${on_double[@]}" runtime/malloc
has stdout '^side stream, late receiver: .* by CUDA IPC$'
UCOMM_STRICT_BUFFERS=true fails_with 1 'direct and staged bytes are \(0, ' "${on_double[@]}" runtime/malloc

exits 77 "${on_double[@]}" pytorch/native
has stdout '^SKIPPED: .*no PyTorch$'
exits 77 "${on_double[@]}" cupy/pool
has stdout '^SKIPPED: .*no CuPy$'
