// Everything that a test needs. A whole test program:
//
//     static void a_message_arrives(const setup *given)
//     {
//         pair p;
//         pair_open(&p, given);
//         assert_transfer(&p.loop, p.near, p.far, given->size);
//         pair_close(&p);
//     }
//
//     int main(int argc, char **argv)
//     {
//         const test_case tests[] = {TEST(a_message_arrives, EACH_LINK | EACH_SIZE)};
//         return RUN_TESTS(tests, argc, argv);
//     }
#ifndef TEST_SUPPORT_H
#define TEST_SUPPORT_H

#include "check.h"
#include "crowd.h"
#include "inspection.h"
#include "log_book.h"
#include "loop.h"
#include "outcome.h"
#include "pair.h"
#include "pattern.h"
#include "process.h"
#include "resources.h"
#include "runner.h"
#include "sockets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#endif
