#include "inspection.h"

ucomm_counters counters_of(const ucomm_endpoint *endpoint)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_endpoint_counters(endpoint, &counters));
    return counters;
}

ucomm_counters worker_counters_of(const ucomm_worker *worker)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(worker, &counters));
    return counters;
}

void check_path(place at, const ucomm_endpoint *endpoint, uint32_t memory, int expected, const char *reason)
{
    const char *given = NULL;
    int path = ucomm_endpoint_path(endpoint, memory, &given);
    if (path != expected || (*given == '\0') != (*reason == '\0')) {
        fail_at(at, "the path is %d (\"%s\"), not %d (\"%s\")", path, given, expected, reason);
    }
    check_contains(at, given, reason);
}

void check_waits(place at, const ucomm_worker *worker, const void *arg, const char *description, const char *awaited)
{
    ucomm_pending *list;
    check_status(at, ucomm_worker_pending(worker, &list), UCOMM_OK);
    size_t count = 0;
    for (const ucomm_pending *each = list; each != NULL; each = each->next) {
        if (each->arg == arg) {
            check_contains(at, each->description, description);
            check_contains(at, each->waits_for, awaited);
            count++;
        }
    }
    ucomm_pending_free(list);
    if (count != 1) {
        fail_at(at, "the %s is listed %zu times", description, count);
    }
}
