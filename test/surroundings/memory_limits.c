// The budget follows what the process may use, and a payload that the process cannot afford fails at its sender.
#include "support/messages.h"
#include "support/settings.h"

#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define ID 1
#define CAP (256 * MIB)

static uint64_t limit_in_force(const ucomm_context_options *options)
{
    pair p;
    pair_prepare_with(&p, &(setup){0}, options);
    ucomm_counters counters = {.struct_size = sizeof counters};
    assert_ok(ucomm_worker_counters(p.loop.worker, &counters));
    pair_close(&p);
    return counters.memory_limit;
}

static void run_in_child(void (*body)(process *parent))
{
    process child;
    process_start(&child, body);
    assert_int_equal(process_wait(&child), 0);
}

static void read_limit_under_rlimit(process *parent)
{
    (void)parent;
    set_limit(RLIMIT_AS, 1024 * MIB);
    assert_between(limit_in_force(NULL), MIB, 256 * MIB);
    assert_int_equal(limit_in_force(WITH({"memory-limit", " 2 GiB"})), 2048 * MIB);
}

static void the_default_is_at_most_a_quarter_of_the_address_space(const setup *given)
{
    (void)given;
    require_limit_on_address_space();
    assert_between(limit_in_force(NULL), MIB, 512 * MIB);
    run_in_child(read_limit_under_rlimit);
}

static void write_file(const char *path, const char *lead, size_t number)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fprintf(file, "%s%zu\n", lead, number);
    assert_int_equal(fclose(file), 0);
}

// Shows this process the files of a capped root group, in both versions' layouts.
static void pretend_cgroup(size_t used, size_t of_that_cache)
{
    write_file("/sys/fs/cgroup/memory.max", "", CAP);
    write_file("/sys/fs/cgroup/memory.current", "", used);
    write_file("/sys/fs/cgroup/memory.stat", "anon 1\ninactive_file ", of_that_cache);
    write_file("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", CAP);
    write_file("/sys/fs/cgroup/memory/memory.usage_in_bytes", "", used);
    write_file("/sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_inactive_file ", of_that_cache);
}

static void hide_real_cgroups(void)
{
    assert_int_equal(unshare(CLONE_NEWNS), 0);
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    assert_int_equal(mount("none", "/sys/fs/cgroup", "tmpfs", 0, NULL), 0);
    assert_int_equal(mkdir("/sys/fs/cgroup/memory", 0700), 0);
}

static void try_to_unshare(process *parent)
{
    int error = unshare(CLONE_NEWNS) == 0 ? 0 : errno;
    process_tell(parent, &error, sizeof error);
}

static void require_mount_namespaces(void)
{
    process child;
    int error;
    process_start(&child, try_to_unshare);
    process_hear(&child, &error, sizeof error);
    assert_int_equal(process_wait(&child), 0);
    if (error != 0) {
        skip_because("a mount namespace needs root's privileges");
    }
}

static void send_to_handler(pair *p, size_t size, int expected, outcome *sent)
{
    void *bytes = calloc(1, size);
    assert_ok(ucomm_send_to_handler(p->near, ID, &(ucomm_buffer){.data = bytes, .length = size}, 1, NULL, INTO(sent)));
    await(&p->loop, sent, expected);
    free(bytes);
}

static void serve_under_cgroup(process *parent)
{
    (void)parent;
    hide_real_cgroups();
    pretend_cgroup(CAP - 32 * MIB, 0);
    assert_int_equal(limit_in_force(NULL), CAP / 4);

    pair p;
    pair_open(&p, &(setup){0});
    tally handled = {0};
    outcome sent;
    assert_ok(ucomm_worker_set_handler(p.loop.worker, ID, NULL, count_result, &handled));
    const size_t too_long[] = {CAP, CAP / 2};
    for (size_t i = 0; i < COUNT(too_long); i++) {
        send_to_handler(&p, too_long[i], UCOMM_E_NO_RESOURCE, &sent);
        assert_contains(sent.message, "memory-limit is 67108864");
        assert_true(sent.undelivered);
    }
    assert_int_equal(handled.calls, 0);

    ucomm_buffer refused = {.data = scratch_allocate(CAP / 2), .length = CAP / 2};
    assert_ok(ucomm_send_to_handler(p.near, ID, &refused, 1, NULL, INTO(&sent)));
    outcome behind_it;
    send_to_handler(&p, SMALL_SIZE, UCOMM_OK, &behind_it);
    assert_ended(&sent, UCOMM_E_NO_RESOURCE);

    pretend_cgroup(CAP - 32 * MIB, CAP / 2);
    send_to_handler(&p, CAP / 2, UCOMM_OK, &sent);
    assert_int_equal(handled.calls, 2);
    pair_close(&p);
}

static void a_cgroup_sets_the_default_and_what_can_be_afforded(const setup *given)
{
    (void)given;
    require_mount_namespaces();
    run_in_child(serve_under_cgroup);
}

static bool has_asked_for_huge_pages(const void *address)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    assert_non_null(maps);
    char line[512];
    bool is_inside = false;
    bool has_asked = false;
    while (fgets(line, sizeof line, maps) != NULL) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-') {
            is_inside = start <= (uintptr_t)address && (uintptr_t)address < strtoull(rest + 1, NULL, 16);
        }
        has_asked |= is_inside && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 && strstr(line, " hg") != NULL;
    }
    fclose(maps);
    return has_asked;
}

static void a_long_allocated_payload_asks_for_huge_pages(const setup *given)
{
    if (access("/sys/kernel/mm/transparent_hugepage/enabled", F_OK) != 0) {
        skip_because("the kernel has no transparent huge pages");
    }
    const size_t size = 8 * MIB;
    pair p;
    pair_open(&p, given);
    outcome received;
    assert_ok(ucomm_send(p.near, scratch_allocate(size), size, NULL, NULL, NULL));
    assert_ok(ucomm_recv(p.far, NULL, 0, OP(.flags = UCOMM_RECV_ALLOCATE), INTO(&received)));
    await(&p.loop, &received, UCOMM_OK);
    assert_true(has_asked_for_huge_pages((const char *)received.frames[0].data + size / 2));
    free_blocks(&received, NULL);
    pair_close(&p);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_default_is_at_most_a_quarter_of_the_address_space, ONCE),
        TEST(a_cgroup_sets_the_default_and_what_can_be_afforded, ONCE),
        TEST(a_long_allocated_payload_asks_for_huge_pages, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
