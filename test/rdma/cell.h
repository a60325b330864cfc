// The cell of run.sh's matrix that this guest is: how many adapters it has, and whether locked memory is limited.
#ifndef TEST_RDMA_CELL_H
#define TEST_RDMA_CELL_H

#include "support/support.h"

size_t cell_adapters(void);
bool cell_limits_memlock(void);

// Each skips the test in any other cell.
void require_several_adapters(void);
void require_memlock_limit(void);
void require_no_memlock_limit(void);

#endif
