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
    if (vote != NULL) {
        return vote;
    }
    size_t size = members_size(group_size);
    uint8_t *decree = calloc(1, size);
    vote = decree != NULL ? malloc(sizeof *vote) : NULL;
    if (vote == NULL) {
        free(decree);
        return NULL;
    }
    *vote = (struct vote){.token = token, .members_size = size, .decree = decree, .decree_size = size};
    list_append(votes->next, &vote->node); /* first, since the latest is the one that is looked for */
    return vote;
}

void vote_free(struct vote *vote)
{
    free(vote->decree);
    free(vote);
}

static bool keep_decree(struct vote *vote, const uint8_t *decree, size_t size)
{
    uint8_t *room = size > vote->decree_size ? realloc(vote->decree, size) : vote->decree;
    if (room != NULL) {
        vote->decree = memcpy(room, decree, size);
        vote->decree_size = size;
    }
    return room != NULL;
}

bool vote_accept(struct vote *vote, ballot proposal, const uint8_t *decree, size_t size)
{
    bool is_kept = keep_decree(vote, decree, size);
    vote->accepted = is_kept ? proposal : vote->accepted;
    return is_kept;
}

bool vote_decide(struct vote *vote, const struct wire_frame *membership)
{
    if (vote->state == VOTE_OPEN &&
        (membership == NULL || keep_decree(vote, membership->payload, membership->length))) {
        vote->state = VOTE_DECIDED;
    }
    return vote->state != VOTE_OPEN;
}
