#include "mistakes.h"

#define SIZE (2 * MIB)

static uint8_t buffer[2 * SIZE];

void open_patterned(site *at, const setup *given)
{
    site_open(at, given, SIZE);
    pattern_fill(at->target.data, SIZE, 1);
}

void close_unchanged(site *at)
{
    site_flush(at, UCOMM_OK);
    stepped_assert_alive(&at->s);
    assert_pattern(at->target.data, SIZE, 1);
    assert_int_equal(at->target.notices.count, 0);
    site_close(at);
}

static int add(ucomm_remote *remote, uint64_t offset, uint32_t flag)
{
    return ucomm_atomic(remote, offset, UCOMM_ATOMIC_ADD | flag, 1, 0, NULL, NULL, NULL, NULL);
}

// More than one slice of good blocks, and then one that ends a byte past the region.
static ucomm_batch *batch_with_a_bad_end(void)
{
    const ucomm_block blocks[] = {{0, 0, MIB}, {0, MIB + 1, 100}, {0, SIZE - 7, 8}};
    ucomm_batch *batch;
    assert_ok(ucomm_batch_create(blocks, COUNT(blocks), &batch));
    return batch;
}

void an_access_outside_the_region_is_refused(const setup *given)
{
    site at;
    open_patterned(&at, given);
    assert_fails(ucomm_put(at.remote, SIZE - 7, buffer, 8, NULL, NULL, NULL), UCOMM_E_INVALID, "range");
    assert_fails(ucomm_put(at.remote, 0, buffer, SIZE + 1, NULL, NULL, NULL), UCOMM_E_INVALID, "range");
    assert_fails(ucomm_get(at.remote, SIZE + 1, buffer, 0, NULL, NULL, NULL), UCOMM_E_INVALID, "range");
    assert_fails(ucomm_put(at.remote, UINT64_MAX - 3, buffer, 8, NULL, NULL, NULL), UCOMM_E_INVALID, "overflows");
    assert_fails(ucomm_get(at.remote, 8, buffer, SIZE_MAX, NULL, NULL, NULL), UCOMM_E_INVALID, "negative");
    assert_fails(add(at.remote, SIZE, UCOMM_ATOMIC_32), UCOMM_E_INVALID, "range");
    assert_fails(add(at.remote, UINT64_MAX - 7, 0), UCOMM_E_INVALID, "overflows");
    assert_fails(add(at.remote, 4, 0), UCOMM_E_INVALID, "misaligned");
    assert_fails(add(at.remote, 2, UCOMM_ATOMIC_32), UCOMM_E_INVALID, "misaligned");
    ucomm_batch *batch = batch_with_a_bad_end();
    assert_fails(ucomm_put_batch(at.remote, 0, buffer, MIB, batch, NULL, NULL, NULL), UCOMM_E_INVALID,
                 "range & region");
    assert_fails(ucomm_get_batch(at.remote, 0, buffer, MIB - 1, batch, NULL, NULL, NULL), UCOMM_E_INVALID,
                 "range & buffer");
    assert_ok(ucomm_batch_destroy(batch));
    close_unchanged(&at);
}

void each_access_needs_its_right(const setup *given)
{
    site at;
    site_open(&at, given, 8);
    for (uint32_t right = 1; right <= UCOMM_ACCESS_ATOMIC; right *= 2) {
        exported target;
        export_region(&target, &at.s.server, 8, ALL_RIGHTS & ~right);
        ucomm_remote *remote = site_import(&at, target.key, UCOMM_OK);
        if (right == UCOMM_ACCESS_READ) {
            assert_fails(ucomm_get(remote, 0, buffer, 8, NULL, NULL, NULL), UCOMM_E_DENIED, "ACCESS_READ");
        } else if (right == UCOMM_ACCESS_WRITE) {
            assert_fails(ucomm_put(remote, 0, "written", 8, NULL, NULL, NULL), UCOMM_E_DENIED, "ACCESS_WRITE");
        } else {
            assert_fails(add(remote, 0, 0), UCOMM_E_DENIED, "ACCESS_ATOMIC");
        }
        site_flush(&at, UCOMM_OK);
        assert_true(is_all(target.data, 8, 0));
    }
    site_close(&at);
}

