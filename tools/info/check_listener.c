/* The listener of a check. */
#include "check.h"
#include "common/buffer.h"
#include "common/json.h"
#include "common/must.h"
#include "loopback_name.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct server {
    check_side side;
    ucomm_listener *listener; /* until the first connection ends */
    ucomm_endpoint *first;
    bool is_quiet; /* because the client prints to the same terminal */
    int exit_status;
} server;

/* A connected client. It has one operation pending at a time. */
typedef struct client {
    server *host;
    buffer space;
    char refusal[CHECK_TEXT_MAX / 2];
} client;

static void await_message(client *self, ucomm_endpoint *endpoint);

static void drop_client(client *self, ucomm_endpoint *endpoint, const char *problem)
{
    server *host = self->host;
    if (endpoint == host->first) {
        if (problem && !host->is_quiet) {
            warnx("%s", problem);
        }
        host->exit_status = problem ? EXIT_FAILURE : EXIT_SUCCESS;
        host->first = NULL;
        must(ucomm_listener_close(host->listener));
        host->listener = NULL;
    }
    ucomm_endpoint_close(endpoint, NULL, NULL, NULL);
    buffer_destroy(&self->space);
    free(self);
}

static void answered(const ucomm_result *result, void *self)
{
    if (result->status != UCOMM_OK) {
        drop_client(self, result->endpoint, result->message);
    } else {
        await_message(self, result->endpoint);
    }
}

static void answer(client *self, const ucomm_result *question, const void *data, size_t length)
{
    ucomm_op_options options = {.struct_size = sizeof options, .tag = question->tag};
    if (ucomm_send(question->endpoint, data, length, &options, answered, self) != UCOMM_OK) {
        drop_client(self, question->endpoint, ucomm_last_error());
    }
}

static void change_memory(client *self, uint32_t memory)
{
    buffer_destroy(&self->space);
    const char *problem = buffer_create(&self->space, CHECK_SIZE, memory, self->host->side.device);
    snprintf(self->refusal, sizeof self->refusal, "%s", problem ? problem : "");
    if (problem) {
        buffer_destroy(&self->space);
    }
}

static void received(const ucomm_result *result, void *arg)
{
    client *self = arg;
    bool is_withdrawn = result->status == UCOMM_E_CANCELED; /* unless we are shutting down */
    if (is_withdrawn || (result->status == UCOMM_OK && result->tag == TAG_SINK)) {
        await_message(self, result->endpoint);
    } else if (result->status != UCOMM_OK) {
        drop_client(self, result->endpoint, result->status == UCOMM_E_CLOSED ? NULL : result->message);
    } else if (result->tag == TAG_USE_HOST || result->tag == TAG_USE_CUDA) {
        change_memory(self, result->tag == TAG_USE_CUDA ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST);
        answer(self, result, self->refusal, strlen(self->refusal));
    } else if (result->tag == TAG_ECHO) {
        answer(self, result, self->space.data, result->length);
    } else {
        drop_client(self, result->endpoint, "the client is not `ucomm-info check`");
    }
}

static void await_message(client *self, ucomm_endpoint *endpoint)
{
    ucomm_op_options options = {.struct_size = sizeof options, .tag_ignore = UINT64_MAX};
    if (ucomm_recv(endpoint, self->space.data, self->space.size, &options, received, self) != UCOMM_OK) {
        drop_client(self, endpoint, ucomm_last_error());
    }
}

static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    server *host = arg;
    client *self = calloc(1, sizeof *self);
    if (!self) {
        errx(EXIT_FAILURE, "out of memory");
    }
    self->host = host;
    if (host->listener && !host->first) {
        host->first = endpoint;
    }
    await_message(self, endpoint);
}

static void announce(const ucomm_listener *listener, const memlock *limit, const char *given, bool json)
{
    const char *address = ucomm_listener_address(listener);
    const char *advice[2] = {loopback_name_of_listener(given, address)};
    size_t count = advice[0] != NULL;
    if (limit->binds) {
        advice[count++] = limit->advice;
    }
    char target[UCOMM_WORKER_ADDRESS_MAX];
    char host[UCOMM_ADDRESS_MAX];
    bool is_on_every_address = strstr(address, "[::]:") == address || strstr(address, "0.0.0.0:") == address;
    if (is_on_every_address && ucomm_host_address(NULL, host, sizeof host) == UCOMM_OK) {
        snprintf(target, sizeof target, "%s%s", host, strrchr(address, ':'));
    } else {
        snprintf(target, sizeof target, "%s", address);
    }
    if (json) {
        json_open(NULL, '{');
        json_text("listening", address);
        json_text("connect_to", target);
        memlock_json(limit);
        json_open("advice", '[');
        for (size_t i = 0; i < count; i++) {
            json_text(NULL, advice[i]);
        }
        json_close(']');
        json_close('}');
    } else {
        printf("listening on %s\nOn the other side, run: ucomm-info check '%s'\n", address, target);
        for (size_t i = 0; i < count; i++) {
            printf("%s- %s\n", i == 0 ? "\nWhat to change:\n" : "", advice[i]);
        }
    }
    fflush(stdout);
}

int check_listen(const info_options *options, const char *address, int to_parent)
{
    server host = {.side = check_side_open(options, to_parent >= 0), .is_quiet = to_parent >= 0};
    must(ucomm_listen(host.side.worker, address, NULL, on_accept, &host, &host.listener));
    if (to_parent >= 0) {
        dprintf(to_parent, "%s", ucomm_listener_address(host.listener));
        close(to_parent);
    } else {
        memlock limit = memlock_find(host.side.context);
        announce(host.listener, &limit, address, options->json);
    }
    must(ucomm_worker_run(host.side.worker));
    check_side_close(&host.side);
    return host.exit_status;
}
