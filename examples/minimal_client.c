/* client.c */
#include <err.h>
#include <stdio.h>
#include <ucomm.h>

static void print_reply(const ucomm_result *r, void *reply)
{
    if (r->status) { /* A connect or a send that failed shows here too. */
        errx(1, "%s", r->message);
    }
    printf("%.*s\n", (int)r->length, (char *)reply);
}

int main(int argc, char **argv)
{
    char reply[4096];
    ucomm_worker *worker;
    ucomm_endpoint *server;
    if (ucomm_worker_create(NULL, NULL, &worker) ||
        ucomm_connect(worker, argc > 1 ? argv[1] : "127.0.0.1:7878", NULL, NULL, NULL, &server) ||
        ucomm_send(server, "hello", 5, NULL, NULL, NULL) ||
        ucomm_recv(server, reply, sizeof reply, NULL, print_reply, reply) || ucomm_worker_run(worker)) {
        errx(1, "%s", ucomm_last_error());
    }
    return ucomm_worker_destroy(worker);
}
