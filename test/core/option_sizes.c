// Option structs from programs that were built against older and newer headers.
#include "support/support.h"

#define NEWER_FIELDS 16

// Each makes one call with the options, and undoes what it need not leave to the pair.

static int try_context(pair *p, const void *options)
{
    (void)p;
    ucomm_context *context;
    int status = ucomm_context_create(options, &context);
    return status == UCOMM_OK ? ucomm_context_destroy(context) : status;
}

static int try_worker(pair *p, const void *options)
{
    (void)p;
    ucomm_worker *worker;
    int status = ucomm_worker_create(NULL, options, &worker);
    return status == UCOMM_OK ? ucomm_worker_destroy(worker) : status;
}

static int try_listen(pair *p, const void *options)
{
    ucomm_listener *listener;
    return ucomm_listen(p->loop.worker, "127.0.0.1:0", options, record_arrival, &p->accepted, &listener);
}

static int try_endpoint(pair *p, const void *options)
{
    return try_listen(p, OPTIONS(listen, .endpoint = options));
}

static int try_connect(pair *p, const void *options)
{
    static tally connects;
    return ucomm_connect(p->loop.worker, ucomm_listener_address(p->listener), options, count_result, &connects,
                         &p->near);
}

static int try_close(pair *p, const void *options)
{
    assert_ok(try_connect(p, NULL));
    return ucomm_endpoint_close(p->near, options, NULL, NULL);
}

static int try_send(pair *p, const void *options)
{
    return ucomm_send(p->far, "", 1, options, NULL, NULL);
}

static int try_recv(pair *p, const void *options)
{
    return ucomm_recv(p->far, NULL, 0, options, NULL, NULL);
}

static int try_handler(pair *p, const void *options)
{
    return ucomm_worker_set_handler(p->loop.worker, 0, options, NULL, NULL);
}

static int try_write(pair *p, const void *options)
{
    return ucomm_write(p->far, "", 1, options, NULL, NULL);
}

static const struct {
    int (*call)(pair *p, const void *options);
    size_t size;
} kinds[] = {
    {try_context, sizeof(ucomm_context_options)}, {try_worker, sizeof(ucomm_worker_options)},
    {try_listen, sizeof(ucomm_listen_options)},   {try_endpoint, sizeof(ucomm_endpoint_options)},
    {try_connect, sizeof(ucomm_connect_options)}, {try_close, sizeof(ucomm_close_options)},
    {try_send, sizeof(ucomm_op_options)},         {try_recv, sizeof(ucomm_op_options)},
    {try_handler, sizeof(ucomm_op_options)},      {try_write, sizeof(ucomm_op_options)},
};

// Calls with a struct that claims `size` bytes, and holds zeros up to `zeros` and ones from there on.
static int try_struct(pair *p, size_t kind, size_t size, size_t zeros)
{
    _Alignas(max_align_t) unsigned char bytes[128];
    memset(bytes, 0xff, sizeof bytes);
    memset(bytes, 0, zeros);
    memcpy(bytes, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    return kinds[kind].call(p, bytes);
}

static void every_struct_may_be_shorter_or_longer(const setup *given)
{
    pair p;
    pair_open(&p, given);
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        size_t longer = kinds[kind].size + NEWER_FIELDS;
        assert_ok(try_struct(&p, kind, 8, 8));
        assert_ok(try_struct(&p, kind, longer, longer));
        assert_int_not_equal(try_struct(&p, kind, longer, longer - 1), UCOMM_OK);
        assert_contains(ucomm_last_error(), "newer");
        assert_fails(try_struct(&p, kind, 0, longer), UCOMM_E_INVALID, "struct_size");
        assert_fails(try_struct(&p, kind, 12, longer), UCOMM_E_INVALID, "struct_size"); // It cuts a field.
    }
    pair_close(&p);
}

static void a_shorter_struct_keeps_the_fields_that_it_has(const setup *given)
{
    pair p;
    pair_open(&p, given);
    ucomm_op_options older = {
        .struct_size = offsetof(ucomm_op_options, tag_ignore), .tag = 2, .tag_ignore = UINT64_MAX};
    outcome received;
    start_recv(p.far, NULL, 0, &older, &received);
    assert_ok(ucomm_send(p.near, NULL, 0, OP(.tag = 1), NULL, NULL));
    assert_ok(ucomm_send(p.near, NULL, 0, OP(.tag = 2), NULL, NULL));
    await(&p.loop, &received, UCOMM_OK);
    assert_int_equal(received.tag, 2);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_struct_may_be_shorter_or_longer, ONCE),
        TEST(a_shorter_struct_keeps_the_fields_that_it_has, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
