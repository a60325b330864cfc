#include "message/inbox_index.h"

#include "message/unexpected.h"

/* A walk past this many channels is quicker than keeping a view. */
#define WALK_MAX 8

/* A search goes on indexing channels until it has seen this many messages, so that a new view holds up no call. */
#define MESSAGES_PER_SLICE 256

/* A holding takes up to 256 bytes with its slots, and peers choose the tags. So an inbox's holdings are kept to an
 * eighth of the budget, and a few channels with long queues cannot take them all. */
#define BUDGET_PER_HOLDING 2048
#define HOLDINGS_PER_CHANNEL 1024

/* Says that a channel has messages with one key. */
struct holding {
    struct match_entry in_view; /* or, while it is hidden, listed by its node */
    struct match_entry in_channel;
    struct channel *channel;
    struct inbox_view *view;
    uint64_t turn;
    uint32_t messages;
    bool is_hidden;
};

/* Those of one channel, which is in the first `view_count` views. */
struct holdings {
    struct list hidden;
    size_t count;
    unsigned view_count;
    struct match_queue by_key[INBOX_VIEWS];
};

static struct inbox_member *member_of(struct channel *channel)
{
    return &channel->receiver.member;
}

static struct holding *find_holding(const struct inbox_index *index, struct channel *channel, unsigned view,
                                    uint64_t tag)
{
    struct holdings *held = member_of(channel)->held;
    struct match_entry *entry = held != NULL && view < held->view_count
                                    ? match_find(&held->by_key[view], tag & ~index->views[view].ignore, 0)
                                    : NULL;
    return entry != NULL ? CONTAINER_OF(entry, struct holding, in_channel) : NULL;
}

static void take_out_of_view(struct holding *holding)
{
    if (holding->is_hidden) {
        list_remove(&holding->in_view.node);
    } else {
        match_remove(&holding->view->holdings, &holding->in_view);
    }
    holding->is_hidden = false;
}

static void free_holding(struct inbox_index *index, struct holding *holding)
{
    struct holdings *held = member_of(holding->channel)->held;
    take_out_of_view(holding);
    match_remove(&held->by_key[holding->view - index->views], &holding->in_channel);
    held->count--;
    index->holdings--;
    free(holding);
}

static void free_holdings(struct inbox_index *index, struct inbox_member *member)
{
    for (unsigned view = 0; member->held != NULL && view < member->held->view_count; view++) {
        LIST_FOR_EACH (node, &member->held->by_key[view].entries) {
            free_holding(index, CONTAINER_OF(node, struct holding, in_channel.node));
        }
    }
    free(member->held);
    member->held = NULL;
}

static void leave_out(struct inbox_index *index, struct inbox_member *member)
{
    free_holdings(index, member);
    member->is_left_out = true;
    if (!list_is_linked(&member->unindexed_node)) {
        list_append(&index->unindexed, &member->unindexed_node);
    }
}

/* A new holding goes behind the others, unless it `is_oldest`. Returns false if the channel has been left out instead.
 */
static bool count_message(struct inbox_index *index, struct channel *channel, unsigned view, uint64_t tag,
                          bool is_oldest)
{
    struct holdings *held = member_of(channel)->held;
    struct holding *holding = find_holding(index, channel, view, tag);
    if (holding != NULL) {
        holding->messages++;
        return true;
    }
    uint64_t most = channel_session(channel)->worker->budget.budget->limit / BUDGET_PER_HOLDING;
    if (held->count == HOLDINGS_PER_CHANNEL || index->holdings >= most || (holding = malloc(sizeof *holding)) == NULL) {
        leave_out(index, member_of(channel));
        return false;
    }
    uint64_t key = tag & ~index->views[view].ignore;
    *holding = (struct holding){.in_view.tag = key,
                                .in_channel.tag = key,
                                .channel = channel,
                                .view = &index->views[view],
                                .turn = is_oldest ? member_of(channel)->turn : ++index->last_turn,
                                .messages = 1};
    if (is_oldest) {
        match_add_first(&holding->view->holdings, &holding->in_view);
    } else {
        match_add(&holding->view->holdings, &holding->in_view);
    }
    match_add(&held->by_key[view], &holding->in_channel);
    held->count++;
    index->holdings++;
    return true;
}

