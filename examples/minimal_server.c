/* server.c */
#include <err.h>
#include <stdlib.h>
#include <ucomm.h>

static void finish(const ucomm_result *r, void *buffer)
{
    warnx("%s", r->status ? r->message : "echoed a message");
    ucomm_endpoint_close(r->endpoint, NULL, NULL, NULL);
    free(buffer);
}

static void echo(const ucomm_result *r, void *buffer)
{
    if (r->status) {
        finish(r, buffer);
    } else if (ucomm_send(r->endpoint, buffer, r->length, NULL, finish, buffer)) {
        errx(1, "%s", ucomm_last_error());
    }
}

static void welcome(ucomm_endpoint *client, void *arg)
{
    (void)arg;
    void *buffer = malloc(4096);
    if (ucomm_recv(client, buffer, 4096, NULL, echo, buffer)) {
        errx(1, "%s", ucomm_last_error());
    }
}

int main(int argc, char **argv)
{
    ucomm_worker *worker;
    ucomm_listener *listener;
    if (ucomm_worker_create(NULL, NULL, &worker) ||
        ucomm_listen(worker, argc > 1 ? argv[1] : "127.0.0.1:7878", NULL, welcome, NULL, &listener)) {
        errx(1, "%s", ucomm_last_error());
    }
    warnx("listening on %s", ucomm_listener_address(listener));
    return ucomm_worker_run(worker);
}
