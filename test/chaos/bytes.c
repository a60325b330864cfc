// The byte stream. A write that gives up may end anywhere, and leaves no gap. So each starts with its index, which no
// other byte can be taken for, and the reader follows those.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "peer.h"

enum {
    DRAIN_CAPACITY = 256 << 10,
    MOST_ROUND_TRIPS = 5,
    SMALL_BUDGETS_WINDOW = 16 << 10
};

// A read, until it and all before it have ended: only then is it known where in the stream its bytes belong.
struct reading {
    struct reading *next;
    int status;
    size_t length;
    unsigned char *bytes;
};

static unsigned char stream_byte(const struct write_entry *write, uint32_t index, size_t offset)
{
    return (unsigned char)(offset == 0 ? index
                                       : MAX_WRITES | (write->seed + offset) * UINT64_C(0x9e3779b97f4a7c15) >> 57);
}

static bool write_ended(struct operation *operation, const ucomm_result *result)
{
    struct write_entry *entry = &operation->connection->mine->writes[operation->entry];
    CHECK(result->status == UCOMM_OK ? result->length == entry->length
                                     : result->length <= (result->undelivered ? 0 : entry->length),
          "a write of %u bytes ended \"%s\" with %zu written", entry->length, ucomm_strerror(result->status),
          result->length);
    entry->written = (uint32_t)result->length;
    board->counts[COUNT_PARTIAL_WRITES] += operation_gave_up(operation, result) && result->length > 0;
    board->counts[COUNT_WRITES] += result->status == UCOMM_OK;
    outcome_record(&entry->outcome, operation, result);
    return false;
}

// The stream moves no more than the reader's unclaimed_limit in a round trip, and that may be one byte. A small
// budget allows little too.
static uint32_t random_write_length(const struct connection *connection)
{
    uint64_t limit = connection->theirs->up ? connection->theirs->unclaimed_limit : 1;
    if (has_small_budget(connection->theirs->peer) && (limit == 0 || limit > SMALL_BUDGETS_WINDOW)) {
        limit = SMALL_BUDGETS_WINDOW;
    }
    uint32_t length = random_length_on(connection);
    return limit ? (uint32_t)(length % (limit * MOST_ROUND_TRIPS)) : length;
}

void bytes_write(struct connection *connection)
{
    static const struct operation_kind kind = {"write", write_ended, false};
    static unsigned char bytes[MAX_LENGTH];
    struct side *mine = connection->mine;
    if (mine->write_count == MAX_WRITES || !operations_have_room()) {
        return;
    }
    struct operation *operation = operation_begin(connection, &kind, random_timeout(connection));
    struct shape shape = shape_lone(connection, random_write_length(connection));
    struct write_entry entry = {.seed = shape.seed, .length = shape.length, .outcome.status = PENDING};
    operation->entry = mine->write_count;
    mine->writes[operation->entry] = entry;
    mine->write_count++;

    for (size_t offset = 0; offset < shape.length; offset++) {
        bytes[offset] = stream_byte(&entry, operation->entry, offset);
    }
    struct layout *layout = &operation->layout;
    layout_create(layout, &shape);
    layout_write(layout, bytes);
    layout_protect(layout, PROT_READ);
    operation->options.memory = layout_lone_kind(layout);
    operation_sometimes_delay(operation);
    ambush_mark(operation, PREY(WRITES));
    CALL(ucomm_write(connection->endpoint, layout->pieces->data, shape.length, &operation->options, operation_ended,
                     operation));
}

