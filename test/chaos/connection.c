// The life of a peer's connections: connect or accept, act until their time is up, and close in one of many ways.
#include <stdio.h>

#include "peer.h"

// The first places hold lasting connections to survivors, the next ones short ones, and the rest accepted ones.
enum {
    LASTING = 2,
    OUTGOING = 7,
    CONNECTIONS = 512
};

static struct connection connections[CONNECTIONS];

ucomm_endpoint_options random_endpoint_options(void)
{
    static const uint64_t limits[] = {0, 0, 1, 200, 4096, 70000, 300000};
    return (ucomm_endpoint_options){.struct_size = sizeof(ucomm_endpoint_options),
                                    .unclaimed_limit = PICK(limits),
                                    .partition_timeout_ms = PARTITION_TIMEOUT_MS,
                                    .link_timeout_ms = HANG_MS};
}

void connection_note_trouble(struct connection *connection, int status, const char *text)
{
    struct side *mine = connection->mine;
    if (mine && !mine->trouble) {
        snprintf(mine->trouble_text, sizeof mine->trouble_text, "%s", text);
        mine->trouble = status;
    }
}

static void take_side(struct connection *connection, struct ledger *ledger, int role)
{
    connection->ledger = ledger;
    connection->mine = &ledger->sides[role];
    connection->theirs = &ledger->sides[!role];
    connection->reckless = !ledger->lasting && one_in(3);
    connection->end_ms = clock_ms() + (ledger->lasting ? 1000 + random_up_to(3000) : random_up_to(500));
}

static bool over(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    CHECK(result->status != UCOMM_OK, "a close callback reported success");
    if (result->status == UCOMM_E_PEER_LOST) {
        count(COUNT_LOSSES);
    }
    if (connection->ledger) {
        connection->mine->over = true;
    }
    if (one_in(4)) {
        connection_close_at_random(connection);
    }
    return false;
}

static void watch(struct connection *connection)
{
    static const struct operation_kind kind = {"close callback", over, false};
    CALL(ucomm_endpoint_on_close(connection->endpoint, operation_ended, operation_begin(connection, &kind, 0)));
}

static bool connected(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    if (result->status != UCOMM_OK) {
        count(COUNT_FAILED_CONNECTS);
        return false;
    }
    int link = connection->ledger->link = ucomm_endpoint_link(result->endpoint);
    if (connection->expected_link && link != connection->expected_link) {
        connection_note_trouble(connection, UCOMM_E_UNREACHABLE, ucomm_endpoint_link_reason(result->endpoint));
    }
    count(link == UCOMM_LINK_SHARED_MEMORY ? COUNT_SHARED_MEMORY_LINKS
          : link == UCOMM_LINK_TCP         ? COUNT_TCP_LINKS
                                           : COUNT_SOCKET_LINKS);
    connection->mine->up = true;
    return false;
}

static void choose_address(int server, char *address, size_t capacity)
{
    int number = host_of(server) + 1;
    int port = board->peers[server].port;
    if (!board->has_hosts || (host_of(server) == host_of(self.index) && one_in(2))) {
        snprintf(address, capacity, "127.0.0.1:%d", port);
    } else {
        snprintf(address, capacity, one_in(4) ? "[2001:db8::%d]:%d" : "192.0.2.%d:%d", number, port);
    }
}

