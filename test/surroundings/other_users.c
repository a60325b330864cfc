// No other user can open the library's shared memory, and a peer that may not write to a region cannot.
#include "rma/site.h"

#include <sys/shm.h>

typedef struct mapping {
    char permissions[5];
    int segment;
    size_t size;
} mapping;

// Of those whose name has that part. Returns false at the end of /proc/self/maps.
static bool next_mapping(FILE *maps, const char *name, mapping *found)
{
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (strstr(line, name)) {
            char *rest;
            size_t start = strtoul(line, &rest, 16);
            found->size = strtoul(rest + 1, &rest, 16) - start;
            snprintf(found->permissions, sizeof found->permissions, "%.4s", rest + 1);
            found->segment = (int)strtol(strchr(strchr(rest, ':'), ' '), NULL, 10);
            return true;
        }
    }
    return false;
}

static size_t count_mappings(size_t least_size, const char *permissions)
{
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (mapping each; next_mapping(maps, "/memfd:", &each);) {
        count += each.size >= least_size && strcmp(each.permissions, permissions) == 0;
    }
    fclose(maps);
    return count;
}

static void every_segment_is_for_its_owner_alone(const setup *given)
{
    site at;
    site_open(&at, given, MIB);
    assert_int_equal(ucomm_endpoint_link(at.s.client.near), UCOMM_LINK_SHARED_MEMORY);
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    for (mapping each; next_mapping(maps, "/SYSV", &each); count++) {
        struct shmid_ds segment;
        assert_int_equal(shmctl(each.segment, IPC_STAT, &segment), 0);
        assert_int_equal(segment.shm_perm.mode & 0777, 0600);
    }
    fclose(maps);
    assert_between(count, 6, 100); // Each side's queue, buffers and ring.
    site_close(&at);
}

#define REGION_SIZE (16 * MIB) // Larger than any segment of a link.

static void a_region_without_the_right_to_write_is_mapped_read_only(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    exported source;
    export_region(&source, &at.s.server, REGION_SIZE, UCOMM_ACCESS_READ);
    source.data[5] = 7;
    ucomm_remote *remote = site_import(&at, source.key, UCOMM_OK);
    assert_true(ucomm_remote_direct(remote));
    assert_int_equal(count_mappings(REGION_SIZE, "r--s"), 1);
    assert_int_equal(count_mappings(REGION_SIZE, "rw-s"), 1); // The target's.
    uint8_t byte = 0;
    outcome got;
    start_get(remote, 5, &byte, 1, NULL, &got);
    site_await(&at, &got, UCOMM_OK);
    assert_int_equal(byte, 7);
    site_close(&at);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(every_segment_is_for_its_owner_alone, ONCE),
        TEST(a_region_without_the_right_to_write_is_mapped_read_only, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
