#!/usr/bin/env bash
# Runs the RDMA tests in emulated machines with Soft-RoCE devices.
set -euo pipefail

usage() {
    cat <<'END'
Usage: ./dev test-rdma [--cell CELLS] [--jobs N] [--list] [CASES]
       test/rdma/run.sh BUILD_DIR [the same]

A cell is a version of UCX, 1 or 4 devices, and root or an 8 MiB limit on locked memory: 1.13-1-root, 1.22-4-limit.
The versions are the build's own, and 1.18 and 1.22 if they are newer. The same programs run on each.

  --cell CELLS  only the cells that match, such as '1.22-*'; a whole name may have another version, as in 1.16-4-root
  --jobs N      how many guests run at once (default: one for each processor)
  --list        name the cases of each cell, and run nothing
  CASES         the cases that match, such as 'cluster/*' or '*killed*'; without it, test/rdma/plan picks each cell's
END
}

refuse() {
    echo "run.sh: $1" >&2
    usage >&2
    exit 2
}

here=$(realpath "$(dirname "$0")")
cell_pattern='*' case_pattern='' jobs=$(nproc) only_lists=false operands=()
while [[ $# -gt 0 ]]; do
    case $1 in
    -h | --help) usage && exit ;;
    --list) only_lists=true ;;
    --cell) cell_pattern=${2:-} && shift ;;
    --jobs) jobs=${2:-} && shift ;;
    -*) refuse "there is no option ${1@Q}" ;;
    *) operands+=("$1") ;;
    esac
    shift || refuse "an option lacks its value"
