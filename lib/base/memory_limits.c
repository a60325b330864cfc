#include "base/memory_limits.h"

#include "base/bytes.h"
#include "base/list.h"
#include "base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

struct cgroup_version {
    const char *mount;
    const char *limit;
    const char *usage;
    const char *page_cache[2]; /* keys of memory.stat; the kernel drops these pages before it kills */
};

static const struct cgroup_version version_1 = {"/sys/fs/cgroup/memory",
                                                "memory.limit_in_bytes",
                                                "memory.usage_in_bytes",
                                                {"total_active_file ", "total_inactive_file "}};
static const struct cgroup_version version_2 = {
    "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}};

uint64_t read_number_in_file(const char *folder, const char *name, const char *key, uint64_t if_missing)
{
    char path[PATH_MAX];
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
    if (file == NULL) {
        return if_missing;
    }
    char line[128];
    bool is_found = false;
    while (!is_found && fgets(line, sizeof line, file) != NULL) {
        is_found = text_starts_with(line, key);
    }
    fclose(file);
    char *end = NULL;
    uint64_t number = is_found ? strtoull(line + strlen(key), &end, 10) : 0;
    return is_found && end != line + strlen(key) ? number : if_missing;
}

typedef uint64_t (*cgroup_measure)(const struct cgroup_version *version, const char *folder);

static uint64_t limit_of_cgroup(const struct cgroup_version *version, const char *folder)
{
    return read_number_in_file(folder, version->limit, "", UINT64_MAX);
}

static uint64_t left_in_cgroup(const struct cgroup_version *version, const char *folder)
{
    uint64_t used = read_number_in_file(folder, version->usage, "", 0);
    for (size_t i = 0; i < COUNT_OF(version->page_cache); i++) {
        used -= smaller(used, read_number_in_file(folder, "memory.stat", version->page_cache[i], 0));
    }
    return excess_over(limit_of_cgroup(version, folder), used);
}

/* A container may have its own group mounted as the root, where the longer paths do not exist. */
static uint64_t least_up_to_root(const struct cgroup_version *version, const char *path, cgroup_measure measure)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", version->mount, path);
    uint64_t least = measure(version, folder);
    char *slash;
    while ((slash = strrchr(folder + strlen(version->mount), '/')) != NULL) {
        *slash = '\0';
        least = smaller(least, measure(version, folder));
    }
    return least;
}

/* Each line is "number:controllers:path", and version 2 names no controllers. */
static uint64_t least_of_cgroups(cgroup_measure measure)
{
    uint64_t least = UINT64_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file == NULL) {
        return least;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file) != NULL) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (path != NULL && (controllers[0] == '\0' || text_is_among("memory", controllers))) {
            least = smaller(least, least_up_to_root(controllers[0] == '\0' ? &version_2 : &version_1, path, measure));
        }
    }
    fclose(file);
    return least;
}

static uint64_t size_of_ram(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t memory_limit_of_process(void)
{
    struct rlimit address_space = {.rlim_cur = RLIM_INFINITY};
    struct rlimit data = address_space;
    getrlimit(RLIMIT_AS, &address_space);
    getrlimit(RLIMIT_DATA, &data);
    return smaller(smaller(address_space.rlim_cur, data.rlim_cur),
                   smaller(size_of_ram(), least_of_cgroups(limit_of_cgroup)));
}

uint64_t memory_left_to_process(void)
{
    uint64_t available = read_number_in_file("/proc", "meminfo", "MemAvailable:", size_of_ram() / KIB) * KIB;
    return smaller(available, least_of_cgroups(left_in_cgroup));
}

uint64_t memory_pinned_by_process(void)
{
    return read_number_in_file("/proc/self", "status", "VmPin:", UINT64_MAX / KIB) * KIB;
}
