// Collects the library's log.
#ifndef TEST_LOG_BOOK_H
#define TEST_LOG_BOOK_H

#include "check.h"

// Empties the book, and has the lines up to `level` written to it.
void log_book_open(int level);

void log_book_close(void);

// Counts the lines of exactly this level that contain the facts: see contains().
size_t log_book_count(int level, const char *facts);

#endif