void a_damaged_key_is_refused(const setup *given)
{
    site at;
    open_patterned(&at, given);
    ucomm_endpoint *near = at.s.client.near;
    ucomm_remote *remote = at.remote;
    uint8_t key[UCOMM_KEY_SIZE + 1] = {0};
    memcpy(key, at.target.key, UCOMM_KEY_SIZE);
    for (size_t length = 0; length < UCOMM_KEY_SIZE; length++) {
        assert_fails(ucomm_remote_import(near, key, length, NULL, NULL, NULL, &remote), UCOMM_E_INVALID, "truncated");
    }
    assert_fails(ucomm_remote_import(near, key, sizeof key, NULL, NULL, NULL, &remote), UCOMM_E_INVALID, "long");
    for (size_t bit = 0; bit < 8 * (size_t)UCOMM_KEY_SIZE; bit++) {
        key[bit / 8] ^= (uint8_t)(1U << bit % 8);
        assert_fails(ucomm_remote_import(near, key, UCOMM_KEY_SIZE, NULL, NULL, NULL, &remote), UCOMM_E_INVALID,
                     bit / 8 == 4 ? "version" : "damaged");
        assert_fails(ucomm_region_revoke(at.target.region, key, NULL, NULL, NULL), UCOMM_E_INVALID, "damaged");
        key[bit / 8] ^= (uint8_t)(1U << bit % 8);
    }
    assert_null(remote);
    close_unchanged(&at);
}

ucomm_remote *import_altered(site *at, const uint8_t *original, size_t index, uint8_t value, int expected)
{
    uint8_t key[UCOMM_KEY_SIZE];
    memcpy(key, original, sizeof key);
    key[index] = value;
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < UCOMM_KEY_SIZE - 8; i++) {
        sum = (sum ^ key[i]) * 0x100000001b3;
    }
    for (size_t i = 0; i < 8; i++) {
        key[UCOMM_KEY_SIZE - 8 + i] = (uint8_t)(sum >> 8 * i);
    }
    ucomm_remote *remote = site_import(at, key, expected);
    assert_int_equal(ucomm_remote_direct(remote), 0);
    return remote;
}

static void assert_target_refuses(site *at, ucomm_remote *remote, uint64_t offset, int status, const char *cause)
{
    outcome ended[3];
    start_put(remote, offset, buffer, 8, OP(.flags = UCOMM_RMA_NOTIFY), &ended[0]);
    start_get(remote, offset, buffer, 8, NULL, &ended[1]);
    start_add(remote, offset, 1, NULL, &ended[2]);
    for (size_t i = 0; i < COUNT(ended); i++) {
        site_await(at, &ended[i], status == UCOMM_E_DENIED && i == 1 ? UCOMM_OK : status);
        assert_true(ended[i].status == UCOMM_OK || contains(ended[i].message, cause));
    }
}

void the_target_checks_what_a_key_claims(const setup *given)
{
    site at;
    open_patterned(&at, given);
    ucomm_remote *longer = import_altered(&at, at.target.key, 20, 1, UCOMM_E_INVALID);
    assert_target_refuses(&at, longer, SIZE, UCOMM_E_INVALID, "range");
    outcome put;
    ucomm_batch *batch = batch_with_a_bad_end();
    assert_ok(ucomm_put_batch(longer, 0, buffer, MIB, batch, NULL, record, fresh(&put)));
    site_await(&at, &put, UCOMM_E_INVALID);
    assert_ok(ucomm_batch_destroy(batch));

    exported read_only;
    export_region(&read_only, &at.s.server, 8, UCOMM_ACCESS_READ);
    assert_target_refuses(&at, import_altered(&at, read_only.key, 6, ALL_RIGHTS, UCOMM_E_DENIED), 0, UCOMM_E_DENIED,
                          "right");
    assert_true(is_all(read_only.data, 8, 0) && read_only.notices.count == 0);
    close_unchanged(&at);
}

void a_stale_or_foreign_key_is_refused(const setup *given)
{
    site at;
    open_patterned(&at, given);
    exported other;
    export_region(&other, &at.s.client, SIZE, ALL_RIGHTS);
    assert_target_refuses(&at, site_import(&at, other.key, UCOMM_E_REVOKED), 0, UCOMM_E_REVOKED, "worker");
    assert_fails(ucomm_region_revoke(at.target.region, other.key, NULL, NULL, NULL), UCOMM_E_INVALID, "region");

    outcome revoked;
    uint8_t successor[UCOMM_KEY_SIZE];
    export_region(&other, &at.s.server, SIZE, ALL_RIGHTS);
    assert_fails(ucomm_region_revoke(at.target.region, other.key, NULL, NULL, NULL), UCOMM_E_INVALID, "region");
    start_revoke(other.region, NULL, NULL, &revoked);
    site_await(&at, &revoked, UCOMM_OK);
    assert_ok(ucomm_region_destroy(other.region));
    assert_ok(ucomm_region_export(at.target.region, successor));
    assert_target_refuses(&at, site_import(&at, other.key, UCOMM_E_REVOKED), 0, UCOMM_E_REVOKED, "revoked");
    close_unchanged(&at);
}
