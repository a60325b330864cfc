#include "verbs_usage.h"

#include "rdma/cell.h"

// The number on the file's first line that starts with the prefix.
static size_t number_after(const char *path, const char *prefix)
{
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        fail_at(HERE, "cannot read %s", path);
    }
    char line[256];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file) != NULL) {
        is_found = strncmp(line, prefix, strlen(prefix)) == 0;
    }
    fclose(file);
    assert_true(is_found);
    return strtoul(line + strlen(prefix), NULL, 10);
}

// The line is such as "link rxe0/1 lqpn 17 type UD state RTS sq-psn 3 pdn 1 pid 140 comm rdma-cluster". The number is
// that of the thread that made the queue pair, which may be UCX's.
static bool is_of_this_process(const char *line)
{
    const char *pid = strstr(line, " pid ");
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%lu", pid != NULL ? strtoul(pid + strlen(" pid "), NULL, 10) : 0);
    return access(path, F_OK) == 0;
}

static void count_queue_pairs(verbs_usage *usage)
{
    FILE *listing = popen("rdma resource show qp", "re"); // NOLINT(cert-env33-c): a fixed command, in the test's guest
    assert_non_null(listing);
    uint64_t adapters = 0;
    for (char line[512]; fgets(line, sizeof line, listing) != NULL;) {
        if (is_of_this_process(line)) {
            usage->queue_pairs++;
            adapters |= UINT64_C(1) << strtoul(line + strlen("link rxe"), NULL, 10);
        }
    }
    assert_int_equal(pclose(listing), 0);
    usage->adapters = (size_t)__builtin_popcountll(adapters);
}

verbs_usage verbs_usage_now(void)
{
    verbs_usage usage = {.descriptors = count_fds(),
                         .pinned_bytes = number_after("/proc/self/status", "VmPin:") * KIB,
                         .resident_bytes = resident_bytes()};
    count_queue_pairs(&usage);
    return usage;
}

size_t count_receiver_not_ready(void)
{
    size_t sum = 0;
    for (size_t i = 0; i < cell_adapters(); i++) {
        char path[128];
        snprintf(path, sizeof path, "/sys/class/infiniband/rxe%zu/ports/1/hw_counters/rcvd_rnr_err", i);
        sum += number_after(path, "");
    }
    return sum;
}
