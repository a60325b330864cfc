// Lent blocks and direct regions on the memfd link: on one host, between containers, and between users.
#include "lending.h"
#include "network/node.h"
#include "rma/site.h"
#include "support/folder.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#define OWNER 4001
#define GUEST 4002

// The owner and the guest say these to each other, in order.
enum {
    TAG_KEYS = 1,
    TAG_WRITTEN,
    TAG_REVOKED,
    TAG_WAITING,
    TAG_HOLDING
};

typedef struct keys {
    uint8_t writable[UCOMM_KEY_SIZE];
    uint8_t read_only[UCOMM_KEY_SIZE];
} keys;

static void say(pair *p, uint64_t tag, const void *data, size_t size)
{
    outcome sent;
    start_send(p->near, data, size, OP(.tag = tag), &sent);
    await(&p->loop, &sent, UCOMM_OK);
}

static void hear(pair *p, uint64_t tag, void *data, size_t size)
{
    outcome received;
    start_recv(p->near, data, size, OP(.tag = tag), &received);
    await(&p->loop, &received, UCOMM_OK);
}

static void assert_read_only(const void *page)
{
    assert_int_equal(mprotect((void *)page, 1, PROT_READ | PROT_WRITE), -1);
    assert_int_equal(errno, EACCES);
}

static uint8_t *map_region(pair *p, const uint8_t *key, ucomm_remote **remote)
{
    outcome imported;
    void *data;
    assert_ok(ucomm_remote_import(p->near, key, UCOMM_KEY_SIZE, NULL, INTO(&imported), remote));
    await(&p->loop, &imported, UCOMM_OK);
    assert_int_equal(ucomm_remote_direct(*remote), UCOMM_DIRECT_HOST | UCOMM_DIRECT_ATOMIC);
    assert_ok(ucomm_remote_pointer(*remote, &data));
    return data;
}

// It ends with a block borrowed and a region mapped, and waits to be killed.
static void be_guest(pair *p)
{
    keys given;
    ucomm_remote *remote;
    outcome done;
    hear(p, TAG_KEYS, &given, sizeof given);
    const uint8_t *read_only = map_region(p, given.read_only, &remote);
    assert_pattern(read_only, BLOCK, 1);
    assert_read_only(read_only);
    uint8_t *writable = map_region(p, given.writable, &remote);
    start_put(remote, 0, read_only, BLOCK, NULL, &done);
    await(&p->loop, &done, UCOMM_OK);
    pattern_fill(writable + BLOCK, BLOCK, 2);
    say(p, TAG_WRITTEN, NULL, 0);
    hear(p, TAG_REVOKED, NULL, 0);
    memset(writable, 0, 2 * BLOCK);

    uint64_t before = bytes_in_place(p->near);
    borrowed first = borrow(p, p->near, BLOCK, 3);
    assert_int_equal(bytes_in_place(p->near) - before, BLOCK);
    assert_read_only(first.data);
    hear(p, TAG_WAITING, NULL, 0);
    assert_ok(ucomm_lease_release(first.lease));
    borrow(p, p->near, BLOCK, 4);
    say(p, TAG_HOLDING, NULL, 0);
    idle_peer(p);
}

static void share_regions(pair *p, exported *writable, exported *read_only)
{
    keys made;
    outcome revoked;
    export_region(writable, p, 2 * BLOCK, ALL_RIGHTS);
    export_region(read_only, p, BLOCK, UCOMM_ACCESS_READ);
    pattern_fill(read_only->data, BLOCK, 1);
    memcpy(made.writable, writable->key, UCOMM_KEY_SIZE);
    memcpy(made.read_only, read_only->key, UCOMM_KEY_SIZE);
    say(p, TAG_KEYS, &made, sizeof made);
    hear(p, TAG_WRITTEN, NULL, 0);
    start_revoke(writable->region, NULL, NULL, &revoked);
    await(&p->loop, &revoked, UCOMM_OK);
    say(p, TAG_REVOKED, NULL, 0);
}