/* Enters the channel in the views that lack it. Returns how many messages it saw. */
static size_t index_channel(struct inbox_index *index, struct channel *channel, bool is_oldest)
{
    struct inbox_member *member = member_of(channel);
    if (member->held == NULL) {
        member->held = malloc(sizeof *member->held);
        if (member->held == NULL) {
            leave_out(index, member);
            return 1;
        }
        list_init(&member->held->hidden);
        member->held->count = 0;
        member->held->view_count = 0;
    }
    size_t seen = 0;
    while (member->held->view_count < index->view_count) {
        unsigned view = member->held->view_count++;
        match_queue_init(&member->held->by_key[view]);
        LIST_FOR_EACH (node, &channel->receiver.messages.entries) {
            seen++;
            if (!count_message(index, channel, view, unexpected_at(node)->entry.tag, is_oldest)) {
                return seen;
            }
        }
    }
    list_remove(&member->unindexed_node);
    return seen;
}

/* From the back, so that each view has the channels in the order of their turns, and lacks only the first. */
static void index_a_slice(struct inbox_index *index)
{
    size_t seen = 0;
    for (struct list *node = index->unindexed.previous, *earlier; node != &index->unindexed; node = earlier) {
        earlier = node->previous;
        struct channel *channel = CONTAINER_OF(node, struct channel, receiver.member.unindexed_node);
        if (seen >= MESSAGES_PER_SLICE) {
            return;
        }
        seen += member_of(channel)->is_left_out ? 0 : index_channel(index, channel, true);
    }
    index->has_backlog = false;
}

void inbox_index_init(struct inbox_index *index)
{
    *index = (struct inbox_index){0};
    list_init(&index->channels);
    list_init(&index->unindexed);
}

void inbox_index_enter_views(struct inbox_index *index, struct channel *channel)
{
    index_channel(index, channel, false);
}

static void unlink_member(struct inbox_index *index, struct inbox_member *member)
{
    if (index->cursor == &member->node) {
        index->cursor = member->node.next;
    }
    list_remove(&member->node);
}

void inbox_index_leave(struct inbox_index *index, struct channel *channel)
{
    struct inbox_member *member = member_of(channel);
    unlink_member(index, member);
    if (index->view_count == 0) {
        return;
    }
    free_holdings(index, member);
    list_remove(&member->unindexed_node);
    member->is_left_out = false;
    if (list_is_empty(&index->channels)) {
        ASSERT(index->holdings == 0);
        index->view_count = 0;
    }
}

void inbox_index_add(struct inbox_index *index, struct channel *channel, uint64_t tag)
{
    unsigned views = member_of(channel)->held->view_count;
    for (unsigned view = 0; view < views && count_message(index, channel, view, tag, false); view++) {
    }
}

void inbox_index_remove(struct inbox_index *index, struct channel *channel, uint64_t tag)
{
    for (unsigned view = 0; view < member_of(channel)->held->view_count; view++) {
        struct holding *holding = find_holding(index, channel, view, tag);
        if (--holding->messages == 0) {
            free_holding(index, holding);
        }
    }
    inbox_index_reconsider(channel); /* that message may have been hiding later ones */
}

void inbox_index_end_turn(struct inbox_index *index, struct channel *channel, uint64_t tag)
{
    struct inbox_member *member = member_of(channel);
    member->turn = ++index->last_turn;
    unlink_member(index, member);
    list_append(&index->channels, &member->node);
    if (list_is_linked(&member->unindexed_node)) {
        list_move(&index->unindexed, &member->unindexed_node);
        if (!member->is_left_out) {
            index_channel(index, channel, false);
        }
    }
    for (unsigned view = 0; view < index->view_count; view++) {
        struct holding *holding = find_holding(index, channel, view, tag);
        if (holding != NULL) {
            holding->turn = member->turn;
            take_out_of_view(holding);
            match_add(&holding->view->holdings, &holding->in_view);
        }
    }
}

