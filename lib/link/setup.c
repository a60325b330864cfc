#include "link/setup.h"

/* A LINK_ADDRESS starts with a checksum and the geometry: UCX trusts an address blindly, and two sides with different
 * fragment sizes hang or crash. */
enum {
    AT_GEOMETRY = 8,
    AT_ADDRESS = 16
};

/* A step of UCX's takes up to a millisecond or two. */
static void note_step(const struct link_setup *setup)
{
    if (setup->link->backend->handles != NULL) {
        engine_note_long_work(setup->socket->engine);
    }
}

void link_setup_stop(struct link_setup *setup)
{
    byte_queue_clear(&setup->peers_address);
    if (setup->link != NULL) {
        timer_stop(setup->socket->engine, &setup->timer);
        note_step(setup);
        link_destroy(setup->link);
        setup->link = NULL;
    }
}

static void mark_failed(struct link_setup *setup)
{
    link_setup_stop(setup);
    setup->state = SETUP_FAILED;
    task_queue(setup->socket->engine, setup->socket->on_change);
}

/* The cause is in setup->failure. */
static void give_up(struct link_setup *setup)
{
    ASSERT(setup->state < SETUP_READY);
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame =
        wire_status_encode(WIRE_LINK_FAILED, setup->kind->id, setup->failure.status, setup->failure.cause, bytes);
    wire_socket_send(setup->socket, &frame);
    mark_failed(setup);
}

static void took_too_long(struct timer *timer)
{
    struct link_setup *setup = CONTAINER_OF(timer, struct link_setup, timer);
    failure_record(&setup->failure, UCOMM_E_UNREACHABLE, "it did not come up in time%s", link_setup_stall_hint(setup));
    link_fail(setup->link, &setup->failure);
    give_up(setup);
}

/* An attempt leaves half of the remaining time to the kinds behind it. */
static void start_clock(struct link_setup *setup)
{
    const struct setup_backend *backend = setup->link->backend->setup;
    if (setup->timeout != 0 && !timer_is_running(&setup->timer) &&
        (backend->is_queued == NULL || !backend->is_queued(setup->link))) {
        uint64_t now = clock_now();
        uint64_t half_of_rest = excess_over(setup->handshake_deadline, now) / 2;
        timer_start(setup->socket->engine, &setup->timer, now + smaller(setup->timeout, half_of_rest));
    }
}

static uint64_t geometry_of(const struct link *link)
{
    return link->shape.data_fragment;
}

static int send_address(struct link_setup *setup)
{
    struct byte_queue bytes = {0};
    int status = byte_queue_push(&bytes, (uint8_t[AT_ADDRESS]){0}, AT_ADDRESS)
                     ? setup->link->backend->setup->address(setup->link, &bytes, &setup->failure)
                     : FAIL_NO_MEMORY(&setup->failure);
    if (status == UCOMM_OK) {
        store_le(bytes.memory + AT_GEOMETRY, 8, geometry_of(setup->link));
        store_le(bytes.memory, 8, checksum(bytes.memory + AT_GEOMETRY, bytes.size - AT_GEOMETRY));
        wire_socket_send(setup->socket, &(struct wire_frame){.type = WIRE_LINK_ADDRESS,
                                                             .length = (uint32_t)bytes.size,
                                                             .word = setup->kind->id,
                                                             .payload = bytes.memory});
    }
    byte_queue_clear(&bytes);
    return status;
}

int link_address_decode(const struct wire_frame *frame, uint64_t geometry, const uint8_t **address,
                        struct failure *failure)
{
    if (frame->length <= AT_ADDRESS ||
        load_le(frame->payload, 8) != checksum(frame->payload + AT_GEOMETRY, frame->length - AT_GEOMETRY)) {
        return FAIL(failure, UCOMM_E_PROTOCOL, "the link's address is damaged");
    }
    if (load_le(frame->payload + AT_GEOMETRY, 8) != geometry) {
        return FAIL(failure, UCOMM_E_UNREACHABLE, "the two sides use different fragment sizes");
    }
    *address = frame->payload + AT_ADDRESS;
    return UCOMM_OK;
}

