/* Test double: the counts that tests read. */
#include "internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern call_counter __start_call_counters[] __attribute__((visibility("hidden")));
extern call_counter __stop_call_counters[] __attribute__((visibility("hidden")));

struct counters counters;

static _Thread_local size_t waits;

void count_wait(void)
{
    waits++;
}

size_t cuda_double_waits_here(void)
{
    return waits;
}

static bool is_version_of(const char *symbol, const char *name)
{
    size_t length = strlen(name);
    return strncmp(symbol, name, length) == 0 && (symbol[length] == '\0' || symbol[length] == '_');
}

size_t cuda_double_calls(const char *name)
{
    size_t calls = 0;
    bool is_known = false;
    for (const call_counter *each = __start_call_counters; each != __stop_call_counters; each++) {
        if (name == NULL || is_version_of(each->name, name)) {
            calls += each->calls;
            is_known = true;
        }
    }
    if (!is_known) {
        fprintf(stderr, "CUDA's test double has no function %s\n", name != NULL ? name : "at all");
        abort();
    }
    return calls;
}

cuda_double_counts cuda_double_count(void)
{
    cuda_double_counts counts = {
        .streams = counters.streams,
        .events = counters.events,
        .pinned_bytes = counters.pinned_bytes,
        .ipc_mappings = counters.ipc_mappings,
        .copies_in_flight = counters.copies_in_flight,
        .pointer_lookups = counters.pointer_lookups,
        .event_queries = counters.event_queries,
        .unpinned_copies = counters.unpinned_copies,
        .staged_bytes = counters.staged_bytes,
        .direct_bytes = counters.direct_bytes,
    };
    for (CUcontext each = every_context; each != NULL; each = each->next) {
        counts.contexts += each->id != 0;
        counts.context_references += (size_t)each->references;
    }
    return counts;
}
