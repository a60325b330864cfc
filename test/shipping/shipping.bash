# shellcheck shell=bash disable=SC2034
# For the tests that build the library again, as someone else would.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/../programs/common.bash"

unset CMAKE_BUILD_TYPE CFLAGS CXXFLAGS LDFLAGS
export PKG_CONFIG_PATH=$ucx_libdir/pkgconfig
command_limit=600

# Unpacks the source archive, so that a file which it lacks is missed. Sets $unpacked.
unpack_source() {
    succeeds "${cmake%/*}/cpack" --config "$build_dir/CPackSourceConfig.cmake" -B "$scratch/archive"
    succeeds tar -xzf "archive/libucomm-$version.tar.gz"
    unpacked=$scratch/libucomm-$version
}

# Writes the README's server.c and client.c.
extract_echo_pair() {
    awk '/^```/ { file = "" } /^\/\* (server|client)\.c \*\/$/ { file = $2 } file { print > file }' "$source_dir/README.md"
}

# echo_pair_works DIR
echo_pair_works() {
    start_server "$1/server" 127.0.0.1:0
    succeeds "$1/client" "$address"
    has stdout '^hello$'
    kill "$server"
    wait "$server" || true
}

# has_only_public_names ARCHIVE
has_only_public_names() {
    diff <(nm --dynamic --defined-only --format=just-symbols "$library" | sed -n 's/@.*//p') \
        <(nm --extern-only --defined-only --format=just-symbols "$1") || fail "the shared (<) and static (>) names differ"
    readelf --sections --wide "$1" >sections
    lacks sections '\.gnu\.lto_'
}
