/* The ways in which a collective runs. Any but the plain one is a series of exchanges with waits between them, and the
 * runner asks it for its next move whenever no exchange is running. */
#ifndef UCOMM_GROUP_ROUTE_H
#define UCOMM_GROUP_ROUTE_H

enum route {
    ROUTE_PLAIN,  /* one exchange, on the user's host buffers */
    ROUTE_STAGED, /* collective/mirror.h */
    ROUTE_NCCL    /* nccl/nccl.h */
};

enum route_move {
    ROUTE_WAIT,     /* the runner will be woken, or the group has failed */
    ROUTE_EXCHANGE, /* the runner's plan has been begun */
    ROUTE_DONE,
    ROUTE_DECLINED /* on all ranks: NCCL leaves the collective to staging, and staging to the plain route */
};

#endif
