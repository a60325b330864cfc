// The target's side of remote access: it lends regions to its peers, revokes them, and checks that they are left alone.
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "peer.h"
#include "support/pattern.h"

enum {
    LOANS = 16,
    WATCHED_TICKS = 20, // For how long a region that a peer had mapped is watched after its revoke.
    POISON = 0xdb
};

static struct loan {
    ucomm_region *region; // NULL while this place is free.
    struct connection *connection;
    uint64_t serial; // Of the connection's ledger. The loan may outlive both.
    struct loan_entry *entry;
    uint32_t half;
    uint64_t seed;
    ucomm_buffer memory;
    struct buffer guarded; // Unless the library has allocated the memory.
    bool is_mapped, revoking, is_hasty, revoked;
    int watched_ticks;
} loans[LOANS];

static bool has_borrower(const struct loan *loan)
{
    return loan->connection->ledger && loan->connection->ledger->serial == loan->serial;
}

// The next call overwrites it.
static const unsigned char *region_image(uint64_t seed, uint32_t half)
{
    static unsigned char image[MAX_REGION_HALF];
    pattern_fill(image, half, seed);
    return image;
}

uint32_t range_length(union range range)
{
    return (uint32_t)range.count * range.block;
}

const unsigned char *range_image(uint64_t seed, uint32_t half, union range range)
{
    static unsigned char blocks[MAX_REGION_HALF];
    const unsigned char *first = region_image(seed, half) + range.offset;
    for (size_t i = 0; i < range.count; i++) {
        memcpy(blocks + i * range.block, first + i * (range.block + range.gap), range.block);
    }
    return blocks;
}

static const unsigned char *read_range(const struct loan *loan, size_t offset, size_t length)
{
    ucomm_buffer range = {(char *)loan->memory.data + offset, length, loan->memory.memory, 0};
    return pieces_read(&range, 1, length);
}

static void check_written(const struct loan *loan, union range range, const char *when)
{
    size_t stride = (size_t)range.block + range.gap;
    const unsigned char *due = region_image(loan->seed + 1, loan->half) + range.offset;
    const unsigned char *found =
        read_range(loan, sizeof(struct words) + loan->half + range.offset, range.count * stride);
    for (size_t i = 0; i < range.count; i++) {
        CHECK(memcmp(found + i * stride, due + i * stride, range.block) == 0,
              "%d bytes that were put at %zu are not there %s", range.block, range.offset + i * stride, when);
    }
}

static void notified(const ucomm_result *result, void *arg)
{
    const struct loan *loan = arg;
    union range range = {.tag = result->tag};
    CHECK(!self.in_call && !self.in_callback, "a notification ran inside a call");
    CHECK(loan->region && !loan->revoked, "a notification came after its revoke had succeeded");
    CHECK(result->endpoint == loan->connection->endpoint && result->length == range_length(range),
          "a notification has the wrong endpoint or length");
    check_written(loan, range, "at their notification");
    count(COUNT_NOTIFICATIONS);
}

static void make_region(struct loan *loan)
{
    const uint32_t rights = UCOMM_ACCESS_READ | UCOMM_ACCESS_WRITE | UCOMM_ACCESS_ATOMIC;
    size_t length = sizeof(struct words) + 2 * (size_t)loan->half;
    ucomm_region_options options = {.struct_size = sizeof options, .on_notify = notified, .arg = loan};
    bool is_on_device = loan->connection->uses_device && device_has_room() && one_in(2);
    loan->is_mapped = !one_in(ucomm_endpoint_link(loan->connection->endpoint) == UCOMM_LINK_SHARED_MEMORY ? 4 : 2);
    if (is_on_device || loan->is_mapped) {
        options.flags = loan->is_mapped ? UCOMM_REGION_DIRECT : 0;
        options.memory = is_on_device ? UCOMM_MEMORY_CUDA : UCOMM_MEMORY_HOST;
        CALL(ucomm_region_allocate(self.worker, length, rights, &options, &loan->region));
    } else {
        loan->guarded = buffer_create(length);
        CALL(ucomm_region_register(self.worker, loan->guarded.data, length, rights, &options, &loan->region));
    }
    CALL(ucomm_region_buffer(loan->region, &loan->memory));
}

static void write_range(const struct loan *loan, size_t offset, const void *bytes, size_t length)
{
    ucomm_buffer range = {(char *)loan->memory.data + offset, length, loan->memory.memory, 0};
    layout_write(&(struct layout){.pieces = &range, .count = 1}, bytes);
}

