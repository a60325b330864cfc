/* A session's lane for remote access. It has an initiator's half and a target's, which share nothing but the link. */
#ifndef UCOMM_RMA_RMA_LANE_H
#define UCOMM_RMA_RMA_LANE_H

#include "base/id_index.h"
#include "rma/protocol.h"
#include "rma/registry.h"
#include "transfer/transfer.h"

struct initiator {
    struct list waiting;    /* accesses that have not begun, in the order posted */
    struct list begun;      /* those that have more to issue, in the same order */
    struct list turns;      /* of those that have begun */
    bool is_turn_of_begun;  /* rather than of the first that waits */
    struct list flushes;    /* those that wait only for earlier accesses */
    struct list issued;     /* requests on any path, in order, until they have landed or failed */
    struct list unsent;     /* the served ones, until all of each has gone, */
    struct list unanswered; /* and from then on */
    struct transfer_queue puts;
    struct transfer_queue gets;
    struct list remotes;
    struct id_index recallable; /* those that are not known to be revoked */
    struct id_index mapped;     /* their region_views, by the address at the target */
    unsigned liveness_fd_count; /* how many of them keep the control socket open */
    bool owes_its_end;          /* the last of them must call shutdown(), since the target's half has a duplicate too */
    struct task task;
    uint64_t next_serial;

    /* Of the issued requests. */
    unsigned requests;
    unsigned chunks;
    unsigned attaches;
    unsigned direct_requests;
    size_t bytes;

    int unreported_status; /* a failure that no callback could tell, kept for the next flush */
    const char *unreported_cause;
};

struct target {
    struct list requests; /* requests that have not been answered, in order */
    unsigned request_count;
    struct transfer_queue puts;
    struct transfer_queue gets;
    struct transfer_queue atomics;  /* on device memory */
    struct target_request *filling; /* the put whose data is arriving */
    struct list notifications;      /* answered requests that the user has yet to hear of */
    struct task notifier;
    bool may_notify;              /* the user has been given the endpoint */
    bool has_warned;              /* that an attach has failed */
    bool has_warned_of_narrowing; /* apart, since that warning is expected and must not hide a failure */
    struct list tied_keys;        /* that only this lane may use, until they are revoked */
    struct list attachments;
    struct liveness_fd *liveness_fd; /* once a peer on this host has had direct access */
};

struct rma_lane {
    struct lane lane;
    struct registry *registry;
    struct list node;
    bool target_writes_first;
    struct initiator initiator;
    struct target target;
};

/* Without memory the session is left without one. */
void rma_open_lane(struct session *session);

/* The `label` of outgoing transfers. A link packs SHORT_DATA with other frames, where it would send DATA alone. */
void rma_label_fragment(const struct transfer *transfer, struct wire_frame *fragment);

static inline struct rma_lane *rma_lane_of(const struct lane *lane)
{
    return CONTAINER_OF(lane, struct rma_lane, lane);
}

static inline ucomm_counters *rma_lane_traffic(const struct rma_lane *lane)
{
    return &lane->lane.session->traffic;
}

static inline bool rma_lane_has_ended(const struct rma_lane *lane)
{
    return session_has_ended(lane->lane.session);
}

#endif
