#include "crowd.h"

#include "pattern.h"
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

typedef struct echo_session {
    echo_server *server;
    char buffer[];
} echo_session;

static void send_back(const ucomm_result *result, void *arg);

static void free_session(const ucomm_result *result, void *arg)
{
    (void)result;
    echo_session *session = arg;
    session->server->closed++;
    free(session);
    loop_notice();
}

// A call that is refused means that the worker is being destroyed.
static void end_on_failure(int status, ucomm_endpoint *endpoint, echo_session *session)
{
    if (status != UCOMM_OK && ucomm_endpoint_close(endpoint, NULL, free_session, session) != UCOMM_OK) {
        free_session(NULL, session);
    }
}

static int receive_any(ucomm_endpoint *endpoint, echo_session *session)
{
    return ucomm_recv(endpoint, session->buffer, session->server->capacity, OP(.tag_ignore = UINT64_MAX), send_back,
                      session);
}

static void receive_next(const ucomm_result *result, void *arg)
{
    end_on_failure(result->status ? result->status : receive_any(result->endpoint, arg), result->endpoint, arg);
}

static void send_back(const ucomm_result *result, void *arg)
{
    echo_session *session = arg;
    int status = result->status;
    if (status == UCOMM_OK) {
        status =
            ucomm_send(result->endpoint, session->buffer, result->length, OP(.tag = result->tag), receive_next, arg);
    }
    end_on_failure(status, result->endpoint, session);
}

static void start_session(ucomm_endpoint *endpoint, void *arg)
{
    echo_server *server = arg;
    echo_session *session = allocate(sizeof *session + server->capacity);
    session->server = server;
    server->accepted++;
    end_on_failure(receive_any(endpoint, session), endpoint, session);
    loop_notice();
}

void echo_server_open(echo_server *server, pair *p, size_t capacity)
{
    *server = (echo_server){.capacity = capacity};
    assert_ok(ucomm_listen(p->loop.worker, "127.0.0.1:0",
                           OPTIONS(listen, .endpoint = &p->setup.endpoint, .handshake_timeout_ms = PATIENCE_MS),
                           start_session, server, &server->listener));
}

void echo_server_announce(const echo_server *server, pair *p)
{
    char address[UCOMM_ADDRESS_MAX] = "";
    snprintf(address, sizeof address, "%s", ucomm_listener_address(server->listener));
    process_tell(&p->peer, address, sizeof address);
}

crowd crowd_for_announced_server(pair *p)
{
    crowd clients = {.pair = p};
    process_hear(&p->peer, clients.address, sizeof clients.address);
    return clients;
}

size_t crowd_connect(crowd *clients, size_t count)
{
    clients->count = count;
    clients->endpoints = allocate(count * sizeof(ucomm_endpoint *));
    clients->connects = allocate(count * sizeof(outcome));
    for (size_t i = 0; i < count; i++) {
        clients->endpoints[i] = start_connect(clients->pair, clients->address, NULL, &clients->connects[i]);
    }
    size_t connected = 0;
    for (size_t i = 0; i < count; i++) {
        await_count(&clients->pair->loop, &clients->connects[i].calls, 1);
        connected += clients->connects[i].status == UCOMM_OK;
    }
    return connected;
}

void crowd_echo(crowd *clients, size_t size)
{
    char *sources = allocate(clients->count * size);
    char *targets = allocate(clients->count * size);
    tally ended = {0};
    size_t started = 0;
    for (size_t i = 0; i < clients->count; i++) {
        if (clients->connects[i].status == UCOMM_OK) {
            pattern_fill(sources + i * size, size, i);
            assert_ok(ucomm_send(clients->endpoints[i], sources + i * size, size, NULL, count_result, &ended));
            assert_ok(ucomm_recv(clients->endpoints[i], targets + i * size, size, NULL, count_result, &ended));
            started += 2;
        }
    }
    await_count(&clients->pair->loop, &ended.calls, started);
    assert_ok(ended.last_failure);
    assert_memory_equal(sources, targets, clients->count * size);
    free(sources);
    free(targets);
}

void crowd_close(crowd *clients)
{
    tally of_connected = {0};
    tally of_failed = {0};
    size_t connected = 0;
    for (size_t i = 0; i < clients->count; i++) {
        bool is_up = clients->connects[i].status == UCOMM_OK;
        connected += is_up;
        assert_ok(ucomm_endpoint_close(clients->endpoints[i], NULL, count_result, is_up ? &of_connected : &of_failed));
    }
    await_count(&clients->pair->loop, &of_connected.calls, connected);
    await_count(&clients->pair->loop, &of_failed.calls, clients->count - connected);
    assert_ok(of_connected.last_failure);
    free(clients->endpoints);
    free(clients->connects);
    clients->count = 0;
}

void require_fds(size_t count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < count) {
        skip_because("the hard limit on open files (ulimit -Hn) is too low");
    }
    limit.rlim_cur = limit.rlim_cur < count ? count : limit.rlim_cur;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}
