/* Whether, and over which of a connection's links, a payload can move straight between the users' buffers. */
#include "base/log.h"
#include "link/link_set.h"
#include "ucomm/inspect.h"

/* Why there can be no device link, or NULL. */
static const char *device_link_objection(const struct link_set *set)
{
    if (set->kind->device_kind == NULL) {
        return "only the shared-memory and RDMA links can move device memory directly";
    }
    if (set->owner.ours->identity.pid == set->owner.theirs->identity.pid) {
        return "CUDA IPC cannot be used within one process";
    }
    return set->device.state == SETUP_FAILED ? set->device.failure.cause
                                             : set->kind->device_kind->objection(set->owner.worker->context);
}

bool link_set_suits_zero_copy(struct link_set *set, const struct place *place, size_t length)
{
    struct link *link = set->link;
    if (length <= link->shape.fragment) {
        return false;
    }
    if (link->backend->zero_copy != NULL) {
        return link->backend->zero_copy->takes(link, place);
    }
    if (place->device == NULL || !place->suits_ucx || device_link_objection(set) != NULL) {
        return false;
    }
    if (set->owner.device == NULL) {
        set->owner.device = place->device;
    }
    return set->owner.device == place->device;
}

enum zero_copy_answer link_set_request_zero_copy(struct link_set *set, const struct place *place, size_t length)
{
    if (set->link == NULL) {
        return ZERO_COPY_WAIT;
    }
    if (!link_set_suits_zero_copy(set, place, length)) {
        return ZERO_COPY_NO;
    }
    if (set->link->backend->zero_copy != NULL || set->device.state == SETUP_UP) {
        return ZERO_COPY_YES;
    }
    set->wants_device_link = true;
    link_report_change(set->link);
    return ZERO_COPY_WAIT;
}

struct link *link_set_zero_copy_link(const struct link_set *set)
{
    if (set->link != NULL && set->link->backend->zero_copy != NULL) {
        return set->link;
    }
    /* The peer's CTS travels on the data link, and can overtake its LINK_READY on the socket. */
    return set->device.state >= SETUP_READY ? set->device.link : NULL;
}

int link_set_describe_path(const struct link_set *set, bool is_on_device, const char **reason)
{
    const struct zero_copy_backend *own = set->link->backend->zero_copy;
    const char *objection = "";
    if (own != NULL) {
        objection = own->objection(set->link, is_on_device);
    } else if (is_on_device && set->device.state == SETUP_UP) {
        objection = NULL;
    } else if (is_on_device && (objection = device_link_objection(set)) == NULL) {
        objection = "CUDA IPC is not set up: no large message has gone from cudaMalloc memory to cudaMalloc memory "
                    "yet, or the peer's UCX does not offer it";
    }
    *reason = objection != NULL ? objection : "";
    if (objection == NULL) {
        return own != NULL ? UCOMM_PATH_RDMA : UCOMM_PATH_CUDA_IPC;
    }
    return is_on_device ? UCOMM_PATH_STAGED : UCOMM_PATH_COPIED;
}

void link_set_take_device_frame(struct link_set *set, const struct wire_frame *frame)
{
    const struct link_kind *kind = set->kind->device_kind;
    if (kind == NULL || frame->word != kind->id) {
        return; /* left over from a link that was given up */
    }
    if (set->device.state == SETUP_IDLE) {
        link_setup_start(&set->device, kind, &set->owner, 0);
    }
    link_setup_take(&set->device, frame);
    link_report_change(set->link);
}

bool link_set_advance_device_link(struct link_set *set)
{
    struct link_setup *setup = &set->device;
    if (setup->state == SETUP_IDLE && set->wants_device_link) {
        link_setup_start(setup, set->kind->device_kind, &set->owner, 0);
    }
    link_setup_advance(setup);
    if (setup->state < SETUP_UP || set->has_reported_device_link) {
        return false;
    }
    set->has_reported_device_link = true;
    if (setup->state == SETUP_FAILED ||
        setup->link->backend->start(setup->link, set->transports, sizeof set->transports, &setup->failure) !=
            UCOMM_OK) {
        log_line(UCOMM_LOG_WARNING, "%s with %s: %s", setup->kind->name, set->owner.peer_text, setup->failure.cause);
    }
    return true;
}