done
[[ ${#operands[@]} -eq 1 || ${#operands[@]} -eq 2 ]] || refuse "give a build folder, and at most one pattern of cases"
[[ $jobs =~ ^[1-9][0-9]*$ ]] || refuse "--jobs is ${jobs@Q}, not a positive number"
case_pattern=${operands[1]:-}
cd "${operands[0]}"
cmake --build . --target rdma-link >&2

own_version=$(sed -En 's/^UCX_VERSION:INTERNAL=([0-9]+\.[0-9]+).*/\1/p' CMakeCache.txt)
versions=("$own_version")
for version in 1.18 1.22; do
    if [[ ${version#1.} -gt ${own_version#1.} ]]; then
        versions+=("$version")
    fi
done

# library_folder VERSION
library_folder() {
    if [[ $1 == "$own_version" ]]; then
        sed -n 's/^UCX_LIBDIR:INTERNAL=//p' CMakeCache.txt
    else
        local prefix
        prefix=$("$here/../../scripts/conda-prefix" ucx "$1") && echo "$prefix/lib"
    fi
}

# The slowest come first, so that the guests end together.
list_cells() {
    local devices memory version
    if [[ $cell_pattern =~ ^1\.[0-9]+-[14]-(root|limit)$ ]]; then
        echo "$cell_pattern"
        return
    fi
    for memory in root limit; do
        for devices in 4 1; do
            for version in "${versions[@]}"; do
                # shellcheck disable=SC2053 # It is a pattern.
                if [[ $version-$devices-$memory == $cell_pattern ]]; then
                    echo "$version-$devices-$memory"
                fi
            done
        done
    done
}

# rdma-devices is built only with CUDA.
list_cases() {
    local program
    for program in test/rdma/rdma-*; do
        "$program" --list | sed -n "s|^case: |${program#test/rdma/rdma-}/|p" || return
    done
    echo info/memlock
    printf 'chaos/seed_%d\n' {1..12}
}

# is_wanted CASE CELL
is_wanted() {
    local line pattern words
    if [[ -n $case_pattern ]]; then
        # shellcheck disable=SC2053 # It is a pattern.
        [[ $1 == $case_pattern || ${1#*/} == $case_pattern ]]
        return
    fi
    for line in "${plan[@]}"; do
        read -ra words <<<"$line"
        # shellcheck disable=SC2053 # They are patterns.
        if [[ $1 == ${words[0]} ]]; then
            for pattern in "${words[@]:1}"; do
                [[ $2 != $pattern ]] || return 0
            done
            return 1
        fi
    done
}

# prepare_cell CELL: writes the command that runs it.
prepare_cell() {
    local version devices memory other folder others='' memlock=''
    local shared=${here%/*}:${here%/test/*}/scripts
    IFS=- read -r version devices memory <<<"$1"
    [[ $memory == root ]] || memlock=$((8 << 20))
    for other in "${!library_folders[@]}"; do
        folder=${library_folders[$other]}
        [[ $other == "$version" ]] || others+=${others:+:}$folder
        [[ $folder == /usr/* ]] || shared+=:$(realpath "$folder/..")
    done
    folder=${library_folders[$version]}
    LD_LIBRARY_PATH=$folder ldd test/rdma/rdma-cluster | grep -F "$folder/libucp.so" >/dev/null ||
        refuse "the programs do not load UCX $version from $folder"
    local command=(env ROCE_CPUS="${ROCE_CPUS:-1}" ROCE_DEVICES="$devices" ROCE_MEMLOCK="$memlock" ROCE_SHARE="$shared"
        ROCE_TIMEOUT="${ROCE_TIMEOUT:-1500}" "$here/../../scripts/soft-roce"
        env LD_LIBRARY_PATH="$folder" UCOMM_TEST_OTHER_UCX="$others")
    # Otherwise each process waits 400 ms before main() while UCX hooks the memory calls.
    [[ ${version#1.} -lt 22 ]] || command+=(UCX_MEM_BISTRO_GRACE_DURATION=0)
    mapfile -t -O ${#command[@]} command < <(printf '%s\n' "$here/guest.sh" "$work/$1.results" && cat "$work/$1.cases")
    echo "${command[*]@Q} 2>&1 | sed -u 's/^/$(printf '%-14s' "$1")/'; echo \$SECONDS >$work/$1.seconds" >"$work/$1.run"
    : >"$work/$1.results"
}

# A case without a verdict, because its guest stopped, has failed.
summarise() {
    local cell passed skipped failed all_passed=0 all_failed=0
    printf '\n%-13s %7s %7s %7s %7s\n' cell passed skipped failed seconds
    for cell in "${cells[@]}"; do
        passed=$(grep -c ^passed "$work/$cell.results" || true)
        skipped=$(grep -c ^skipped "$work/$cell.results" || true)
        failed=$(($(wc -l <"$work/$cell.cases") - passed - skipped))
        printf '%-13s %7d %7d %7d %7d\n' "$cell" "$passed" "$skipped" $failed "$(cat "$work/$cell.seconds")"
        all_passed=$((all_passed + passed)) all_failed=$((all_failed + failed))
    done
    for cell in "${cells[@]}"; do
        sed -n "/^passed/!s/^/$cell: /p" "$work/$cell.results"
        tail -n +$(($(wc -l <"$work/$cell.results") + 1)) "$work/$cell.cases" | sed "s/^/$cell: FAILED to run /"
    done
    [[ $all_passed -gt 0 ]] || echo "no case passed"
    [[ $all_passed -gt 0 && $all_failed -eq 0 ]]
}

work=$(mktemp -d test/rdma/run.XXXXXX) # The guests can write only inside the build folder.
trap 'rm -rf "$work"' EXIT
mapfile -t plan < <(grep -Ev '^(#|$)' "$here/plan")
all_cases=$(list_cases)
cells=()
for cell in $(list_cells); do
    while read -r case; do
        if is_wanted "$case" "$cell"; then
            echo "$case"
        fi
    done <<<"$all_cases" >"$work/$cell.cases"
    if [[ -s $work/$cell.cases ]]; then
        cells+=("$cell")
    fi
done
[[ ${#cells[@]} -gt 0 ]] || refuse "no cell and case match"
if $only_lists; then
    for cell in "${cells[@]}"; do
        sed "s/^/$cell /" "$work/$cell.cases"
    done
    exit
fi

declare -A library_folders
for version in "${versions[@]}" "${cells[@]%%-*}"; do
    library_folders[$version]=$(library_folder "$version")
done
for cell in "${cells[@]}"; do
    prepare_cell "$cell"
done
printf "$work/%s.run\n" "${cells[@]}" | xargs -n 1 -P "$jobs" bash
summarise
