#include "group/bootstrap/vote.h"

#include <stdlib.h>
#include <string.h>

struct vote *vote_find(const struct list *votes, uint64_t token)
{
    LIST_FOR_EACH (node, votes) {
        struct vote *vote = CONTAINER_OF(node, struct vote, node);
        if (vote->token == token) {
            return vote;
        }
    }
    return NULL;
}

struct vote *vote_find_or_add(struct list *votes, uint64_t token, int group_size)
{
    struct vote *vote = vote_find(votes, token);
    if (vote == NULL && (vote = calloc(1, sizeof *vote + members_size(group_size))) != NULL) {
        vote->token = token;
        vote->size = members_size(group_size);
        list_append(votes->next, &vote->node); /* first, since the latest is the one that is looked for */
    }
    return vote;
}

void vote_decide(struct vote *vote, const uint8_t *members)
{
    if (vote->state == VOTE_OPEN) {
        memmove(vote->members, members, vote->size);
        vote->state = VOTE_DECIDED;
    }
}
