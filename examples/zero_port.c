/* Listens on port 0, so that the system picks a free port, reads that port back, and connects to it. */
#include "common/must.h"

#include <stdio.h>

static void on_accept(ucomm_endpoint *client, void *listener)
{
    printf("accepted %s on %s\n", ucomm_endpoint_peer_address(client), ucomm_endpoint_local_address(client));
    must(ucomm_listener_close(*(ucomm_listener **)listener));
}

int main(void)
{
    ucomm_worker *worker;
    ucomm_listener *listener;
    must(ucomm_worker_create(NULL, NULL, &worker));
    must(ucomm_listen(worker, "127.0.0.1:0", NULL, on_accept, &listener, &listener));
    printf("asked for port 0 and got port %d\n", ucomm_listener_port(listener));

    /* For peers on other hosts, listen on ":0" and give them ucomm_host_address() with the port. */
    char address[UCOMM_ADDRESS_MAX];
    snprintf(address, sizeof address, "127.0.0.1:%d", ucomm_listener_port(listener));

    ucomm_endpoint *server;
    must(ucomm_connect(worker, address, NULL, must_succeed, NULL, &server));
    must(ucomm_worker_run(worker));
    must(ucomm_worker_destroy(worker)); /* This closes both endpoints. */
    return EXIT_SUCCESS;
}
