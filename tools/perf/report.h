/* What the client prints: results on stdout, and progress on stderr if that is a terminal. */
#ifndef PERF_REPORT_H
#define PERF_REPORT_H

#include "tests.h"

/* Shows that step `index` of `count`, from 0, has begun. */
void report_progress(const char *activity, size_t index, size_t count);
void report_clear_progress(void);

/* The heading comes with the first row, because the transports are not all known before data has moved. */
void report_row(const session *run, const measurement *measured, bool first);

void report_json(const session *run, const measurement *results, size_t count);

#endif