static void be_owner(pair *p, void (*kill_guest)(pair *p))
{
    assert_contains(ucomm_endpoint_transports(p->near), "memfd");
    exported writable;
    exported read_only;
    share_regions(p, &writable, &read_only);

    ucomm_allocator *pool = pool_new(p, BLOCK);
    void *block;
    outcome step;
    outcome allocated;
    lend(p->near, pool, BLOCK, 3, &step);
    await(&p->loop, &step, UCOMM_OK);
    start_allocate(p, pool, BLOCK, &block, NULL, &allocated);
    loop_run_for(&p->loop, 5);
    assert_pending(&allocated);
    say(p, TAG_WAITING, NULL, 0);
    await(&p->loop, &allocated, UCOMM_OK); // Only the doorbell wakes the loop for this.
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_pattern(writable.data, BLOCK, 1);
    assert_pattern(writable.data + BLOCK, BLOCK, 2);

    lend(p->near, pool, BLOCK, 4, &step);
    await(&p->loop, &step, UCOMM_OK);
    hear(p, TAG_HOLDING, NULL, 0);
    assert_int_equal(count_free(pool, BLOCK), 0);
    kill_guest(p);
    start_allocate(p, pool, BLOCK, &block, NULL, &allocated);
    start_revoke(read_only.region, NULL, NULL, &step);
    await(&p->loop, &allocated, UCOMM_OK);
    await(&p->loop, &step, UCOMM_OK);
    assert_ok(ucomm_free(pool, block, BLOCK));
    assert_ok(ucomm_allocator_destroy(pool));
}

static void kill_peer(pair *p)
{
    process_kill(&p->peer);
}

static void memory_is_shared_past_the_budget_for_ucx(const setup *given)
{
    setenv("UCOMM_MAX_UCX_LINKS", "0", 1);
    pair p;
    pair_open_remote(&p, given, be_guest);
    be_owner(&p, kill_peer);
    pair_close(&p);
}

static void have_director_kill(pair *p)
{
    struct shm_info usage;
    assert_true(shmctl(0, SHM_INFO, (void *)&usage) >= 0);
    assert_int_equal(usage.used_ids, 0); // The IPC namespace is this node's alone.
    process_meet(&p->peer, NULL);
}

static void own_on_node(pair *p, const node_plan *plan)
{
    pair_bind(p, plan->address, OPTIONS(listen, .mode = 0666));
    process_meet(&p->peer, NULL);
    await_count(&p->loop, &p->accepted.count, 1);
    p->near = p->accepted.last;
    be_owner(p, have_director_kill);
}

static void visit_from_node(pair *p, const node_plan *plan)
{
    outcome connected;
    p->near = node_connect(p, plan, &connected);
    await(&p->loop, &connected, UCOMM_OK);
    be_guest(p);
}

// Both have the process id 1.
static void share_between_containers(uid_t owner, uid_t guest)
{
    require_hosts();
    const char *folder = folder_create();
    assert_true(chown(folder, owner, owner) == 0 && chmod(folder, 0755) == 0);
    node_plan plan = {.host = host_create(), .user = owner, .own_namespaces = CLONE_NEWIPC | CLONE_NEWPID};
    snprintf(plan.address, sizeof plan.address, "%s", folder_address(folder, "s"));
    process owning;
    process visiting;
    node_start(&owning, &plan, own_on_node);
    process_meet(&owning, NULL);
    plan.host = host_create();
    plan.user = guest;
    node_start(&visiting, &plan, visit_from_node);
    process_meet(&owning, NULL);
    process_kill(&visiting);
    assert_int_equal(process_wait(&owning), 0);
    folder_remove(folder);
}

static void containers_that_share_only_a_folder_share_memory(const setup *given)
{
    (void)given;
    share_between_containers(0, 0);
}

static void so_do_containers_of_two_users(const setup *given)
{
    (void)given;
    share_between_containers(OWNER, GUEST);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(memory_is_shared_past_the_budget_for_ucx, NO_SPIN),
        TEST(containers_that_share_only_a_folder_share_memory, ONCE),
        TEST(so_do_containers_of_two_users, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
