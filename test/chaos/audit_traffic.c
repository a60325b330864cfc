// Compares what one side of a connection sent with what the other got. No rule depends on how their race went.
#include <ucomm.h>

#include "supervisor.h"

enum {
    LONGEST_SMALL = 64 << 10
};

struct direction {
    const struct ledger *ledger;
    const struct side *sender, *receiver;
    bool calm;
};

#define REQUIRE(direction, condition, ...)                                                                             \
    ((condition) ? (void)0 : audit_reject((direction)->ledger, (direction)->receiver, __VA_ARGS__))

static const char *const fate_names[] = {"not seen", "left", "held", "received", "dropped", "refused", "lost"};

static const char *sureness(const struct outcome *outcome)
{
    return outcome->undelivered ? " (undelivered)" : "";
}

// `is_small`: its send may succeed before the receiver has decided anything.
static bool fate_fits(const struct direction *way, const struct outcome *sent, enum fate fate, bool is_small)
{
    bool succeeded = sent->status == UCOMM_OK;
    if (sent->refused) {
        return fate == FATE_REFUSED;
    }
    switch (fate) {
    case FATE_RECEIVED:
        return !sent->undelivered && (succeeded || sent->gave_up || !way->calm);
    case FATE_FAILED:
        return !succeeded || !way->calm;
    case FATE_DROPPED: // That needs only the announcement, so it may succeed while the sender takes the message back.
        return true;
    case FATE_REFUSED:
        return !succeeded || is_small;
    default: // Its receive may have been under way when the process was killed or the endpoint closed.
        return !succeeded || is_small || !way->calm || !way->receiver->done;
    }
}

// Checks that no message was taken twice or against its sender's word, and notes what became of each.
static void audit_takers(const struct direction *way, uint8_t *fates)
{
    for (uint32_t index = 0; index < way->receiver->receive_count; index++) {
        const struct receive_entry *receive = &way->receiver->receives[index];
        if (receive->fate > FATE_LEFT) {
            REQUIRE(way, !fates[receive->matched], "message %u was %s and then %s", receive->matched,
                    fate_names[fates[receive->matched]], fate_names[receive->fate]);
            fates[receive->matched] = receive->fate;
        }
    }
    for (uint32_t index = 0; index < way->sender->send_count; index++) {
        const struct send_entry *send = &way->sender->sends[index];
        bool is_small = send->shape.length <= LONGEST_SMALL;
        REQUIRE(way, fate_fits(way, &send->outcome, fates[index], is_small),
                "message %u, of %u bytes%s, was sent with \"%s\"%s and %s", index, send->shape.length,
                send->shape.framed ? " in frames" : "", ucomm_strerror(send->outcome.status), sureness(&send->outcome),
                fate_names[fates[index]]);
        board->counts[COUNT_DELIVERED_ANYWAY] += send->outcome.gave_up && fates[index] == FATE_RECEIVED;
    }
}

// Whether another receive may have had the message for a while, and then put it back. A process that was killed could
// not note that of its last receives from any endpoint.
static bool may_have_been_held(const struct side *receiver, const struct receive_entry *receive, uint32_t message,
                               enum fate fate)
{
    return receive->posted <= receiver->held_until[message] || receive->posted <= receiver->any_held_until ||
           (!receiver->done && fate != FATE_UNSEEN);
}

// A receive may pass over a message that it matches only if an earlier receive had that message, or one from any
// endpoint did, or if it never arrived. A receive that ended because nothing was left has passed over all messages.
static void audit_order(const struct direction *way, const uint8_t *fates)
{
    const struct side *sender = way->sender;
    const struct side *receiver = way->receiver;
    bool taken[MAX_MESSAGES] = {false};
    bool proven = false;
    // A process that was killed could not note what its last receives from any endpoint took.
    int unaccounted = receiver->done ? 0 : MAX_ANY_ENDPOINT_RECEIVES;
    for (const struct receive_entry *each = receiver->receives; each < receiver->receives + receiver->receive_count;
         each++) {
        taken[each->matched] |= each->from_any_endpoint && each->fate > FATE_LEFT;
    }
    for (uint32_t index = 0; index < receiver->receive_count; index++) {
        const struct receive_entry *receive = &receiver->receives[index];
        bool matched = receive->fate != FATE_UNSEEN;
        bool unknown = !matched && receive->status == PENDING; // Its process was killed, so it may have taken anything.
        bool exhausted = !matched && (receive->status == UCOMM_E_CLOSED || receive->status == UCOMM_E_PEER_LOST);
        // A message that is pushed follows later ones, so a loss can take it and leave those.
        bool all_sent_arrived = (matched && receiver->done && !receiver->trouble) ||
                                receive->status == UCOMM_E_CLOSED || sender->close_status == UCOMM_OK;
        uint32_t passed = matched ? receive->matched : exhausted || unknown ? sender->send_count : 0;
        for (uint32_t message = 0; message < passed; message++) {
            const struct send_entry *send = &sender->sends[message];
            if (taken[message] || !tag_matches(receive, send->tag) ||
                (matched && may_have_been_held(receiver, receive, message, fates[message]))) {
                continue;
            }
            bool arrived = fates[message] == FATE_RECEIVED || (all_sent_arrived && send->outcome.status == UCOMM_OK);
            taken[message] = unknown || (arrived && !fates[message] && unaccounted-- > 0);
            REQUIRE(way, taken[message] || !arrived,
                    "receive %u%s ended \"%s\" with message %d, passing over message %u of %u bytes, which was %s",
                    index, receive->from_any_endpoint ? ", from any endpoint," : "", ucomm_strerror(receive->status),
                    matched ? receive->matched : -1, message, send->shape.length, fate_names[fates[message]]);
        }
        taken[receive->matched] |= receive->fate > FATE_LEFT;
        proven |= exhausted && receive->ignore == UINT64_MAX && sender->close_status == UCOMM_OK;
    }
    board->counts[COUNT_PROVEN_DELIVERIES] += proven;
}

