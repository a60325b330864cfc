// CUDA IPC on the memfd link, between processes that all have the id 1, each in a PID namespace of its own.
#include "midway.h"
#include "rma/site.h"
#include "supplier.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SIZE (64 * KIB)
#define SUPPLIERS 2

// Returns in the namespace's first process. /proc stays the host's, and the double finds a handle's process there.
static void become_process_one(void)
{
    assert_int_equal(unshare(CLONE_NEWPID), 0);
    pid_t child = fork();
    if (child != 0) {
        int status = -1;
        waitpid(child, &status, 0);
        _exit(status == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    assert_int_equal(getpid(), 1);
}

static void supply(process *director)
{
    char address[UCOMM_ADDRESS_MAX];
    process_hear(director, address, sizeof address);
    become_process_one();
    pair p;
    outcome step;
    pair_prepare(&p, &(setup){0});
    p.near = start_connect(&p, address, NULL, &step);
    await(&p.loop, &step, UCOMM_OK);

    buffer exposed = buffer_filled(DEVICE, SIZE, 9);
    ucomm_region *region;
    uint8_t key[UCOMM_KEY_SIZE];
    assert_ok(ucomm_region_register(p.loop.worker, exposed.data, SIZE, UCOMM_ACCESS_READ,
                                    OPTIONS(region, .flags = UCOMM_REGION_DIRECT), &region));
    assert_ok(ucomm_region_export(region, key));
    start_send(p.near, key, sizeof key, OP(.tag = 1), &step);
    supplier_peer(&p);
    pair_close(&p);
    buffer_free(&exposed);
}

static void get_directly(pair *p, const buffer *target)
{
    uint8_t key[UCOMM_KEY_SIZE];
    ucomm_remote *remote;
    outcome step;
    start_recv(p->near, key, sizeof key, OP(.tag = 1), &step);
    await(&p->loop, &step, UCOMM_OK);
    assert_ok(ucomm_remote_import(p->near, key, sizeof key, NULL, record, fresh(&step), &remote));
    await(&p->loop, &step, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(remote), UCOMM_DIRECT_CUDA);
    start_get(remote, 0, target->data, SIZE, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    assert_true(buffer_matches(target, 9));
}

// The suppliers' allocations have the same ids, so a cache that confused the two would open each again and again.
static void receive(process *director)
{
    become_process_one();
    pair p;
    char address[UCOMM_ADDRESS_MAX];
    ucomm_endpoint *suppliers[SUPPLIERS];
    buffer target = buffer_blank(DEVICE, SIZE);
    pair_listen(&p, &(setup){0});
    snprintf(address, sizeof address, "%s", ucomm_listener_address(p.listener));
    for (size_t i = 0; i < SUPPLIERS; i++) {
        process_tell(director, address, sizeof address);
        await_count(&p.loop, &p.accepted.count, i + 1);
        p.near = suppliers[i] = p.accepted.last;
        assert_contains(ucomm_endpoint_transports(p.near), "memfd");
        get_directly(&p, &target);
    }
    size_t opens = cuda_double_calls("cuIpcOpenMemHandle");
    for (size_t i = 0; i < (size_t)3 * SUPPLIERS; i++) {
        p.near = suppliers[i % SUPPLIERS];
        assert_supplied(&p, 0, i % SUPPLIERS, &target, true);
    }
    assert_int_equal(cuda_double_calls("cuIpcOpenMemHandle") - opens, SUPPLIERS);
    pair_close(&p);
    buffer_free(&target);
}

static void try_namespace(process *director)
{
    (void)director;
    _exit(unshare(CLONE_NEWPID) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void processes_with_one_id_are_told_apart(const setup *given)
{
    (void)given;
    process receiver;
    process suppliers[SUPPLIERS];
    process_start(&receiver, try_namespace);
    if (process_wait(&receiver) != 0) {
        skip_because("making a PID namespace needs root's privileges");
    }
    process_start(&receiver, receive);
    for (size_t i = 0; i < SUPPLIERS; i++) {
        char address[UCOMM_ADDRESS_MAX];
        process_hear(&receiver, address, sizeof address);
        process_start(&suppliers[i], supply);
        process_tell(&suppliers[i], address, sizeof address);
    }
    assert_int_equal(process_wait(&receiver), 0);
    for (size_t i = 0; i < SUPPLIERS; i++) {
        assert_int_equal(process_wait(&suppliers[i]), 0);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(processes_with_one_id_are_told_apart, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