/* Each was the first of its key when it was hidden, so it is owed the next turn. */
void inbox_index_reconsider(struct channel *channel)
{
    struct holdings *held = member_of(channel)->held;
    while (held != NULL && !list_is_empty(&held->hidden)) {
        struct holding *holding = CONTAINER_OF(held->hidden.next, struct holding, in_view.node);
        take_out_of_view(holding);
        match_add_first(&holding->view->holdings, &holding->in_view);
    }
}

struct unexpected_message *inbox_offered_by(struct channel *channel, uint64_t tag, uint64_t ignore)
{
    struct unexpected_message *message;
    while ((message = unexpected_find(channel, tag, ignore)) != NULL && !unexpected_is_whole(message)) {
        if (!session_is_failing(channel_session(channel))) {
            return channel_awaits_peer(channel) ? NULL : message;
        }
        unexpected_drop(message, NULL);
    }
    return message;
}

struct search {
    struct channel *excepted;
    uint64_t tag;
    uint64_t ignore;
};

static struct unexpected_message *search_channel(const struct search *search, struct channel *channel)
{
    return channel != search->excepted ? inbox_offered_by(channel, search->tag, search->ignore) : NULL;
}

static struct unexpected_message *search_view(struct inbox_index *index, unsigned view, const struct search *search)
{
    if (index->has_backlog) {
        index_a_slice(index);
    }
    struct unexpected_message *found = NULL;
    uint64_t turn = UINT64_MAX;
    struct match_entry *first;
    while (found == NULL && (first = match_find(&index->views[view].holdings, search->tag & ~search->ignore, 0))) {
        struct holding *holding = CONTAINER_OF(first, struct holding, in_view);
        struct channel *channel = holding->channel;
        found = search_channel(search, channel);
        if (found != NULL) {
            turn = holding->turn;
        } else if ((holding = find_holding(index, channel, view, search->tag)) != NULL) { /* a drop may have freed it */
            take_out_of_view(holding);
            holding->is_hidden = true;
            list_append(&member_of(channel)->held->hidden, &holding->in_view.node);
        }
    }
    if (search->excepted != NULL) {
        inbox_index_reconsider(search->excepted);
    }
    LIST_FOR_EACH (node, &index->unindexed) {
        struct channel *channel = CONTAINER_OF(node, struct channel, receiver.member.unindexed_node);
        if (member_of(channel)->turn >= turn) {
            break;
        }
        struct unexpected_message *message = search_channel(search, channel);
        if (message != NULL) {
            return message;
        }
    }
    return found;
}

static bool is_partial(uint64_t ignore)
{
    return ignore != 0 && ignore != UINT64_MAX;
}

static bool add_view(struct inbox_index *index, uint64_t ignore)
{
    unsigned partial = is_partial(ignore);
    for (unsigned view = 0; view < index->view_count; view++) {
        partial += is_partial(index->views[view].ignore);
    }
    if (partial > INBOX_VIEWS - 2) {
        return false;
    }
    struct inbox_view *view = &index->views[index->view_count++];
    view->ignore = ignore;
    match_queue_init(&view->holdings);
    LIST_FOR_EACH (node, &index->channels) {
        list_move(&index->unindexed, &CONTAINER_OF(node, struct inbox_member, node)->unindexed_node);
    }
    index->has_backlog = true;
    return true;
}

struct unexpected_message *inbox_index_find(struct inbox_index *index, struct channel *excepted, uint64_t tag,
                                            uint64_t ignore)
{
    const struct search search = {excepted, tag, ignore};
    for (unsigned view = 0; view < index->view_count; view++) {
        if (index->views[view].ignore == ignore) {
            return search_view(index, view, &search);
        }
    }
    size_t passed = 0;
    LIST_FOR_EACH (node, &index->channels) {
        if (passed++ == WALK_MAX && add_view(index, ignore)) {
            return search_view(index, index->view_count - 1, &search);
        }
        struct unexpected_message *message =
            search_channel(&search, CONTAINER_OF(node, struct channel, receiver.member.node));
        if (message != NULL) {
            return message;
        }
    }
    return NULL;
}