// Whether it ended as one does that is never answered.
static bool lacked_answer(const struct direction *way, const struct request_entry *call)
{
    int status = call->outcome.status;
    return status == UCOMM_E_CLOSED || (status == UCOMM_E_CANCELED && !call->gave_up && way->calm) ||
           (status == UCOMM_E_PEER_LOST && way->receiver->close_status == UCOMM_OK);
}

static void audit_reply(const struct direction *way, uint32_t index)
{
    const struct request_entry *call = &way->sender->requests[index];
    const struct outcome *reply = &way->receiver->served[index].reply;
    int status = call->outcome.status;
    bool agreed = status == UCOMM_OK ? fate_fits(way, reply, FATE_RECEIVED, false)
                                     : reply->status != UCOMM_OK || !lacked_answer(way, call);
    REQUIRE(way, agreed, "call %u ended \"%s\", and its reply of %u bytes \"%s\"%s", index, ucomm_strerror(status),
            call->reply.length, ucomm_strerror(reply->status), sureness(reply));
}

// A handler has checked the order itself, and so that it ran at most once for each.
static void audit_requests(const struct direction *way)
{
    for (uint32_t index = 0; index < way->sender->request_count; index++) {
        const struct request_entry *request = &way->sender->requests[index];
        const struct served_entry *served = &way->receiver->served[index];
        int status = request->outcome.status;
        bool must_have_run = status == UCOMM_OK && way->receiver->done;
        // A call goes on after its handler has run.
        bool is_open = served->fate == FATE_RECEIVED && !request->outcome.refused && request->is_call;
        REQUIRE(way,
                (served->fate ? !request->turned_away && !request->outcome.undelivered : !must_have_run) &&
                    (is_open || !way->receiver->pid || fate_fits(way, &request->outcome, served->fate, false)),
                "request %u, of %u bytes to handler %u, ended \"%s\"%s and was %s", index, request->shape.length,
                request->handler, ucomm_strerror(status), sureness(&request->outcome), fate_names[served->fate]);
        REQUIRE(way, !served->refused_call || !lacked_answer(way, request), "call %u was refused, and ended \"%s\"",
                index, ucomm_strerror(status));
        if (served->replied) {
            audit_reply(way, index);
        }
    }
}

// The reader has checked the bytes and their order. This looks for writes that it never saw, or should not have.
static void audit_bytes(const struct direction *way)
{
    int end = way->receiver->end_of_bytes;
    bool is_due = end == UCOMM_E_CLOSED || (end && way->sender->close_status == UCOMM_OK);
    board->counts[COUNT_PROVEN_BYTE_STREAMS] += is_due && way->sender->write_count > 0;
    for (uint32_t index = way->sender->write_count; index-- > 0;) {
        const struct write_entry *write = &way->sender->writes[index];
        uint32_t read = way->receiver->bytes_read[index];
        bool must_be_read = is_due && (write->outcome.status == UCOMM_OK || write->outcome.gave_up);
        REQUIRE(way,
                write->outcome.status == PENDING || (must_be_read ? read == write->written : read <= write->written),
                "write %u ended \"%s\" with %u of its %u bytes written, and %u were read", index,
                ucomm_strerror(write->outcome.status), write->written, write->length, read);
        is_due |= read > 0;
    }
}

void audit_traffic(const struct ledger *ledger, int sender, bool calm)
{
    struct direction way = {ledger, &ledger->sides[sender], &ledger->sides[!sender], calm};
    uint8_t fates[MAX_MESSAGES] = {FATE_UNSEEN};
    audit_takers(&way, fates);
    audit_order(&way, fates);
    audit_requests(&way);
    audit_bytes(&way);
}
