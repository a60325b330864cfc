/* What a pending transfer waits for, in words. These are the `explain` of its kinds. */
#ifndef UCOMM_MESSAGE_WAITING_H
#define UCOMM_MESSAGE_WAITING_H

#include "core/operation.h"

void waiting_of_send(struct operation *operation, char awaited[AWAITED_MAX]);
void waiting_of_receive(struct operation *operation, char awaited[AWAITED_MAX]); /* or of a probe or a call */
void waiting_of_read(struct operation *operation, char awaited[AWAITED_MAX]);

#endif
