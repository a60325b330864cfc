// What a run over RDMA allows beyond the others: see "Zero-copy transfers" in docs/failure.md.
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "peer.h"

enum {
    LONGEST_COPIED = 8192 // A payload that fits in one fragment is never zero-copy.
};

static bool is_on_rdma(const struct connection *connection)
{
    return connection->endpoint && ucomm_endpoint_link(connection->endpoint) == UCOMM_LINK_RDMA;
}

bool rdma_was_out_of_memory(const ucomm_endpoint *endpoint)
{
    struct rlimit limit;
    bool was = board->uses_rdma && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
               strstr(ucomm_endpoint_link_reason(endpoint), "ulimit -l");
    board->counts[COUNT_MEMLOCK_FALLBACKS] += was;
    return was;
}

void rdma_protect_source(struct layout *layout)
{
    if (!board->uses_rdma || one_in(4)) {
        layout_protect(layout, PROT_READ);
    }
}

void rdma_note_payload(struct operation *operation, uint32_t length)
{
    operation->sends_long = length > LONGEST_COPIED;
    operation->connection->mine->has_sent_long |= operation->sends_long;
}

bool rdma_may_have_message(const struct operation *operation)
{
    const struct connection *connection = operation->connection;
    if (connection == &self.any_endpoint) {
        return board->uses_rdma;
    }
    return connection->ledger && is_on_rdma(connection) &&
           (operation->sends_long || (operation->receives && connection->theirs->has_sent_long));
}

void rdma_note_break(const struct connection *connection)
{
    const struct ledger *ledger = connection->ledger;
    if (board->uses_rdma && ledger->reuses) {
        board->shared_break_ms[ledger->sides[CLIENT].peer][ledger->sides[SERVER].peer] = clock_ms();
    }
}

bool rdma_timeout_broke(const struct operation *operation, const ucomm_result *result)
{
    const struct connection *connection = operation->connection;
    return result->status == UCOMM_E_TIMEOUT && connection->ledger && operation_gave_up(operation, result) &&
           strstr(result->message, "breaks the connection") &&
           (rdma_may_have_message(operation) || (operation->is_access && is_on_rdma(connection)));
}

void rdma_count_bytes(const struct connection *connection)
{
    ucomm_counters counters = {.struct_size = sizeof counters};
    if (is_on_rdma(connection) && ucomm_endpoint_counters(connection->endpoint, &counters) == UCOMM_OK) {
        board->counts[COUNT_RDMA_DIRECT_BYTES] += counters.bytes_direct;
    }
}
