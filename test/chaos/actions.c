// What a peer may do on a connection, and how often.
#include "peer.h"

static void close_early(struct connection *connection)
{
    if (!connection->ledger->lasting) {
        connection_close_at_random(connection);
    }
}

static const struct {
    uint32_t weight;
    void (*act)(struct connection *connection);
} actions[] = {
    {400, message_send},       {4, message_send_burst},     {450, message_receive},   {4, message_receive_burst},
    {40, message_try_probe},   {60, claim_settle_one},      {80, request_send},       {120, request_call},
    {40, handler_answer_late}, {90, bytes_write},           {90, bytes_read},         {170, operation_cancel_recent},
    {4, close_early},          {200, region_lend},          {10, region_revoke},      {110, access_put},
    {80, access_get},          {40, atomic_add_to_counter}, {60, atomic_change_cell}, {30, flush_or_fence},
    {10, flush_worker},        {30, post_action},           {300, message_lend},      {5, leases_await_all_blocks},
};

void act_at_random(struct connection *connection)
{
    if (!connection->ledger || connection->draining || !connection_is_usable(connection) ||
        connection_is_napping(connection)) {
        return;
    }
    uint32_t total = 0;
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        total += actions[i].weight;
    }
    size_t chosen = 0;
    for (uint32_t draw = random_up_to(total - 1); draw >= actions[chosen].weight; chosen++) {
        draw -= actions[chosen].weight;
    }
    actions[chosen].act(connection);
}
