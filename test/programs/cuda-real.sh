#!/usr/bin/env bash
# The programs' CUDA mode on a real GPU. Without one, they must say so. A second argument is one case, or --list.
# shellcheck source=test/programs/common.bash
source "$(dirname "$0")/common.bash"

cases=(echo perf tables kv_cache served_batch direct_batch links topology)

run_case() {
    case $1 in
    echo) echoes_on_device "$examples"/echo_{server,client} ;;
    perf) measures_on_device "$perf" ;;
    tables)
        fetches_tables "$examples"/table_{server,client} cuda cuda 1
        fetches_tables "$examples"/table_{server,client} cuda host
        ;;
    kv_cache) moves_kv_cache "$examples"/kv_{decode,prefill} cuda cuda ;;
    served_batch) succeeds "$perf" batch --memory cuda --blocks 1000 --iterations 2 --verify ;;
    direct_batch) succeeds "$perf" batch --memory cuda --direct --blocks 1000 --iterations 2 --verify ;;
    links) checks_links_on_device "$info" ;;
    topology)
        ((have_hwloc)) || skip "topology: this build has no hwloc (see UCOMM_HWLOC)"
        finds_gpus "$info" "$(python3 "$source_dir/scripts/list_gpus.py")"
        ;;
    *) fail "there is no case '$1'" ;;
    esac
}

# Any other failure is for the cases to report.
no_gpu='no usable CUDA device|built without CUDA'
if ! "$perf" latency --memory cuda --device 99 >stdout 2>reason && grep -Eq "$no_gpu" reason; then
    fails_with 1 "$no_gpu" "$examples/echo_server" 127.0.0.1:0 --memory cuda
    [[ ! -v UCOMM_TEST_NEED_GPU ]] || fail "$(<reason)"
    skip "$(<reason)"
fi

if [[ ${2:-} == --list ]]; then
    printf 'case: %s\n' "${cases[@]}"
    exit
fi
[[ $# -lt 2 ]] || cases=("$2")
for name in "${cases[@]}"; do
    run_case "$name"
done