static void send_ready(struct link_setup *setup)
{
    timer_stop(setup->socket->engine, &setup->timer);
    wire_socket_signal(setup->socket, WIRE_LINK_READY, setup->kind->id);
    setup->state = SETUP_READY;
}

void link_setup_start(struct link_setup *setup, const struct link_kind *kind, const struct link_owner *owner,
                      uint64_t timeout, uint64_t handshake_deadline)
{
    ASSERT(setup->link == NULL);
    *setup = (struct link_setup){.kind = kind,
                                 .socket = owner->socket,
                                 .state = SETUP_OPENING,
                                 .timeout = timeout,
                                 .handshake_deadline = handshake_deadline,
                                 .timer.expire = took_too_long};
    if (kind->open(owner, &setup->link, &setup->failure) != UCOMM_OK) {
        give_up(setup);
    } else if (setup->link->backend->setup == NULL) {
        send_ready(setup);
    } else {
        link_setup_advance(setup);
    }
}

static void swap_addresses(struct link_setup *setup)
{
    struct link *link = setup->link;
    const struct setup_backend *backend = link->backend->setup;
    if (setup->state == SETUP_OPENING && !link_has_failed(link) &&
        (backend->is_open == NULL || backend->is_open(link))) {
        setup->state = backend->address != NULL ? SETUP_OPENED : SETUP_CONNECTING;
        if (backend->address != NULL && send_address(setup) != UCOMM_OK) {
            link_fail(link, &setup->failure);
        }
    }
    if (setup->state == SETUP_OPENED && !link_has_failed(link) && setup->peers_address.size > 0) {
        setup->state = SETUP_CONNECTING;
        note_step(setup);
        backend->connect(link, byte_queue_front(&setup->peers_address), setup->peers_address.size);
        byte_queue_clear(&setup->peers_address);
    }
}

void link_setup_advance(struct link_setup *setup)
{
    struct link *link = setup->link;
    if (!link_setup_is_running(setup)) {
        return;
    }
    swap_addresses(setup);
    if (setup->state == SETUP_CONNECTING && !link_has_failed(link) &&
        link->backend->setup->is_connected(link, setup->peer_state >= SETUP_CONNECTED)) {
        wire_socket_signal(setup->socket, WIRE_LINK_FLUSHED, setup->kind->id);
        setup->state = SETUP_CONNECTED;
    }
    if (setup->state == SETUP_CONNECTED && setup->peer_state >= SETUP_CONNECTED && !link_has_failed(link) &&
        (link->backend->setup->finish == NULL || link->backend->setup->finish(link))) {
        send_ready(setup);
    }
    if (setup->state != SETUP_READY && link_has_failed(link)) {
        setup->failure = link->failure;
        give_up(setup);
    } else if (setup->state == SETUP_READY && setup->peer_state == SETUP_READY) {
        setup->state = SETUP_UP;
    } else if (setup->state != SETUP_READY && setup->state != SETUP_OPENING) {
        start_clock(setup);
    }
}

static void take_address(struct link_setup *setup, const struct wire_frame *frame)
{
    const uint8_t *address;
    if (setup->state > SETUP_OPENED || setup->peers_address.size > 0) {
        return;
    }
    if (link_address_decode(frame, geometry_of(setup->link), &address, &setup->failure) != UCOMM_OK) {
        give_up(setup);
    } else if (!byte_queue_push(&setup->peers_address, address, frame->length - AT_ADDRESS)) {
        link_run_out_of_memory(setup->link);
    }
}

void link_setup_take(struct link_setup *setup, const struct wire_frame *frame)
{
    ASSERT(wire_is_of_link_setup(frame));
    if (!link_setup_is_running(setup) || frame->word != setup->kind->id) {
        return;
    }
    if (frame->type == WIRE_LINK_ADDRESS) {
        take_address(setup, frame);
    } else if (frame->type == WIRE_LINK_FAILED) {
        wire_status_decode(frame, UCOMM_E_UNREACHABLE, (const int[]){UCOMM_E_NO_RESOURCE, 0}, "at the peer",
                           &setup->failure);
        mark_failed(setup);
    } else {
        setup->peer_state = frame->type == WIRE_LINK_READY ? SETUP_READY : SETUP_CONNECTED;
    }
    link_setup_advance(setup);
}
