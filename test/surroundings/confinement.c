// A process that has run out of descriptors or address space, or has no /proc, goes on.
#include "support/support.h"

enum ending {
    PEER_CLOSES,
    PEER_DIES,
    IT_CLOSES,
    IT_FORCES,
    IT_DESTROYS,
    ENDINGS
};

// A folder that has been removed is sure to be empty, and needs no cleaning up.
static void enter_empty_root(void)
{
    char folder[] = "/tmp/ucomm-root-XXXXXX";
    assert_true(chdir(mkdtemp(folder)) == 0 && rmdir(folder) == 0 && chroot(".") == 0);
}

static void require_root(void)
{
    if (geteuid() != 0) {
        skip_because("chroot needs root's privileges");
    }
}

enum lack {
    OF_DESCRIPTORS,
    OF_FILES,
    OF_MEMORY
};

// These bodies leave by _exit(), since the leak checker needs descriptors, memory and /proc.
static void end_in_confinement(pair *p)
{
    int how[2];
    process_hear(&p->peer, how, sizeof how);
    outcome closed;
    outcome close_call;
    watch_close(p->near, &closed);
    for (int i = 0; how[0] != IT_CLOSES && i < 64; i++) {
        static char unread[30000]; // So that the link ends with data under way.
        assert_ok(ucomm_send(p->near, unread, sizeof unread, NULL, NULL, NULL));
    }
    if (how[1] == OF_FILES) {
        enter_empty_root();
    } else if (how[1] == OF_MEMORY) {
        use_up_the_heap();
    } else {
        set_limit(RLIMIT_NOFILE, 1); // With 0, poll() would fail.
    }
    process_meet(&p->peer, NULL);
    if (how[0] == IT_CLOSES || how[0] == IT_FORCES) {
        start_close(p->near, OPTIONS(close, .flags = how[0] == IT_FORCES ? UCOMM_CLOSE_FORCE : 0), &close_call);
    }
    if (how[0] != IT_DESTROYS) {
        await_count(&p->loop, &closed.calls, 1);
        loop_run_for(&p->loop, 20);
    }
    loop_close(&p->loop);
    _exit(EXIT_SUCCESS);
}

static void end_in_each_way(const setup *given, enum lack lack)
{
    for (int ending = 0; ending < ENDINGS; ending++) {
        pair p;
        pair_open_remote(&p, given, end_in_confinement);
        process_tell(&p.peer, (int[]){ending, (int)lack}, 2 * sizeof(int));
        process_meet(&p.peer, NULL);
        outcome closed;
        if (ending <= PEER_DIES) {
            start_close(p.near, OPTIONS(close, .flags = ending == PEER_DIES ? UCOMM_CLOSE_FORCE : 0), &closed);
        } else {
            watch_close(p.near, &closed);
        }
        await_count(&p.loop, &closed.calls, 1);
        pair_close(&p);
    }
}

static void a_link_ends_without_a_spare_descriptor(const setup *given)
{
    end_in_each_way(given, OF_DESCRIPTORS);
}

static void a_link_ends_in_a_chroot(const setup *given)
{
    require_root();
    end_in_each_way(given, OF_FILES);
}

static void a_link_ends_when_the_heap_is_used_up(const setup *given)
{
    require_limit_on_address_space();
    end_in_each_way(given, OF_MEMORY);
}

static void connect_in_chroot(pair *p)
{
    enter_empty_root();
    outcome step;
    ucomm_endpoint *second = start_connect(p, ucomm_endpoint_peer_address(p->near), NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    process_meet(&p->peer, &p->loop);
    assert_echo(&p->loop, second, LARGE_SIZE);
    start_close(second, NULL, &step);
    await(&p->loop, &step, UCOMM_OK);
    loop_close(&p->loop);
    _exit(EXIT_SUCCESS);
}

static void a_connect_in_a_chroot_finds_a_link(const setup *given)
{
    require_root();
    setup with_socket = *given;
    with_socket.endpoint.links |= UCOMM_LINK_SOCKET;
    pair p;
    pair_open_remote(&p, &with_socket, connect_in_chroot);
    await_count(&p.loop, &p.accepted.count, 2);
    process_meet(&p.peer, &p.loop);
    p.near = p.accepted.last;
    echo_peer(&p);
    pair_close(&p);
}

static void connect_with_ever_more_address_space(pair *p)
{
    bool is_up = false;
    for (size_t spare = MIB; !is_up; spare += spare / 4) {
        assert_between(spare, 0, 128 * MIB);
        set_limit(RLIMIT_AS, address_space_in_use() + spare);
        outcome step;
        ucomm_endpoint *second = start_connect(p, ucomm_endpoint_peer_address(p->near), NULL, &step);
        await_count(&p->loop, &step.calls, 1);
        is_up = step.status == UCOMM_OK;
        if (!is_up) {
            assert_contains(step.message, "address space");
        }
        start_close(second, OPTIONS(close, .flags = UCOMM_CLOSE_FORCE), &step);
        await_count(&p->loop, &step.calls, 1);
        set_limit(RLIMIT_AS, RLIM_INFINITY);
    }
    process_meet(&p->peer, NULL);
}

static void a_connect_fails_cleanly_with_any_amount_of_address_space(const setup *given)
{
    require_limit_on_address_space();
    pair p;
    pair_open_remote(&p, given, connect_with_ever_more_address_space);
    process_meet(&p.peer, &p.loop);
    pair_close(&p);
}

static void run_short_in_mid_set_up(process *parent)
{
    setup given;
    int turns;
    process_hear(parent, &given, sizeof given);
    process_hear(parent, &turns, sizeof turns);
    pair sides[2];
    outcome connected;
    pair_listen(&sides[0], &given);
    pair_prepare(&sides[1], &given);
    start_connect(&sides[1], ucomm_listener_address(sides[0].listener), NULL, &connected);
    for (int turn = 0; connected.calls == 0; turn++) {
        loop_has_work(&sides[turn % 2].loop); // So that each turn is a step.
        if (turn == turns) {
            await_true(&sides[turn % 2].loop, !is_making_link());
            set_limit(RLIMIT_AS, address_space_in_use() + 256 * KIB);
        }
        assert_ok(ucomm_worker_progress(sides[turn % 2].loop.worker));
    }
    if (connected.status != UCOMM_OK) {
        assert_contains(connected.message, "address space");
    }
    loop_close(&sides[0].loop);
    loop_close(&sides[1].loop);
    _exit(EXIT_SUCCESS);
}

static void address_space_may_run_out_at_any_step_of_a_set_up(const setup *given)
{
    require_limit_on_address_space();
    for (int turns = 0; turns < 20; turns++) {
        process child;
        process_start(&child, run_short_in_mid_set_up);
        process_tell(&child, given, sizeof *given);
        process_tell(&child, &turns, sizeof turns);
        assert_int_equal(process_wait(&child), 0);
    }
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(a_link_ends_without_a_spare_descriptor, EACH_LINK),
        TEST(a_link_ends_in_a_chroot, EACH_LINK),
        TEST(a_link_ends_when_the_heap_is_used_up, EACH_LINK),
        TEST(address_space_may_run_out_at_any_step_of_a_set_up, EACH_LINK),
        TEST(a_connect_in_a_chroot_finds_a_link, EACH_LINK),
        TEST(a_connect_fails_cleanly_with_any_amount_of_address_space, EACH_LINK),
    };
    return RUN_TESTS(tests, argc, argv);
}
