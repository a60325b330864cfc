/* Puts and gets by an RDMA adapter, for links that have the capability is_one_sided. Remote accesses, long messages and
 * collectives all move this way. UCX's rendezvous and its emulation are never used: the first cannot be abandoned
 * safely, and the second checks nothing and aborts the target when an initiator dies. */
#ifndef UCOMM_LINK_ONE_SIDED_H
#define UCOMM_LINK_ONE_SIDED_H

#include "link/remote_key.h"
#include "ucx/recipes.h"
#include "ucx/registration.h"

/* Returns a hold on a registration of the range, or NULL. `device` is NULL for host memory. A new registration is
 * counted in `traffic`, and a refusal becomes the reason of the link's path. */
struct registration *link_register(struct link *link, void *bytes, size_t length, const struct device *device,
                                   ucomm_counters *traffic);

/* The same, but it only looks in the cache. */
struct registration *link_find_registration(struct link *link, void *bytes, size_t length);

/* Whether a registration of that much host memory would stay in the cache. */
bool link_can_cache(struct link *link, size_t length);

/* Why the link now copies such memory, or NULL. Any RDMA link answers this, one-sided or not. */
const char *link_why_no_zero_copy(struct link *link, bool is_on_device);

#define BOUNCE_SIZE (512 * KIB)

/* Registered memory of the link's own, for bytes that cannot move from or to the user's buffer. */
struct bounce {
    uint8_t *bytes; /* NULL if there is none */
    struct registration *registration;
};

/* Returns false without memory or room to register it. The second takes an empty one too, and a link that is NULL. */
bool link_take_bounce(struct link *link, struct bounce *bounce);
void link_return_bounce(struct link *link, struct bounce *bounce);

/* Puts, or gets, that complete together. The batches of a link take turns. From when a batch is started until it has
 * ended or the link is destroyed, it must stay in place, and so must its buffers, keys and registrations. If a put or a
 * get fails, so does the link, and the batch never ends. */
struct one_sided_batch {
    struct list node; /* in one of the link's queues */
    struct link *link;
    bool is_put;
    struct byte_queue blocks; /* that have yet to be issued */
    unsigned open;            /* puts or gets that UCX has */
    bool is_under_way;

    /* Called from the link's poller. The buffers are free; a put may have yet to land. */
    void (*ended)(struct one_sided_batch *batch);
};

struct one_sided_block {
    uint8_t *buffer;
    struct registration *registration; /* of the buffer. Without one, host memory is copied in small pieces */
    const struct link_rkey *key;
    uint64_t address;
    size_t length; /* at least RDMA_ZERO_COPY_MIN if the buffer is on a device */
};

void one_sided_init(struct one_sided_batch *batch, struct link *link, bool is_put,
                    void (*ended)(struct one_sided_batch *batch));

/* Without memory it fails the link. */
void one_sided_add(struct one_sided_batch *batch, struct one_sided_block block);
void one_sided_start(struct one_sided_batch *batch);

/* Starts an empty batch, which ends once the link's earlier puts are in the peer's memory. */
void one_sided_flush(struct one_sided_batch *batch);

/* Drops what has not been issued. A batch that is under way still ends, once the adapter has finished the rest. */
void one_sided_cut_short(struct one_sided_batch *batch);

#endif
