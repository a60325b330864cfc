/* Has the socket that won a dialer's race prove itself. */
#include "net/dialer_internal.h"
#include "net/wire_status.h"

#include <netinet/tcp.h>

void dialer_stop_authenticating(struct dialer *dialer, const struct wire_frame *last)
{
    if (dialer_is_authenticating(dialer)) {
        authentication_stop(&dialer->authentication, last);
        dialer->authentication.engine = NULL;
        task_cancel(&dialer->authenticate);
    }
}

static void finish_authenticating(struct dialer *dialer)
{
    struct tls *tls;
    int fd = authentication_finish(&dialer->authentication, &tls);
    dialer->authentication.engine = NULL;
    task_cancel(&dialer->authenticate);
    dialer->done(dialer->owner, fd, tls);
}

static void authenticate(struct task *task)
{
    struct dialer *dialer = CONTAINER_OF(task, struct dialer, authenticate);
    if (!engine_begin_chore(dialer->engine, task)) {
        return;
    }
    struct failure failure;
    int status = authentication_step(&dialer->authentication, &failure);
    engine_note_long_work(dialer->engine);
    if (status == UCOMM_OK) {
        finish_authenticating(dialer);
    } else if (status != UCOMM_E_BUSY) {
        dialer_stop_authenticating(dialer, NULL);
        dialer_go_on_after(dialer, &failure);
    }
}

static void authenticate_soon(struct watch *watch)
{
    struct dialer *dialer = CONTAINER_OF(watch, struct dialer, authentication.watch);
    watch_stop(dialer->engine, watch);
    task_queue(dialer->engine, &dialer->authenticate);
}

static int take_refusal(struct authentication *authentication, const struct wire_frame *frame, struct failure *failure)
{
    (void)authentication;
    return refusal_decode(frame, failure);
}

/* What the listener's certificate must name, unless the setting peer-name says otherwise. */
static const char *name_dialled_host(struct dialer *dialer, const union socket_address *target)
{
    const struct address *address = &dialer->address;
    if (address->is_unix || (address->listener_id == 0 && address->host[0] == '\0')) {
        return "localhost";
    }
    if (address->known.count == 0) {
        return address->host;
    }
    socket_address_format_host(target, dialer->reached_host);
    char *bare = dialer->reached_host + (dialer->reached_host[0] == '[');
    bare[strcspn(bare, "%]")] = '\0';
    return bare;
}

void dialer_start_authenticating(struct dialer *dialer, int fd, const union socket_address *target)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    socket_keep_alive(fd);
    dialer->authentication = (struct authentication){.engine = dialer->engine,
                                                     .watch = {.fd = fd, .ready = authenticate_soon},
                                                     .context = dialer->tls,
                                                     .dialled_host = name_dialled_host(dialer, target),
                                                     .take_last_frame = take_refusal};
    task_init(&dialer->authenticate, authenticate);
    task_queue(dialer->engine, &dialer->authenticate);
}

void dialer_stop_waiting(struct dialer *dialer, const struct wire_frame *note)
{
    struct authentication *authentication = &dialer->authentication;
    if (authentication->has_shaken_hands && authentication->output.size == 0) {
        finish_authenticating(dialer);
    } else {
        dialer_stop_authenticating(dialer, note);
    }
}
