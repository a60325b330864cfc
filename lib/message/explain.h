/* What a pending operation of a channel waits for, in words. These are the `explain` of its kinds. */
#ifndef UCOMM_MESSAGE_EXPLAIN_H
#define UCOMM_MESSAGE_EXPLAIN_H

#include "core/operation.h"

void explain_send(struct operation *operation, char awaited[AWAITED_MAX]);
void explain_reply(struct operation *operation, char awaited[AWAITED_MAX]);
void explain_write(struct operation *operation, char awaited[AWAITED_MAX]);
void explain_receive(struct operation *operation, char awaited[AWAITED_MAX]); /* or a probe */
void explain_call(struct operation *operation, char awaited[AWAITED_MAX]);
void explain_read(struct operation *operation, char awaited[AWAITED_MAX]);

#endif
