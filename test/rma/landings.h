// Accesses that must land, which test/rdma makes too.
#ifndef TEST_RMA_LANDINGS_H
#define TEST_RMA_LANDINGS_H

#include "site.h"

void each_operation_changes_its_word_alone(const setup *given);
void ten_thousand_blocks_are_there_at_the_notification(const setup *given);
void a_worker_flush_waits_for_every_endpoint(const setup *given);

#endif
