#include "sides.h"

#include "support/messages.h"

void sides_prepare(stepped *s, const setup *given, const ucomm_context_options *client,
                   const ucomm_context_options *server)
{
    pair_prepare_with(&s->client, given, client);
    pair_prepare_with(&s->server, given, server);
}

void sides_listen(stepped *s, const setup *given, const ucomm_context_options *client,
                  const ucomm_context_options *server)
{
    sides_prepare(s, given, client, server);
    pair_bind(&s->server, "127.0.0.1:0", NULL);
}

void sides_connect_to(stepped *s, const char *address)
{
    outcome connected;
    size_t earlier = s->server.accepted.count;
    s->client.near = start_connect(&s->client, address, NULL, &connected);
    stepped_await(s, &connected, UCOMM_OK);
    stepped_await_true(s, s->server.accepted.count > earlier);
    s->server.near = s->server.accepted.last;
}

void sides_assert_transfers(stepped *s, size_t size)
{
    ucomm_endpoint *ends[] = {s->client.near, s->server.near};
    for (size_t from = 0; from < 2; from++) {
        outcome sent;
        outcome received;
        void *target = scratch_allocate(size);
        start_recv(ends[1 - from], target, size, NULL, &received);
        start_send(ends[from], scratch_pattern(size, from), size, NULL, &sent);
        stepped_await(s, &sent, UCOMM_OK);
        stepped_await(s, &received, UCOMM_OK);
        assert_pattern(target, size, from);
    }
}
