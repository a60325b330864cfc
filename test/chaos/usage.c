// What a peer holds, for the checks of leaks.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "device.h"
#include "peer.h"
#include "support/resources.h"

static long count_memfd_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps, "cannot read /proc/self/maps: %s", strerror(errno));
    long found = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        found += strstr(line, "/memfd:ucomm-ring") != NULL;
    }
    fclose(maps);
    return found;
}

struct usage usage_now(void)
{
    return (struct usage){(long)count_fds(), (long)heap_bytes(), (long)count_shared_segments() + count_memfd_rings()};
}

// A link that a thread is still making outlasts its endpoint. What is left after HANG_MS is reported as a leak.
bool usage_has_settled(const struct usage *now)
{
    static int64_t unsettled_since_ms;
    const struct usage *former = board->pause > 1 ? &board->peers[self.index].usage : now;
    unsettled_since_ms = unsettled_since_ms ? unsettled_since_ms : clock_ms();
    bool has_settled = device_is_real() || (now->segments == 0 && now->descriptors <= former->descriptors) ||
                       clock_ms() >= unsettled_since_ms + HANG_MS;
    unsettled_since_ms = has_settled ? 0 : unsettled_since_ms;
    return has_settled;
}
