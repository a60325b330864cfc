/* Which links a connection tries, in which order, and why it passes one over.
 *
 * Both sides walk the same list. What the two hellos rule out is skipped in silence; what only one side can know
 * is declined aloud.
 */
#ifndef UCOMM_CONNECTION_LINK_CHOICE_H
#define UCOMM_CONNECTION_LINK_CHOICE_H

#include "connection/connection.h"

/* The UCOMM_LINK_* values for our hello. */
uint8_t link_choice_offer(const struct connection *connection);

/* What to walk through, once both hellos are known. */
unsigned link_choice_attempts(const struct connection *connection);

/* Starts the next attempt, which may fail at once, or breaks the connection if none is left. */
void link_choice_try_next(struct connection *connection);

#endif
