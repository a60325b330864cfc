/* A GOAWAY tells the peer why this side is ending a session. It goes ahead of the close handshake, or asks for a
 * *drain*, in which each side waits for its own calls, since only a caller knows when none is on its way:
 *
 *   Listener  sends GOAWAY. It may still make calls, as a handler may need to.
 *   Client    starts no more calls. When the last has its reply, it sends GOAWAY too.
 *   Listener  starts no more calls. When the last has its reply, it begins the close handshake.
 */
#ifndef UCOMM_CONNECTION_GOAWAY_H
#define UCOMM_CONNECTION_GOAWAY_H

#include "net/wire_status.h"
#include "ucomm/endpoint.h"

struct goaway {
    bool asks_for_drain;
    int32_t code;
    char reason[WIRE_STATUS_TEXT_MAX + 1];
};

void goaway_init(struct goaway *goaway, const ucomm_close_options *options, bool asks_for_drain);

/* Returns a frame that points into the GOAWAY. */
struct wire_frame goaway_encode(const struct goaway *goaway, uint16_t route);

/* What the peer has said. All zeros is nothing. */
struct peers_goaway {
    bool asks_for_drain;
    int32_t code;
    char *reason; /* from malloc, and printable; NULL if none was given, or there was no memory for it */
};

void goaway_take(struct peers_goaway *goaway, const struct wire_frame *frame);

#endif
