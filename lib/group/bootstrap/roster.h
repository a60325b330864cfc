/* The ranks that have come to a meeting, and what to tell them. No I/O. */
#ifndef UCOMM_GROUP_BOOTSTRAP_ROSTER_H
#define UCOMM_GROUP_BOOTSTRAP_ROSTER_H

#include "group/bootstrap/socket.h"

#define NEIGHBOURS_MAX 32
#define ADMISSION_MAX ((1 + NEIGHBOURS_MAX) * RANK_INFO_MAX)

_Static_assert(UCOMM_GROUP_SIZE_MAX <= 1 << NEIGHBOURS_MAX / 2, "an admission must have room for every neighbour");

struct roster {
    int size; /* 0 until the first rank comes */
    int first_rank;
    int arrivals;                      /* including those that came after a fault */
    struct bootstrap_socket **members; /* by rank; not to be followed once the meeting has a fault */
    size_t info_size;                  /* of the longest rank info */
};

/* Enters the rank that the socket's greeting claims. Returns false, having recorded the fault, if it cannot. */
bool roster_add(struct roster *roster, struct bootstrap_socket *socket, struct fault *fault);

/* Records a timeout that names the ranks which have not come. */
void roster_name_missing(const struct roster *roster, struct fault *fault);

/* The ADMISSION for one rank of a complete roster. */
struct wire_frame roster_admission(const struct roster *roster, int rank, uint64_t token, uint8_t infos[ADMISSION_MAX]);

#endif
