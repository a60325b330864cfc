#include "connection/link_setup.h"

#include "connection/hello.h"
#include "link/socket_link.h"
#include "ucomm/endpoint.h"

void link_setup_stop(struct link_setup *setup)
{
    if (setup->link != NULL) {
        timer_stop(setup->socket->engine, &setup->timer);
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

/* With the cause in setup->failure. */
static void give_up(struct link_setup *setup)
{
    uint8_t bytes[WIRE_STATUS_SIZE_MAX];
    struct wire_frame frame = link_failure_encode(setup->id, &setup->failure, bytes);
    wire_socket_send(setup->socket, &frame);
    mark_failed(setup);
}

const char *link_setup_delay_hint(const struct link_setup *setup)
{
    return setup->id == UCOMM_LINK_TCP ? " (a firewall or a mapped port may keep UCX from its own tcp port)" : "";
}

static void took_too_long(struct timer *timer)
{
    struct link_setup *setup = CONTAINER_OF(timer, struct link_setup, timer);
    failure_record(&setup->failure, UCOMM_E_UNREACHABLE, "it did not come up in time%s", link_setup_delay_hint(setup));
    give_up(setup);
}

static uint64_t geometry(const struct link *link)
{
    return (uint64_t)link->shape.window << 32 | link->shape.data_fragment;
}

static int say_address(struct link_setup *setup)
{
    static const uint8_t room[LINK_ADDRESS_PREFIX_SIZE];
    struct byte_queue bytes = {0};
    int status = byte_queue_push(&bytes, room, sizeof room) ? ucx_link_address(setup->link, &bytes, &setup->failure)
                                                            : FAIL_NO_MEMORY(&setup->failure);
    if (status == UCOMM_OK) {
        struct wire_frame frame = link_address_encode(setup->id, geometry(setup->link), bytes.memory, bytes.size);
        wire_socket_send(setup->socket, &frame);
    }
    byte_queue_clear(&bytes);
    return status;
}

static void say_ready(struct link_setup *setup)
{
    timer_stop(setup->socket->engine, &setup->timer);
    wire_socket_signal(setup->socket, WIRE_LINK_READY, setup->id);
    setup->step = SAID_READY;
}

static void reset(struct link_setup *setup, struct wire_socket *socket, unsigned id)
{
    *setup = (struct link_setup){.socket = socket, .id = id, .state = SETUP_RUNNING, .timer.expire = took_too_long};
}

void link_setup_decline(struct link_setup *setup, struct wire_socket *socket, unsigned id,
                        const struct failure *failure)
{
    reset(setup, socket, id);
    setup->failure = *failure;
    give_up(setup);
}

void link_setup_start(struct link_setup *setup, struct wire_socket *socket, unsigned id,
                      const struct ucx_link_request *request, uint64_t deadline)
{
    reset(setup, socket, id);
    if (id == UCOMM_LINK_SOCKET) {
        setup->link = socket_link_open(socket, request->client);
        if (setup->link != NULL) {
            say_ready(setup);
        } else {
            failure_record(&setup->failure, UCOMM_E_NO_RESOURCE, "out of memory");
            give_up(setup);
        }
    } else if (ucx_link_open(request, &setup->link, &setup->failure) != UCOMM_OK || say_address(setup) != UCOMM_OK) {
        give_up(setup);
    } else if (deadline != 0) {
        timer_start(socket->engine, &setup->timer, deadline);
    }
}

static bool has_link_failed(const struct link_setup *setup)
{
    return setup->link->failure.status != UCOMM_OK;
}

static void take_steps(struct link_setup *setup)
{
    if (setup->step == SAID_ADDRESS && !has_link_failed(setup) && ucx_link_is_flushed(setup->link)) {
        wire_socket_signal(setup->socket, WIRE_LINK_FLUSHED, setup->id);
        setup->step = SAID_FLUSHED;
    }
    if (setup->step == SAID_FLUSHED && !has_link_failed(setup) && setup->peer_is_flushed) {
        ucx_link_warm_up(setup->link);
        setup->step = SENT_WARM_UP;
    }
    if (setup->step == SENT_WARM_UP && !has_link_failed(setup) && ucx_link_is_warm(setup->link)) {
        ucx_link_finish_set_up(setup->link);
        if (!has_link_failed(setup)) {
            say_ready(setup);
        }
    }
}

void link_setup_advance(struct link_setup *setup)
{
    if (setup->state != SETUP_RUNNING) {
        return;
    }
    take_steps(setup);
    if (setup->step != SAID_READY && has_link_failed(setup)) {
        setup->failure = setup->link->failure;
        give_up(setup);
    } else if (setup->step == SAID_READY && setup->peer_is_ready) {
        setup->state = SETUP_UP;
    }
}

static void take_address(struct link_setup *setup, const struct wire_frame *frame)
{
    const uint8_t *address;
    if (setup->step != SAID_ADDRESS || setup->has_peer_address) {
        return;
    }
    setup->has_peer_address = true;
    if (link_address_decode(frame, geometry(setup->link), &address, &setup->failure) == UCOMM_OK) {
        ucx_link_connect(setup->link, address, frame->length - LINK_ADDRESS_PREFIX_SIZE);
    } else {
        give_up(setup);
    }
}

void link_setup_take(struct link_setup *setup, const struct wire_frame *frame)
{
    if (setup->state != SETUP_RUNNING || frame->word != setup->id) {
        return;
    }
    if (frame->type == WIRE_LINK_ADDRESS) {
        take_address(setup, frame);
    } else if (frame->type == WIRE_LINK_FLUSHED) {
        setup->peer_is_flushed = true;
    } else if (frame->type == WIRE_LINK_READY) {
        setup->peer_is_ready = true;
    } else {
        link_failure_decode(frame, &setup->failure);
        mark_failed(setup);
    }
    link_setup_advance(setup);
}
