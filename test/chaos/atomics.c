// Atomics. One that is canceled may land at any later time, so none depends on another: the counter takes any number of
// adds, and each cell takes one atomic of any kind.
#include <inttypes.h>
#include <string.h>

#include "peer.h"

static uint64_t random_word(void)
{
    uint64_t upper = random_up_to(UINT32_MAX);
    return upper << 32 | random_up_to(UINT32_MAX);
}

struct words atomics_first_words(struct loan_entry *loan)
{
    struct words words = {0};
    for (size_t i = 0; i < CELLS; i++) {
        words.cells[i] = random_word();
        loan->cells[i].before = words.cells[i];
        loan->cells[i].after = words.cells[i];
    }
    return words;
}

void atomics_check_words(const struct loan_entry *loan, const struct words *words)
{
    CHECK(words->counter >= loan->adds_done && words->counter <= loan->adds_started,
          "a counter is %" PRIu64 " after %u adds, of which %u succeeded", words->counter, loan->adds_started,
          loan->adds_done);
    for (size_t i = 0; i < CELLS; i++) {
        const struct cell_entry *cell = &loan->cells[i];
        CHECK(words->cells[i] == cell->after || (words->cells[i] == cell->before && !cell->succeeded),
              "a cell went from %#" PRIx64 " to %#" PRIx64 ", and not to %#" PRIx64, cell->before, words->cells[i],
              (uint64_t)cell->after);
        board->counts[cell->is_narrow ? COUNT_NARROW_CELLS : COUNT_WIDE_CELLS] += cell->succeeded;
    }
}

static uint64_t *make_room_for_previous(struct operation *operation)
{
    struct shape word = shape_plain(sizeof(uint64_t));
    layout_create(&operation->layout, &word);
    return operation->layout.pieces->data;
}

static uint64_t previous_of(const struct operation *operation)
{
    uint64_t previous;
    memcpy(&previous, operation->layout.pieces->data, sizeof previous);
    return previous;
}

static bool add_ended(struct operation *operation, const ucomm_result *result)
{
    struct loan_entry *loan = loan_of(operation);
    if (result->status == UCOMM_OK) {
        CHECK(previous_of(operation) < loan->adds_started, "an add fetched %" PRIu64 " after %u adds",
              previous_of(operation), loan->adds_started);
        loan->adds_done++;
        count(COUNT_ADDS);
    }
    return access_judge(operation, result);
}

void atomic_add_to_counter(struct connection *connection)
{
    static const struct operation_kind kind = {"add", add_ended, false};
    struct operation *operation = access_begin(connection, &kind);
    if (operation) {
        uint64_t *previous = make_room_for_previous(operation);
        loan_of(operation)->adds_started++;
        CALL(ucomm_atomic(connection->remote, offsetof(struct words, counter), UCOMM_ATOMIC_ADD, 1, 0, previous,
                          &operation->options, operation_ended, operation));
    }
}

// The bits of a cell that its atomic is on. The lower half comes first in memory.
static uint64_t mask_of(const struct cell_entry *cell)
{
    return cell->is_narrow ? UINT32_MAX : UINT64_MAX;
}

static uint64_t apply(uint32_t action, uint64_t word, uint64_t operand, bool is_as_expected)
{
    switch (action) {
    case UCOMM_ATOMIC_ADD:
        return word + operand;
    case UCOMM_ATOMIC_SWAP:
        return operand;
    case UCOMM_ATOMIC_COMPARE_SWAP:
        return is_as_expected ? operand : word;
    case UCOMM_ATOMIC_AND:
        return word & operand;
    case UCOMM_ATOMIC_OR:
        return word | operand;
    default:
        return word ^ operand;
    }
}

static bool change_ended(struct operation *operation, const ucomm_result *result)
{
    struct cell_entry *cell = &loan_of(operation)->cells[operation->cell];
    if (result->status == UCOMM_OK) {
        CHECK(!operation->layout.count || previous_of(operation) == (cell->before & mask_of(cell)),
              "an atomic fetched %#" PRIx64 " from a cell of %#" PRIx64, previous_of(operation), cell->before);
        cell->succeeded = true;
    }
    return access_judge(operation, result);
}

static bool has_fresh_cell(const struct connection *connection)
{
    uint32_t loans = connection->theirs->loan_count;
    return loans > 0 && connection->theirs->loans[loans - 1].cells_used < CELLS;
}

void atomic_change_cell(struct connection *connection)
{
    static const struct operation_kind kind = {"atomic", change_ended, false};
    static const uint32_t actions[] = {UCOMM_ATOMIC_ADD, UCOMM_ATOMIC_SWAP, UCOMM_ATOMIC_COMPARE_SWAP,
                                       UCOMM_ATOMIC_AND, UCOMM_ATOMIC_OR,   UCOMM_ATOMIC_XOR};
    struct operation *operation = has_fresh_cell(connection) ? access_begin(connection, &kind) : NULL;
    if (!operation) {
        return;
    }
    operation->cell = loan_of(operation)->cells_used++;
    struct cell_entry *cell = &loan_of(operation)->cells[operation->cell];
    cell->is_narrow = one_in(2);
    uint64_t mask = mask_of(cell);
    uint32_t action = PICK(actions);
    uint64_t operand = random_word();
    uint64_t difference = one_in(2) ? 0 : UINT64_C(1) << random_up_to(63);
    cell->after = (cell->before & ~mask) | (apply(action, cell->before, operand, (difference & mask) == 0) & mask);
    uint64_t *previous = one_in(3) ? NULL : make_room_for_previous(operation);
    CALL(ucomm_atomic(connection->remote, offsetof(struct words, cells) + operation->cell * sizeof(uint64_t),
                      action | (cell->is_narrow ? UCOMM_ATOMIC_32 : 0), operand, cell->before ^ difference, previous,
                      &operation->options, operation_ended, operation));
}