// Chooses the connection's settings, and returns the connect's timeout.
static uint32_t choose_settings(struct connection *connection, ucomm_endpoint_options *settings)
{
    static const int links[] = {UCOMM_LINK_SHARED_MEMORY, UCOMM_LINK_SHARED_MEMORY, UCOMM_LINK_TCP, UCOMM_LINK_SOCKET};
    int best = PICK(links);
    *settings = random_endpoint_options();
    settings->links = (uint32_t)(best | (best == UCOMM_LINK_SOCKET ? 0 : UCOMM_LINK_TCP) | UCOMM_LINK_SOCKET);
    if (self.index != CAPPED_PEER && connection->theirs->peer != CAPPED_PEER) {
        bool out_of_reach = best == UCOMM_LINK_SHARED_MEMORY && crosses_hosts(connection->ledger);
        connection->expected_link = out_of_reach ? UCOMM_LINK_TCP : best;
    }
    switch (connection->reckless ? random_up_to(7) : UINT32_MAX) {
    case 0:
        settings->link_timeout_ms = 1 + random_up_to(10);
        connection->expected_link = 0;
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

static bool is_cut_between(int one, int other)
{
    return host_of(one) != host_of(other) &&
           (board->cut_until_ms[host_of(one)] == NEVER || board->cut_until_ms[host_of(other)] == NEVER);
}

void connections_open_one(void)
{
    static const struct operation_kind kind = {"connect", connected, true};
    struct connection *connection = &connections[random_up_to(OUTGOING - 1)];
    if (connection->endpoint) {
        return;
    }
    bool lasting = connection < connections + LASTING && self.index < SURVIVORS;
    int server =
        lasting ? (self.index + 1 + (int)(connection - connections)) % SURVIVORS : (int)random_up_to(PEERS - 1);
    // A connect across a cut holds its place until the cut heals, so only one place is given to those.
    if (is_cut_between(self.index, server) && connection != &connections[OUTGOING - 1]) {
        return;
    }
    struct ledger *ledger = ledger_open(self.index, server, lasting);
    if (!ledger) {
        return;
    }
    *connection = (struct connection){0};
    take_side(connection, ledger, CLIENT);

    char address[UCOMM_ADDRESS_MAX];
    choose_address(server, address, sizeof address);
    ucomm_endpoint_options settings;
    struct operation *operation = operation_begin(connection, &kind, choose_settings(connection, &settings));
    ucomm_connect_options options = {.struct_size = sizeof options,
                                     .timeout_ms = operation->timeout_ms,
                                     .id = &operation->id,
                                     .endpoint = &settings,
                                     .flags = one_in(4) ? UCOMM_CONNECT_RETRY : 0};
    CALL(ucomm_connect(self.worker, address, &options, operation_ended, operation, &connection->endpoint));
    watch(connection);
    greeting_send(connection);
}

void connection_accept(ucomm_endpoint *endpoint, void *unused)
{
    (void)unused;
    CHECK(!self.in_call && !self.in_callback && !self.destroying, "an accept callback ran inside a call");
    struct connection *connection = &connections[OUTGOING];
    while (connection->endpoint) {
        CHECK(++connection < connections + CONNECTIONS, "accepted connections pile up");
    }
    *connection = (struct connection){.endpoint = endpoint, .end_ms = clock_ms()};
    watch(connection);
    if (one_in(50)) {
        connection_close_at_random(connection);
    } else {
        greeting_receive(connection);
    }
}

void connection_join(struct connection *connection, uint64_t serial)
{
    struct ledger *ledger = ledger_join(serial);
    if (ledger) {
        CHECK(ledger->sides[SERVER].peer == self.index, "a connection reached the wrong peer");
        take_side(connection, ledger, SERVER);
        connection->mine->up = true;
    }
}

static void release(struct connection *connection)
{
    CHECK(connection->pending == 0, "%d callbacks had not run when their endpoint was freed", connection->pending);
    if (connection->ledger) {
        connection->mine->done = true;
    }
    *connection = (struct connection){0};
}

static bool closed(struct operation *operation, const ucomm_result *result)
{
    struct connection *connection = operation->connection;
    int status = result->status;
    // A handshake that a partition has cut short is ended only by its own deadline.
    bool was_up = !connection->ledger || connection->mine->up;
    CHECK(status != UCOMM_E_TIMEOUT || !was_up || operation->timeout_ms < HANG_MS ||
              clock_ms() + 1 < operation->start_ms + operation->timeout_ms,
          "hang: a close did not end although the peer receives all: %s", result->message);
    if (status == UCOMM_OK) {
        count(COUNT_CLEAN_CLOSES);
    }
    if (connection->ledger) {
        connection->mine->close_status = status;
        connection->ledger->excused |= status == UCOMM_E_TIMEOUT;
        if (status != UCOMM_OK && status != UCOMM_E_CLOSED) {
            connection_note_trouble(connection, status, result->message);
        }
    }
    release(connection);
    return true;
}

// Only its deadline may end such a connect, and the run should not wait for that.
static bool connects_across_a_cut(const struct connection *connection)
{
    return connection->ledger && !connection->mine->up && is_cut_between(self.index, connection->theirs->peer);
}

void connection_close_at_random(struct connection *connection)
{
    static const struct operation_kind kind = {"close", closed, true};
    if (connection->closing || self.destroying) {
        return;
    }
    struct ledger *ledger = connection->ledger;
    struct operation *operation = operation_begin(connection, &kind, HANG_MS);
    if (ledger && connection->reckless && one_in(3)) {
        operation->flags = UCOMM_CLOSE_FORCE;
        ledger->excused = true;
        count(COUNT_FORCED_CLOSES);
    } else if ((connection->reckless && one_in(2)) || connects_across_a_cut(connection)) {
        operation->timeout_ms = 1 + random_up_to(50);
    } else if (ledger) {
        ledger->draining = true;
    }
    if (self.in_callback) {
        count(COUNT_CALLBACK_CLOSES);
    }
    connection->closing = true;
    ucomm_close_options options = {.struct_size = sizeof options,
                                   .timeout_ms = operation->timeout_ms,
                                   .id = &operation->id,
                                   .flags = operation->flags};
    CALL(ucomm_endpoint_close(connection->endpoint, &options, operation_ended, operation));
    CALL(ucomm_endpoint_close(connection->endpoint, NULL, NULL, NULL));
}

static void tick(struct connection *connection, int64_t now)
{
    struct ledger *ledger = connection->ledger;
    CHECK(now < connection->end_ms + 2 * (int64_t)HANG_MS, "hang: a connection to %s does not end",
          ucomm_endpoint_peer_address(connection->endpoint));
    if (!ledger || connection->draining) {
        return;
    }
    bool waits_out_a_cut = ledger->lasting && is_cut_between(connection->mine->peer, connection->theirs->peer);
    if (connection->closing) {
        if (one_in(20)) {
            operation_cancel_recent(connection);
        }
    } else if (ledger->draining || connection->mine->over) {
        if (one_in(5)) {
            messages_drain(connection);
        }
    } else if (board->phase != PHASE_RUN || (now >= connection->end_ms && !waits_out_a_cut)) {
        connection_close_at_random(connection);
    } else if (one_in(ledger->lasting ? 20 : 3)) {
        for (uint32_t left = 1 + random_up_to(4); left > 0; left--) {
            act_at_random(connection);
        }
    }
}

int connections_tick(void)
{
    int open = 0;
    int64_t now = clock_ms();
    for (struct connection *connection = connections; connection < connections + CONNECTIONS; connection++) {
        if (connection->endpoint) {
            open++;
            tick(connection, now);
        }
    }
    return open;
}

void connections_forget(void)
{
    for (struct connection *connection = connections; connection < connections + CONNECTIONS; connection++) {
        release(connection);
    }
}