// Checks bytes that continue the stream, as far as the end of one write. Returns how many that is.
static size_t follow_write(struct connection *connection, const unsigned char *bytes, size_t length)
{
    struct side *mine = connection->mine;
    const struct side *theirs = connection->theirs;
    uint32_t index = connection->next_write - 1;
    if (connection->next_write == 0 || bytes[0] < MAX_WRITES ||
        mine->bytes_read[index] == theirs->writes[index].length) {
        index = bytes[0];
        CHECK(index >= connection->next_write && index < theirs->write_count && theirs->writes[index].length > 0,
              "the byte stream goes on with something that is not the start of a later write");
        connection->next_write = index + 1;
    }
    const struct write_entry write = theirs->writes[index];
    size_t offset = mine->bytes_read[index];
    length = length < write.length - offset ? length : write.length - offset;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && bytes[i] < MAX_WRITES) {
            length = i; // The audit checks that the write ended here.
            break;
        }
        CHECK(bytes[i] == stream_byte(&write, index, offset + i), "byte %zu of a write of %u is wrong, over %s",
              offset + i, write.length, ucomm_endpoint_transports(connection->endpoint));
    }
    mine->bytes_read[index] += (uint32_t)length;
    return length;
}

static void check_readings(struct connection *connection)
{
    struct reading *first;
    while ((first = connection->readings) && first->status != PENDING) {
        for (size_t done = 0; done < first->length;) {
            done += follow_write(connection, first->bytes + done, first->length - done);
        }
        board->counts[COUNT_RECEIVED_BYTES] += first->length;
        if (first->status == UCOMM_E_CLOSED || first->status == UCOMM_E_PEER_LOST) {
            connection->mine->end_of_bytes = first->status;
        } else {
            CHECK(!connection->mine->end_of_bytes || first->length == 0, "bytes were read past the stream's end");
        }
        connection->readings = first->next;
        free(first->bytes);
        free(first);
    }
}

static bool read_ended(struct operation *operation, const ucomm_result *result)
{
    bool exact = operation->options.flags & UCOMM_READ_EXACT;
    CHECK(result->length <= operation->capacity &&
              (result->status != UCOMM_OK || result->length >= (exact ? operation->capacity : 1)),
          "a read of %s %u bytes got %zu", exact ? "exactly" : "up to", operation->capacity, result->length);
    if (result->status == UCOMM_OK) {
        count(exact ? COUNT_EXACT_READS : COUNT_READS);
    }
    struct reading *reading = operation->reading;
    reading->bytes = malloc(result->length + 1);
    CHECK(reading->bytes, "out of memory");
    memcpy(reading->bytes, pieces_read(operation->layout.pieces, 1, result->length), result->length);
    reading->length = result->length;
    reading->status = result->status;
    check_readings(operation->connection);
    return false;
}

static void start_read(struct operation *operation)
{
    struct reading **last = &operation->connection->readings;
    while (*last) {
        last = &(*last)->next;
    }
    *last = operation->reading = calloc(1, sizeof **last);
    CHECK(*last, "out of memory");
    (*last)->status = PENDING;
    operation->options.memory = layout_lone_kind(&operation->layout);
    CALL(ucomm_read(operation->connection->endpoint, landing_lone_buffer(operation), operation->capacity,
                    &operation->options, operation_ended, operation));
}

void bytes_read(struct connection *connection)
{
    static const struct operation_kind kind = {"read", read_ended, false};
    if (operations_have_room()) {
        struct operation *operation = operation_begin(connection, &kind, one_in(5) ? 1 + random_up_to(30) : 0);
        struct shape room = shape_lone(connection, 1 + random_length() % (MAX_LENGTH - 1));
        landing_in(operation, &room);
        operation->options.flags = one_in(2) ? UCOMM_READ_EXACT : 0;
        operation_sometimes_delay(operation);
        start_read(operation);
    }
}

static bool drain_ended(struct operation *operation, const ucomm_result *result)
{
    read_ended(operation, result);
    if (result->status == UCOMM_OK) {
        bytes_drain(operation->connection);
    } else {
        connection_drained(operation->connection);
    }
    return false;
}

void bytes_drain(struct connection *connection)
{
    static const struct operation_kind kind = {"read", drain_ended, false};
    if (connection_is_usable(connection)) {
        struct operation *operation = operation_begin(connection, &kind, 0);
        struct shape room = shape_plain(DRAIN_CAPACITY);
        landing_in(operation, &room);
        start_read(operation);
    }
}
