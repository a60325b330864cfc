/* The lane that hands one session's requests to the worker's handlers, one at a time and in order. */
#ifndef UCOMM_MESSAGE_DISPATCHER_H
#define UCOMM_MESSAGE_DISPATCHER_H

#include "message/handlers.h"

/* Makes the session's LANE_REQUESTS, unless there is no memory. */
void dispatcher_open_lane(struct session *session);

/* Requests wait until this is called. */
void dispatcher_start(struct channel *requests, struct handlers *handlers);

/* Frees the open call of that id. Returns false if it is not open, or the id is 0. */
bool dispatcher_forget_call(struct channel *requests, ucomm_call_id id);

/* The bytes that its handlers' payloads take of the budget. */
uint64_t dispatcher_held(const struct channel *requests);

#endif
