// How a peer connects: by which address, with which settings, and whether it shares a socket.
#include <stdio.h>
#include <string.h>

#include "peer.h"

ucomm_endpoint_options random_endpoint_options(void)
{
    static const uint64_t limits[] = {0, 0, 1, 200, 4096, 70000, 300000};
    return (ucomm_endpoint_options){.struct_size = sizeof(ucomm_endpoint_options),
                                    .unclaimed_limit = PICK(limits),
                                    .partition_timeout_ms = PARTITION_TIMEOUT_MS,
                                    .link_timeout_ms = HANG_MS};
}

bool has_abstract_name(int peer)
{
    return peer % 4 == 1;
}

void write_unix_address(int peer, char *address, size_t capacity)
{
    snprintf(address, capacity, "unix:%s%s/%d", has_abstract_name(peer) ? "@" : "", board->folder, peer);
}

bool is_unix_worker_address(int peer, uint32_t listener)
{
    return listener % 3 == 2 && !has_abstract_name(peer) && !board->uses_rdma;
}

// Whether the socket link stands in for tcp because a side has many peers connecting, or has spent its budget.
static bool lacked_permit(const struct connection *connection)
{
    const char *reason = ucomm_endpoint_link_reason(connection->endpoint);
    bool lacked = connection->expected_link == UCOMM_LINK_TCP && connection->ledger->link == UCOMM_LINK_SOCKET &&
                  (strstr(reason, "tcp: the peer has spent its budget") || strstr(reason, "connecting at once") ||
                   (self.index == BUDGETED_PEER && strstr(reason, "budget for UCX links")));
    board->counts[COUNT_PERMIT_FALLBACKS] += lacked;
    return lacked;
}

static void count_shared_memory(const struct connection *connection)
{
    const struct ledger *ledger = connection->ledger;
    bool is_memfd = strstr(ucomm_endpoint_transports(connection->endpoint), "memfd/memory");
    bool is_contained =
        board->has_hosts && (self.index == CONTAINED_PEER) != (connection->theirs->peer == CONTAINED_PEER);
    CHECK(is_memfd || !(is_contained || crosses_hosts(ledger)), "UCX's shared memory was used between namespaces");
    count(!is_memfd                 ? COUNT_UCX_RING_LINKS
          : ledger->by_unix_address ? COUNT_UNIX_MEMFD_LINKS
                                    : COUNT_MOVED_MEMFD_LINKS);
    board->counts[COUNT_CONTAINER_LINKS] += is_contained;
    board->counts[COUNT_CROSS_NETWORK_LINKS] += crosses_hosts(ledger);
}

static bool connected(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    if (result->status != UCOMM_OK) {
        count(COUNT_FAILED_CONNECTS);
        return false;
    }
    int link = ucomm_endpoint_link(result->endpoint);
    connection->ledger->link = link;
    if (connection->expected_link && link != connection->expected_link && !lacked_permit(connection) &&
        !rdma_was_out_of_memory(result->endpoint)) {
        connection_note_trouble(connection, UCOMM_E_UNREACHABLE, ucomm_endpoint_link_reason(result->endpoint));
    }
    if (link == UCOMM_LINK_SHARED_MEMORY) {
        count_shared_memory(connection);
    } else {
        count(link == UCOMM_LINK_RDMA  ? COUNT_RDMA_LINKS
              : link == UCOMM_LINK_TCP ? COUNT_TCP_LINKS
                                       : COUNT_SOCKET_LINKS);
    }
    board->counts[COUNT_UNIX_SOCKET_LINKS] += link == UCOMM_LINK_SOCKET && connection->ledger->by_unix_address;
    if (connection_shares_socket(connection)) {
        CHECK(connection->ledger->reuses, "a connection shares a socket unasked");
        count(COUNT_REUSED);
    }
    board->counts[COUNT_BY_WORKER_ADDRESS] += connection->ledger->listener != 0;
    connection->mine->up = true;
    return false;
}

// Other hosts are then containers that share only a folder. Lasting connections are there to see partitions.
static bool picks_unix_address(const struct ledger *ledger)
{
    if (board->uses_rdma || (crosses_hosts(ledger) && has_abstract_name(ledger->sides[SERVER].peer))) {
        return false;
    }
    return ledger->naps ? crosses_hosts(ledger) || one_in(2) : !(ledger->lasting && board->has_hosts) && one_in(3);
}

