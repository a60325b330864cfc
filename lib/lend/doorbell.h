/* A doorbell wakes a pool's lender. It is a datagram socket with an abstract name that the kernel has picked, so a
 * borrower can ring it from any thread, and after its connection has ended. A ring carries no data. */
#ifndef UCOMM_LEND_DOORBELL_H
#define UCOMM_LEND_DOORBELL_H

#include <stdint.h>

/* See "Autobind feature" in unix(7). */
#define DOORBELL_NAME_SIZE 5

struct doorbell {
    int fd;
    uint8_t name[DOORBELL_NAME_SIZE];
};

/* The first makes a new doorbell, and the second a way to ring another process's. They return 0 or an errno value. */
int doorbell_create(struct doorbell *doorbell);
int doorbell_open(struct doorbell *doorbell, const uint8_t *name);

/* Also for one that could not be created or opened. */
void doorbell_close(const struct doorbell *doorbell);

void doorbell_ring(const struct doorbell *doorbell);

/* Reads one ring, if there is one. The descriptor stays readable while there are more. */
void doorbell_answer(const struct doorbell *doorbell);

#endif
