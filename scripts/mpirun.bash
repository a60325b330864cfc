# shellcheck shell=bash
pmix_leaks=$(realpath "$(dirname "${BASH_SOURCE[0]}")/pmix-leaks.supp")

# Open MPI's mpirun, kept to this host's loopback, with any number of ranks, even as root.
local_mpirun() {
    LSAN_OPTIONS="suppressions='$pmix_leaks':print_suppressions=0" \
        OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 timeout --kill-after=5 120 \
        mpirun --oversubscribe --mca oob_tcp_if_include lo --mca plm_rsh_agent false "$@"
}