static void choose_address(struct ledger *ledger, char *address, size_t capacity)
{
    int server = ledger->sides[SERVER].peer;
    const struct peer_state *state = &board->peers[server];
    ledger->listener = one_in(5) && !ledger->naps ? state->listener : 0;
    ledger->by_unix_address =
        ledger->listener ? is_unix_worker_address(server, ledger->listener) : picks_unix_address(ledger);
    int number = host_of(server) + 1;
    int port = state->port;
    if (ledger->listener) {
        snprintf(address, capacity, "%s", state->worker_addresses[ledger->listener % WORKER_ADDRESSES]);
    } else if (ledger->by_unix_address) {
        write_unix_address(server, address, capacity);
    } else if (!board->has_hosts || (host_of(server) == host_of(self.index) && one_in(2))) {
        snprintf(address, capacity, "127.0.0.1:%d", port);
    } else {
        snprintf(address, capacity, one_in(4) ? "[2001:db8::%d]:%d" : "192.0.2.%d:%d", number, port);
    }
}

// Returns 0 if a fallback would be no surprise. No cap or budget may cost a connection its shared memory.
static int link_to_expect(const struct ledger *ledger, int best)
{
    int client = ledger->sides[CLIENT].peer;
    int server = ledger->sides[SERVER].peer;
    if (best == UCOMM_LINK_SHARED_MEMORY &&
        (!crosses_hosts(ledger) || ledger->by_unix_address || (is_in_pod(client) && is_in_pod(server)))) {
        return best;
    }
    if (best == UCOMM_LINK_SOCKET || ledger->by_unix_address) {
        return UCOMM_LINK_SOCKET;
    }
    return client == CAPPED_PEER || server == CAPPED_PEER ? 0 : best == UCOMM_LINK_RDMA ? best : UCOMM_LINK_TCP;
}

// On a slow machine there are otherwise too few of UCX's rings for the supervisor to catch a writer soon.
static bool is_bait(const struct ledger *ledger)
{
    return (is_missing(COUNT_KILLED_IN_UCX_RING) || is_missing(COUNT_STOPPED_IN_UCX_RING)) && !crosses_hosts(ledger) &&
           one_in(2);
}

// Chooses the connection's settings, and returns the connect's timeout.
static uint32_t choose_settings(struct connection *connection, ucomm_endpoint_options *settings)
{
    static const int links[] = {UCOMM_LINK_SHARED_MEMORY, UCOMM_LINK_SHARED_MEMORY, UCOMM_LINK_TCP, UCOMM_LINK_SOCKET};
    int best = connection->seeks_ipc || connection->ledger->naps || is_bait(connection->ledger)
                   ? UCOMM_LINK_SHARED_MEMORY
                   : PICK(links);
    *settings = random_endpoint_options();
    if (connection->ledger->reuses) { // Only connects with the same settings share.
        uint64_t pair = board->seed + (uint64_t)(self.index + connection->theirs->peer);
        best = links[pair % (sizeof links / sizeof *links)];
        settings->unclaimed_limit = pair % 3 ? 0 : 4096;
    }
    best = board->uses_rdma ? UCOMM_LINK_RDMA : best;
    settings->links = (uint32_t)(best | (best == UCOMM_LINK_SOCKET ? 0 : UCOMM_LINK_TCP) | UCOMM_LINK_SOCKET);
    connection->expected_link = link_to_expect(connection->ledger, best);
    switch (connection->reckless ? random_up_to(7) : UINT32_MAX) {
    case 0:
        settings->link_timeout_ms = 1 + random_up_to(10);
        connection->expected_link = connection->expected_link == UCOMM_LINK_SHARED_MEMORY ? best : 0;
        return HANG_MS;
    case 1:
        settings->heartbeat_timeout_ms = 100;
        connection->ledger->excused = true;
        return HANG_MS;
    case 2:
        connection->ledger->excused = true;
        return 1 + random_up_to(15);
    default:
        return HANG_MS;
    }
}

void dial(struct connection *connection)
{
    static const struct operation_kind kind = {"connect", connected, true};
    struct ledger *ledger = connection->ledger;
    char address[UCOMM_WORKER_ADDRESS_MAX];
    choose_address(ledger, address, sizeof address);
    ucomm_endpoint_options settings;
    struct operation *operation = operation_begin(connection, &kind, choose_settings(connection, &settings));
    connection->mine->unclaimed_limit = settings.unclaimed_limit;
    // A listener that has gone never comes back under the same worker address.
    bool retries = !ledger->listener && one_in(4);
    ucomm_connect_options options = {.struct_size = sizeof options,
                                     .timeout_ms = operation->timeout_ms,
                                     .id = &operation->id,
                                     .endpoint = &settings,
                                     .flags = (retries ? UCOMM_CONNECT_RETRY : 0U) |
                                              (ledger->reuses ? UCOMM_CONNECT_REUSE : 0U)};
    CALL(ucomm_connect(self.worker, address, &options, operation_ended, operation, &connection->endpoint));
}
