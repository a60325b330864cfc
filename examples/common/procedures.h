/* What rpc_server offers: the ids of its handlers. Both sides are taken to have the same byte order. */
#ifndef EXAMPLES_PROCEDURES_H
#define EXAMPLES_PROCEDURES_H

enum {
    PROCEDURE_SUM = 1,  /* Takes 64-bit numbers. The reply's header is their sum. */
    PROCEDURE_UPPER = 2 /* Takes text. The reply is that text in capitals. */
};

#endif
