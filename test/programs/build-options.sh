#!/usr/bin/env bash
# A packager's build: no tests, no CUDA, no PMIx, no hwloc, and a library folder of their choice.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

unset CMAKE_BUILD_TYPE CFLAGS CXXFLAGS LDFLAGS
export CC=$cc CXX=$cxx PKG_CONFIG_PATH=$ucx_libdir/pkgconfig
prefix=$scratch/prefix

succeeds "$cmake" -S "$source_dir" -B built -DBUILD_TESTING=OFF -DUCOMM_CUDA=OFF -DUCOMM_PMIX=OFF -DUCOMM_HWLOC=OFF \
    -DCMAKE_INSTALL_LIBDIR=lib/elsewhere
has built/compile_commands.json ' -O[23] '
lacks built/CMakeCache.txt 'CMOCKA|CUDAToolkit'
[[ ! -e built/test && ! -e built/CTestTestfile.cmake ]] || fail "BUILD_TESTING=OFF made tests"

# Without optimisation it compiles in a third of the time.
succeeds "$cmake" built -DCMAKE_BUILD_TYPE=None
succeeds "$cmake" --build built --parallel 2 --target ucomm-perf ucomm-info
succeeds "$cmake" --install built --prefix "$prefix"
rm -r built

succeeds ls "$prefix"/{include/ucomm.h,lib/elsewhere/{libucomm.so,cmake/ucomm/ucommConfig.cmake}}
PKG_CONFIG_PATH=$prefix/lib/elsewhere/pkgconfig succeeds pkg-config --variable=includedir libucomm
[[ $(<stdout) -ef $prefix/include ]] || fail "libucomm.pc points to $(<stdout)"

succeeds "$prefix/bin/ucomm-perf" bandwidth --size 100k --iterations 10 --verify
fails_with 1 'built without CUDA' "$prefix/bin/ucomm-perf" latency --memory cuda
succeeds "$prefix/bin/ucomm-info" --json
json_is '(.features | any | not) and (.gpus_reason | test("without hwloc"))'
fails_with 1 'built without hwloc' "$prefix/bin/ucomm-info" topology

exports() {
    nm --dynamic --defined-only --format=just-symbols "$1"
}
diff <(exports "$library") <(exports "$prefix/lib/elsewhere/libucomm.so") || fail "the options change the symbols"
succeeds "$prefix/bin/ucomm-perf" allreduce --size 8 --iterations 10 --verify
PMIX_RANK=0 fails_with 1 'built without PMIx' "$prefix/bin/ucomm-perf" barrier
