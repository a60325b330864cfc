/* Sets everything up, passes a message and tears it all down again, three times in one process. */
#include "common/must.h"

#include <stdio.h>

static void on_accept(ucomm_endpoint *client, void *round)
{
    must(ucomm_send(client, round, sizeof(int), NULL, must_succeed, NULL));
}

static void stop_worker(const ucomm_result *result, void *worker)
{
    must_succeed(result, NULL);
    ucomm_worker_stop(worker);
}

int main(void)
{
    printf("libucomm %s on UCX %s\n", ucomm_version(), ucomm_ucx_version());
    for (int round = 1; round <= 3; round++) {
        ucomm_context *context;
        ucomm_worker *worker;
        ucomm_listener *listener;
        ucomm_endpoint *server;
        int received = 0;
        must(ucomm_context_create(NULL, &context));
        must(ucomm_worker_create(context, NULL, &worker));
        must(ucomm_listen(worker, "127.0.0.1:0", NULL, on_accept, &round, &listener));
        must(ucomm_connect(worker, ucomm_listener_address(listener), NULL, must_succeed, NULL, &server));
        must(ucomm_recv(server, &received, sizeof received, NULL, stop_worker, worker));
        must(ucomm_worker_run(worker));
        printf("round %d arrived over %s\n", received, ucomm_endpoint_transports(server));

        must(ucomm_worker_destroy(worker)); /* This closes its listener and endpoints. */
        must(ucomm_context_destroy(context));
    }
    return EXIT_SUCCESS;
}
