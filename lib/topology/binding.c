/* Binds the calling thread to CPUs. */
#include "topology/topology.h"

#include <ctype.h>
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define CPUS_MAX 8192 /* the most that Linux can be built for */

static bool read_cpu(const char **text, unsigned long *cpu)
{
    const char *start = *text + strspn(*text, TEXT_SPACES);
    char *end;
    *cpu = strtoul(start, &end, 10);
    *text = end + strspn(end, TEXT_SPACES);
    return isdigit((unsigned char)*start) && *cpu < CPUS_MAX;
}

static bool parse_cpus(const char *text, cpu_set_t *set, size_t set_size)
{
    size_t length = text_unwrap(&text, strlen(text));
    const char *end = text + length;
    for (;; text++) {
        unsigned long first;
        if (!read_cpu(&text, &first)) {
            return false;
        }
        unsigned long last = first;
        if (*text == '-') {
            text++;
            if (!read_cpu(&text, &last) || last < first) {
                return false;
            }
        }
        for (unsigned long cpu = first; cpu <= last; cpu++) {
            CPU_SET_S(cpu, set_size, set);
        }
        if (text >= end || *text != ',') {
            return text >= end;
        }
    }
}

int ucomm_bind_thread(const char *cpus)
{
    TRY_NOT_NULL(cpus, "cpus");
    cpu_set_t set[CPUS_MAX / CPU_SETSIZE] = {0};
    if (!parse_cpus(cpus, set, sizeof set)) {
        return FAIL_CALL(UCOMM_E_INVALID, "\"%s\" is not a list of CPUs below %d, such as 0-3,8", cpus, CPUS_MAX);
    }
    if (sched_setaffinity(0, sizeof set, set) == 0) {
        return UCOMM_OK;
    }
    if (errno == EINVAL) {
        return FAIL_CALL(UCOMM_E_INVALID, "this process may run on none of the CPUs %s", cpus);
    }
    return FAIL_ERRNO(call_failure(), errno, UCOMM_E_UNSUPPORTED, "the thread cannot be bound to the CPUs %s", cpus);
}

int ucomm_bind_thread_near_gpu(const char *name)
{
    ucomm_topology *topology;
    TRY(ucomm_topology_load(NULL, &topology));
    const ucomm_gpu *gpu;
    int status = ucomm_topology_find_gpu(topology, name, &gpu);
    if (status == UCOMM_OK) {
        status = ucomm_bind_thread(gpu->cpus);
    }
    ucomm_topology_destroy(topology);
    return status;
}
