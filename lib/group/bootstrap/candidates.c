#include "group/bootstrap/candidates.h"

#include <stdlib.h>

struct candidate {
    struct candidate *next;
    int contacts; /* at which it is present */
    size_t size;
    uint8_t info[];
};

static struct info_bytes info_of(const struct candidate *candidate)
{
    return (struct info_bytes){candidate->info, candidate->size};
}

static void remove_at(struct candidates *candidates, struct candidate **link)
{
    struct candidate *removed = *link;
    *link = removed->next;
    candidates->count--;
    candidates->room_taken -= decree_room_for(info_of(removed));
    free(removed);
}

void candidates_note(struct candidates *candidates, struct info_bytes info, bool is_present)
{
    struct candidate **link = &candidates->first;
    while (*link != NULL && !infos_are_of_same_rank(info_of(*link), info)) {
        link = &(*link)->next;
    }
    if (*link != NULL) {
        (*link)->contacts += is_present ? 1 : -1;
        if ((*link)->contacts == 0) {
            remove_at(candidates, link);
        }
    } else if (is_present && !candidates_fill_decree(candidates)) {
        *link = malloc(sizeof **link + info.size);
        if (*link == NULL) {
            return;
        }
        **link = (struct candidate){.contacts = 1, .size = info.size};
        memcpy((*link)->info, info.bytes, info.size);
        candidates->count++;
        candidates->room_taken += decree_room_for(info);
    }
}

void candidates_clear(struct candidates *candidates)
{
    while (candidates->first != NULL) {
        remove_at(candidates, &candidates->first);
    }
}

size_t candidates_write(const struct candidates *candidates, int most, bool replaces, uint8_t decree[DECREE_MAX],
                        size_t members_size)
{
    size_t size = members_size;
    size_t room = NEWCOMER_BYTES_MAX;
    for (const struct candidate *next = candidates->first;
         next != NULL && most > 0 && decree_room_for(info_of(next)) <= room; next = next->next, most--) {
        room -= decree_room_for(info_of(next));
        size = decree_add_newcomer(decree, size, members_size, replaces, info_of(next));
    }
    return size;
}
