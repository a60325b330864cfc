/* NNG's pair sockets, over ipc or tcp. It cannot send from its user's memory, but it receives without a copy. */
#include "exchange.h"

#include <err.h>
#include <nng/nng.h>
#include <nng/protocol/pair0/pair.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static nng_socket pair;

static void must(int status)
{
    if (status != 0) {
        errx(EXIT_FAILURE, "%s", nng_strerror(status));
    }
}

static void send_message(void *data, size_t size)
{
    must(nng_send(pair, data, size, 0));
}

static void receive_message(void *data, size_t size)
{
    nng_msg *message;
    must(nng_recvmsg(pair, &message, 0));
    if (nng_msg_len(message) != size) {
        errx(EXIT_FAILURE, "a message has the wrong length");
    }
    if (size <= EXCHANGE_COPIED_MAX) {
        memcpy(data, nng_msg_body(message), size);
    }
    nng_msg_free(message);
}

static void open_pair(void)
{
    must(nng_pair0_open(&pair));
    must(nng_socket_set_size(pair, NNG_OPT_RECVMAXSZ, 0));
    must(nng_socket_set_int(pair, NNG_OPT_SENDBUF, EXCHANGE_WINDOW));
    must(nng_socket_set_int(pair, NNG_OPT_RECVBUF, EXCHANGE_WINDOW));
}

static void listen_on(const plan *wanted, int to_client)
{
    char address[64];
    open_pair();
    if (plan_choose(wanted->link, "shared-memory", "tcp")) {
        snprintf(address, sizeof address, "abstract://ucomm-bench-%d", getpid());
        must(nng_listen(pair, address, NULL, 0));
    } else {
        nng_listener listener;
        int port;
        must(nng_listen(pair, "tcp://127.0.0.1:0", &listener, 0));
        must(nng_listener_get_int(listener, NNG_OPT_TCP_BOUND_PORT, &port));
        snprintf(address, sizeof address, "tcp://127.0.0.1:%d", port);
    }
    dprintf(to_client, "%s", address);
}

static void dial(const plan *wanted, const char *address)
{
    (void)wanted;
    open_pair();
    must(nng_dial(pair, address, NULL, 0));
}

int main(int argc, char **argv)
{
    library peer = {.send = send_message, .receive = receive_message, .listen = listen_on, .connect = dial};
    return exchange_fork(&peer, argc, argv);
}
