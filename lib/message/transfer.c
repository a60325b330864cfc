#include "message/transfer.h"

#include "message/channel.h"

void transfer_break(struct transfer *transfer, int status, const char *cause)
{
    struct connection *connection = transfer->channel->connection;
    if (transfer->operation.status == UCOMM_OK) {
        transfer->operation.status = status;
        transfer->operation.cause = connection_is_doomed(connection) ? ucomm_strerror(status) : connection->end.cause;
    }
    connection_break(connection, UCOMM_E_PEER_LOST, "%s", cause);
}

int transfer_abort_under_way(struct transfer *transfer, int status)
{
    /* In the last two stages it waits only for the device, which breaking the connection would not hurry. */
    if (status != UCOMM_E_TIMEOUT || transfer->stage >= TRANSFER_LANDING) {
        return UCOMM_E_BUSY;
    }
    transfer_break(transfer, status, "a transfer timed out while its payload was moving, which breaks the connection");
    return UCOMM_OK;
}

struct verdict transfer_verdict(const struct transfer *transfer)
{
    const struct operation *own = &transfer->operation;
    const struct failure *end = &transfer->channel->connection->end;
    return own->status != UCOMM_OK ? (struct verdict){own->status, own->cause}
                                   : (struct verdict){end->status, end->cause};
}

void transfer_prepare_direct(struct transfer *transfer, void (*succeeded)(struct link_request *request))
{
    transfer->direct = (struct direct_move){.request.succeeded = succeeded,
                                            .buffer = transfer->buffer,
                                            .length = transfer->operation.length,
                                            .is_on_device = transfer->place.device != NULL};
    store_le(transfer->direct.id, sizeof transfer->direct.id, transfer->offer_id);
}
