/* Blocking calls. Run it once, and it prints a worker address; run it again with that address, and it says hello. */
#include "common/must.h"

#include <stdio.h>

/* Nothing to do: the receive in main() is from any endpoint, and destroying the worker closes every endpoint. */
static void on_accept(ucomm_endpoint *endpoint, void *arg)
{
    (void)endpoint;
    (void)arg;
}

int main(int argc, char **argv)
{
    ucomm_worker *worker;
    ucomm_waiter *waiter;
    ucomm_endpoint *peer;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_waiter_create(worker, &waiter));

    if (argc > 1) {
        must(ucomm_connect(worker, argv[1], NULL, ucomm_waiter_callback, waiter, &peer));
        must(ucomm_wait(waiter, 0, NULL));
        must(ucomm_send(peer, "hello", 5, NULL, ucomm_waiter_callback, waiter));
        must(ucomm_wait(waiter, 10000, NULL));
    } else {
        ucomm_listener *listener;
        char address[UCOMM_WORKER_ADDRESS_MAX];
        must(ucomm_listen(worker, "127.0.0.1:0", NULL, on_accept, NULL, &listener)); /* ":0" for other hosts too. */
        must(ucomm_listener_worker_address(listener, address, sizeof address));
        printf("listening on %s\n", address);
        fflush(stdout);

        char text[100];
        const ucomm_result *result;
        must(ucomm_recv(ucomm_worker_any_endpoint(worker), text, sizeof text, NULL, ucomm_waiter_callback, waiter));
        must(ucomm_wait(waiter, 0, &result));
        peer = result->endpoint;
        printf("%s says \"%.*s\"\n", ucomm_endpoint_peer_address(peer), (int)result->length, text);
    }

    must(ucomm_endpoint_close(peer, NULL, ucomm_waiter_callback, waiter));
    must(ucomm_wait(waiter, 0, NULL));
    must(ucomm_worker_destroy(worker));
    must(ucomm_waiter_destroy(waiter));
    return EXIT_SUCCESS;
}
