/* The counters of an endpoint, and their sums over a worker. */
#include "base/options.h"
#include "endpoint/endpoint.h"
#include "message/unexpected.h"

static void add_memory(ucomm_counters *counters, const struct session *session)
{
    for (size_t number = LANE_TAGGED; number <= LANE_BYTES; number++) {
        const struct channel *channel = session->lanes[number] != NULL ? channel_of(session->lanes[number]) : NULL;
        for (size_t kind = 0; channel != NULL && kind < CREDIT_KINDS; kind++) {
            counters->held_bytes += channel->receiver.credit[kind].held;
            counters->credit_bytes +=
                session_has_ended(session) ? 0 : credit_set_aside(&channel->receiver.credit[kind]);
        }
        counters->held_bytes += channel != NULL && number == LANE_REQUESTS ? dispatcher_held(channel) : 0;
    }
}

static void add_present_state(ucomm_counters *counters, const struct session *session)
{
    static const enum lane_number lanes[] = {LANE_TAGGED, LANE_REQUESTS};
    counters->endpoints++;
    add_memory(counters, session);
    counters->queued_bytes += session->queued_bytes;
    counters->open_calls += session->calls_unanswered;
    if (session->link != NULL) {
        link_set_count(&session->connection->links, counters);
    }
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        struct lane *lane = session->lanes[lanes[i]];
        if (lane == NULL) {
            continue;
        }
        LIST_FOR_EACH (node, &channel_of(lane)->receiver.messages.entries) {
            counters->unclaimed_messages++;
            counters->unclaimed_bytes += unexpected_at(node)->length;
        }
    }
}

static int hand_over(ucomm_counters known, const struct error_counts *errors, ucomm_counters *counters)
{
    TRY_NOT_NULL(counters, "the place for the counters");
    known.operations_timed_out = errors->timed_out;
    known.operations_canceled = errors->canceled;
    known.operations_failed = errors->failed;
    return options_write(counters, &known, sizeof known, "ucomm_counters");
}

int ucomm_endpoint_counters(const ucomm_endpoint *endpoint, ucomm_counters *counters)
{
    TRY(process_check_handle(endpoint, "the endpoint"));
    ucomm_counters known = endpoint->session.traffic;
    known.memory_limit = endpoint->worker->context->budget.limit;
    add_present_state(&known, &endpoint->session);
    return hand_over(known, &endpoint->owner.errors, counters);
}

int ucomm_worker_counters(const ucomm_worker *worker, ucomm_counters *counters)
{
    TRY(process_check_handle(worker, "the worker"));
    ucomm_counters known = worker->past_traffic;
    known.memory_limit = worker->context->budget.limit;
    known.unproven_peers = worker->unproven_peers;
    LIST_FOR_EACH (node, &worker->endpoints) {
        const struct session *session = &CONTAINER_OF(node, ucomm_endpoint, node)->session;
        add_present_state(&known, session);
        traffic_add(&known, &session->traffic);
    }
    return hand_over(known, &worker->operations.errors, counters);
}
