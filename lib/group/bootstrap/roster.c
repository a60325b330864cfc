#include "group/bootstrap/roster.h"

#include <stdlib.h>

#define MISSING_RANGES_SHOWN 16

bool roster_add(struct roster *roster, struct bootstrap_socket *socket, struct fault *fault)
{
    const struct greeting *greeting = &socket->greeting;
    if (roster->size == 0) {
        roster->size = greeting->size;
        roster->first_rank = greeting->rank;
        roster->members = (struct bootstrap_socket **)calloc((size_t)roster->size, sizeof(struct bootstrap_socket *));
    }
    if (roster->members == NULL) {
        failure_record(&fault->failure, UCOMM_E_NO_RESOURCE, "the process that hosts the meeting is out of memory");
    } else if (greeting->size != roster->size) {
        failure_record(&fault->failure, UCOMM_E_INVALID,
                       "the ranks disagree on the size: rank %d gave %d, and rank %d gave %d", roster->first_rank,
                       roster->size, greeting->rank, greeting->size);
    } else if (roster->members[greeting->rank] != NULL) {
        fault->culprit = greeting->rank;
        failure_record(&fault->failure, UCOMM_E_INVALID, "rank %d is claimed twice", greeting->rank);
    } else {
        roster->members[greeting->rank] = socket;
        roster->info_size = larger(roster->info_size, greeting->join.info.size);
    }
    return fault->failure.status == UCOMM_OK;
}

void roster_name_missing(const struct roster *roster, struct fault *fault)
{
    char list[CAUSE_MAX / 2] = "";
    int ranges = 0;
    for (int first = 0; first < roster->size; first++) {
        int last = first;
        if (roster->members[first] != NULL) {
            continue;
        }
        while (last + 1 < roster->size && roster->members[last + 1] == NULL) {
            last++;
        }
        fault->culprit = ranges == 0 ? first : fault->culprit;
        if (++ranges <= MISSING_RANGES_SHOWN) {
            text_add_item(list, sizeof list, ", ", last > first ? "%d-%d" : "%d", first, last);
        }
        first = last;
    }
    int missing = roster->size - roster->arrivals;
    failure_record(&fault->failure, UCOMM_E_TIMEOUT, "timed out: rank%s %s%s did not come (%d of %d)",
                   missing > 1 ? "s" : "", list, ranges > MISSING_RANGES_SHOWN ? " and more" : "", missing,
                   roster->size);
}

/* The rank's own info comes first, so that the frame's length shows the size of an info even with no neighbours. */
struct wire_frame roster_admission(const struct roster *roster, int rank, uint64_t token, uint8_t infos[ADMISSION_MAX])
{
    size_t length = 0;
    for (int index = -1; index < 2 * count_doublings(roster->size); index++, length += roster->info_size) {
        int source = index < 0 ? rank : neighbour_of(rank, roster->size, index);
        memcpy(infos + length, roster->members[source]->greeting.join.info.bytes, roster->info_size);
    }
    return (struct wire_frame){.type = GROUP_ADMISSION, .word = token, .length = (uint32_t)length, .payload = infos};
}
