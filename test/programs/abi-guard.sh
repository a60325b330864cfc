#!/usr/bin/env bash
# scripts/abi passes what keeps old programs working, and nothing else. It is tried on a small library of its own.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

command -v abidiff >/dev/null || skip "there is no abidiff (Debian's abigail-tools)"
abi=$source_dir/scripts/abi

mkdir -p released/{include,lib}
cat >released/include/ucomm.h <<'END'
#define UCOMM_LIMIT 80
#define UCOMM_VERSION_MINOR 1
enum { UCOMM_RED = 1, UCOMM_BLUE = 2 };
typedef struct ucomm_block { long offset; long length; } ucomm_block;
typedef struct ucomm_result { long status; } ucomm_result;
typedef void (*ucomm_callback)(const ucomm_result *result);
typedef struct ucomm_options { unsigned struct_size; unsigned flags; long tag; long mask; ucomm_block *block; } ucomm_options;
int ucomm_send(int length, const ucomm_options *options, ucomm_callback callback);
int ucomm_stop(void);
END
echo 'UCOMM_0.1 { global: ucomm_send; ucomm_stop; local: *; };' >released/lib/libucomm.map
succeeds "$abi" update released
lacks released/test/abi/functions.xml "='/"

# change HEADER_EDIT [MAP_EDIT] makes `next`, with these sed scripts.
change() {
    rm -rf next
    cp -r released next
    sed -i "$1" next/include/ucomm.h
    sed -i "${2:-}" next/lib/libucomm.map
    ! diff -rq released next >/dev/null || fail "$* changes nothing"
}

# refuses REGEX HEADER_EDIT [MAP_EDIT]
refuses() {
    change "${@:2}"
    fails_with 1 "$1" "$abi" check next
}

grow='s/} ucomm_options/long added; &/'
new_function='/ucomm_stop/a int ucomm_new(long count);'
change "$grow; s/long status;/& long more;/; s/BLUE = 2/&, UCOMM_GREEN = 3/; s/MINOR 1/MINOR 2/; $new_function" \
    '/UCOMM_0.1/a UCOMM_0.2 { global: ucomm_new; } UCOMM_0.1;'
succeeds "$abi" check next

refuses ucomm_send 's/int length/long length/'
refuses ucomm_stop 's/stop(void)/stop(int how)/'
refuses ucomm_stop '/ucomm_stop/d' 's/ucomm_stop;//'
refuses ucomm_stop '' 's/ucomm_stop;//; /UCOMM_0.1/a UCOMM_0.2 { global: ucomm_stop; } UCOMM_0.1;'
refuses 'ucomm_callback|ucomm_send' 's/\*result/&, int more/'
refuses "'long int tag' offset changed" 's/long tag; long mask;/long mask; long tag;/'
refuses "'long int tag' offset changed" "$grow; s/long tag; long mask;/long mask; long tag;/"
refuses ucomm_options 's/long tag;/long first; &/'
refuses ucomm_options 's/long tag;/double tag;/'
refuses ucomm_options 's/ucomm_block \*block;//'
refuses ucomm_block "$grow; s/long length;/& long stride;/"
refuses 'UCOMM_BLUE 2' 's/BLUE = 2/BLUE = 4/'
refuses 'UCOMM_LIMIT 80' 's/LIMIT 80/LIMIT 96/'
refuses 'ucomm_new UCOMM_0.1' "$new_function" 's/ucomm_stop;/& ucomm_new;/'
