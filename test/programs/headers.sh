#!/usr/bin/env bash
# Each public header stands alone as pedantic C99 and C++11, includes only standard C, and has no struct
# with implicit padding.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

for header in "$source_dir"/include/{ucomm.h,ucomm/*.h}; do
    # An empty translation unit is not pedantic C.
    printf '#include <%s>\nint after_the_header;\n' "${header#"$source_dir/include/"}" >user.c
    strict=(-I"$source_dir/include" -pedantic-errors -Wall -Wextra -Wundef -Wpadded -Werror -fsyntax-only)
    succeeds "$cc" -std=c99 "${strict[@]}" -Wstrict-prototypes user.c
    succeeds "$cxx" -std=c++11 "${strict[@]}" -x c++ user.c

    succeeds "$cc" -M -I"$source_dir/include" user.c
    lacks stdout '/uc[mpst]/|/ev\.h|/cuda[a-z_]*\.h'
    [[ $header == */ucomm.h ]] || has "$source_dir/include/ucomm.h" "#include \"ucomm/${header##*/}\""
done
