#!/usr/bin/env bash
# A packager's build: no tests, no optional dependency, and a library folder of their choice. The symbols stay the same
# as the dependencies come back, one by one.
# shellcheck source=test/shipping/shipping.bash
source "$(dirname "$0")/shipping.bash"

export CC=$cc CXX=$cxx
prefix=$scratch/prefix

succeeds "$cmake" -S "$source_dir" -B built -DBUILD_TESTING=OFF -DUCOMM_CUDA=OFF -DUCOMM_PMIX=OFF -DUCOMM_HWLOC=OFF \
    -DUCOMM_NCCL=OFF -DUCOMM_TLS=OFF -DUCOMM_WERROR=ON -DCMAKE_INSTALL_LIBDIR=lib/elsewhere
has built/compile_commands.json ' -O[23] '
lacks built/CMakeCache.txt 'CMOCKA|CUDAToolkit'
[[ ! -e built/test && ! -e built/CTestTestfile.cmake ]] || fail "BUILD_TESTING=OFF made tests"

# Without optimisation it compiles in a third of the time.
succeeds "$cmake" built -DCMAKE_BUILD_TYPE=None
succeeds "$cmake" --build built --parallel 2 --target manual_pages
succeeds "$cmake" --install built --prefix "$prefix"

exports() {
    nm --dynamic --defined-only --format=just-symbols "$1"
}
diff <(exports "$library") <(exports built/lib/libucomm.so) || fail "the options change the symbols"

# With NCCL and TLS too, it would be the build under test.
succeeds "$cmake" built -DUCOMM_{PMIX,HWLOC,CUDA}=AUTO
succeeds "$cmake" --build built --parallel 2 --target ucomm
diff <(exports "$library") <(exports built/lib/libucomm.so) || fail "the options change the symbols"
rm -r built

succeeds ls "$prefix"/{include/ucomm.h,lib/elsewhere/{libucomm.so,cmake/ucomm/ucommConfig.cmake}}
PKG_CONFIG_PATH=$prefix/lib/elsewhere/pkgconfig succeeds pkg-config --variable=includedir libucomm
[[ $(<stdout) -ef $prefix/include ]] || fail "libucomm.pc points to $(<stdout)"

succeeds "$prefix/bin/ucomm-perf" bandwidth --size 100k --iterations 10 --verify
fails_with 1 'without CUDA' "$prefix/bin/ucomm-perf" latency --memory cuda
succeeds "$prefix/bin/ucomm-info" --json
json_is '(.features | any | not) and (.gpus_reason | test("without hwloc"))'
fails_with 1 'without hwloc' "$prefix/bin/ucomm-info" topology
UCOMM_SECRET=$("$prefix/bin/ucomm-info" secret) fails_with 1 'without OpenSSL' "$prefix/bin/ucomm-perf" latency

succeeds "$prefix/bin/ucomm-perf" allreduce --size 8 --iterations 10 --verify
PMIX_RANK=0 fails_with 1 'without PMIx' "$prefix/bin/ucomm-perf" barrier