void region_lend(struct connection *connection)
{
    struct loan *loan = &loans[random_up_to(LOANS - 1)];
    struct side *mine = connection->mine;
    bool has_one_out = mine->loan_count > 0 && !mine->loans[mine->loan_count - 1].recalled;
    if (loan->region || has_one_out || mine->loan_count == MAX_LOANS || board->phase != PHASE_RUN) {
        return;
    }
    *loan = (struct loan){.connection = connection,
                          .serial = connection->ledger->serial,
                          .entry = &mine->loans[mine->loan_count],
                          .half = 8 + random_up_to((MAX_REGION_HALF - 8) >> random_up_to(8)) / 8 * 8,
                          .seed = random_up_to(UINT32_MAX - 1)};
    make_region(loan);
    *loan->entry = (struct loan_entry){.half = loan->half, .seed = loan->seed};
    struct words words = atomics_first_words(loan->entry);
    write_range(loan, 0, &words, sizeof words);
    write_range(loan, sizeof(struct words), region_image(loan->seed, loan->half), loan->half);
    CALL(ucomm_region_export(loan->region, loan->entry->key));
    mine->loan_count++;
}

static void check_against_borrower(const struct loan *loan)
{
    struct words words;
    memcpy(&words, read_range(loan, 0, sizeof words), sizeof words);
    atomics_check_words(loan->entry, &words);
    check_written(loan, (union range){.tag = loan->entry->last_landed}, "although their put succeeded");
    loan->entry->revoked = true;
}

static void revoked(const ucomm_result *result, void *arg)
{
    static unsigned char poison[sizeof(struct words) + 2 * (size_t)MAX_REGION_HALF];
    struct loan *loan = arg;
    CHECK(loan->revoking && !self.in_call && !self.in_callback, "a revoke's callback ran twice, or inside a call");
    loan->revoking = false;
    if (result->status != UCOMM_OK) {
        CHECK(result->status == UCOMM_E_TIMEOUT ? loan->is_hasty && loan->is_mapped : self.destroying,
              "a revoke failed: %s", result->message);
        return;
    }
    count(COUNT_REVOKES);
    loan->revoked = true;
    device_check_untouched(loan->memory.data, loan->memory.length);
    if (has_borrower(loan)) {
        check_against_borrower(loan);
    }
    if (loan->is_mapped) {
        write_range(loan, 0, memset(poison, POISON, loan->memory.length), loan->memory.length);
    }
    buffer_give_up(&loan->guarded);
    loan->guarded = (struct buffer){0};
}

static void start_revoke(struct loan *loan)
{
    ucomm_op_options options = {.struct_size = sizeof options, .timeout_ms = HANG_MS};
    loan->is_hasty = has_borrower(loan) && loan->connection->reckless && one_in(2);
    if (loan->is_hasty) {
        options.timeout_ms = 1 + random_up_to(5);
        loan->connection->ledger->excused = true;
        rdma_note_break(loan->connection);
    }
    if (has_borrower(loan)) {
        loan->entry->recalled = true;
    }
    loan->revoking = true;
    CALL(ucomm_region_revoke(loan->region, has_borrower(loan) && one_in(2) ? loan->entry->key : NULL, &options, revoked,
                             loan));
}

void region_revoke(struct connection *connection)
{
    for (struct loan *loan = loans; loan < loans + LOANS; loan++) {
        if (loan->region && loan->connection == connection && !loan->revoking && !loan->revoked) {
            start_revoke(loan);
            return;
        }
    }
}

static void end_loan(struct loan *loan)
{
    const unsigned char *bytes = loan->is_mapped ? read_range(loan, 0, loan->memory.length) : NULL;
    CHECK(!bytes || (bytes[0] == POISON && memcmp(bytes, bytes + 1, loan->memory.length - 1) == 0),
          "a region was written after its revoke had succeeded");
    CALL(ucomm_region_destroy(loan->region));
    loan->region = NULL;
}

int regions_tick(void)
{
    int open = 0;
    for (struct loan *loan = loans; loan < loans + LOANS; loan++) {
        open += loan->region != NULL;
        if (!loan->region || loan->revoking) {
            continue;
        }
        if (!loan->revoked && !has_borrower(loan)) {
            start_revoke(loan);
        } else if (loan->revoked && (!loan->is_mapped || ++loan->watched_ticks == WATCHED_TICKS)) {
            end_loan(loan);
        }
    }
    return open;
}

void regions_forget(void)
{
    for (struct loan *loan = loans; loan < loans + LOANS; loan++) {
        CHECK(!loan->revoking, "a revoke's callback had not run when its worker was destroyed");
        buffer_give_up(&loan->guarded);
        *loan = (struct loan){0};
    }
}
