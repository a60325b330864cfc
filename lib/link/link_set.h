/* The links of one connection: choosing the data link, and finding the zero-copy path.
 *
 * Both sides walk the same table of kinds, and keep the first link that comes up. Kinds that the two hellos rule out
 * are not tried. If only one side knows that a kind cannot work, that side sends LINK_FAILED.
 *
 * A data link may move zero-copy parts itself, as RDMA does. Shared memory instead adds a device link, with CUDA IPC,
 * when a receiver first has a use for it: most connections never do, and it would slow their polling.
 */
#ifndef UCOMM_LINK_LINK_SET_H
#define UCOMM_LINK_LINK_SET_H

#include "link/setup.h"

#define TRANSPORTS_MAX 192

/* Set `owner` and `deadline`, and leave the rest zero. */
struct link_set {
    struct link *link;            /* the data link, from when it is up until the set is stopped */
    const struct link_kind *kind; /* the data link's; NULL unless one has been up */
    struct link_owner owner;
    struct link_setup data;
    uint64_t deadline;     /* of the whole handshake */
    unsigned kinds_passed; /* the ids of those that have been tried or skipped */
    bool lacked_resources;

    struct link_setup device;
    bool wants_device_link;
    bool has_reported_device_link;

    char transports[TRANSPORTS_MAX];
    char reason[CAUSE_MAX]; /* why each better link was passed over */
};

/* Fills in what our hello says of links. */
void link_set_offer(struct link_set *set, struct hello *ours);

/* Goes on choosing, once both hellos are known and until `link` is set. Call it with each WIRE_LINK_* frame, and with
 * NULL at first and whenever the socket's on_change task runs. It fails when no kind is left. */
int link_set_choose(struct link_set *set, const struct wire_frame *frame, struct failure *failure);

/* The failure of a link that has been up, or NULL. */
const struct failure *link_set_failure(const struct link_set *set);

/* Destroys the links. Not from a poller. */
void link_set_stop(struct link_set *set);

/* The rest is in zero_copy_path.c. For the sender: whether its buffer could go by zero-copy. The data link is up. */
bool link_set_suits_zero_copy(struct link_set *set, const struct place *place, size_t length);

enum zero_copy_answer {
    ZERO_COPY_NO,
    ZERO_COPY_YES,
    ZERO_COPY_WAIT /* ask again when the session opens, or when the device link has come up or failed */
};

/* For the receiver, once the sender has said yes. */
enum zero_copy_answer link_set_request_zero_copy(struct link_set *set, const struct place *place, size_t length);

/* The link to send the parts on, or NULL if the peer cannot have been told ZERO_COPY_YES. */
struct link *link_set_zero_copy_link(const struct link_set *set);

/* With CUDA IPC the receiver can read a buffer that its sender has given up and reused. The sender's SEAL confirms that
 * the buffer stayed valid. Where an adapter moves the bytes, giving up takes the access away. */
static inline bool link_set_needs_seal(const struct link_set *set)
{
    return set->link == NULL || set->link->capabilities.maps_memory;
}

/* Returns the UCOMM_PATH_* value of such memory, and why it is not a faster one. The data link is up. */
int link_set_describe_path(const struct link_set *set, bool is_on_device, const char **reason);

/* Once the data link is up, these set up the device link. The first takes a WIRE_LINK_* frame. The second is for the
 * socket's on_change task, and returns true once: when the device link has come up or failed. */
void link_set_take_device_frame(struct link_set *set, const struct wire_frame *frame);
bool link_set_advance_device_link(struct link_set *set);

#endif
