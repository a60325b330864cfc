/* The sockets that UCX opens for our links. They are private sockets (see process.h), and their owner stands for one
 * UCP worker. Those of the program's other users of UCX, such as MPI, are left alone.
 *
 * UCX tells nobody its descriptors, so patches.c sends its calls here. A new socket is ours if the calling thread has
 * made a claim. An accepted one is ours if its listener is, since UCX accepts on a thread of its own.
 */
#ifndef UCOMM_UCX_SOCKETS_H
#define UCOMM_UCX_SOCKETS_H

#include <link.h>
#include <stdint.h>

/* Gives `owner` the sockets that UCX opens on this thread, until the next call. 0 ends the claim. */
void ucx_claim_sockets(uint64_t owner);

/* The socket on which the owner's tcp link has been set up, or -1. It stays UCX's, which may close it in any progress:
 * check private_owner before each use. */
int ucx_find_data_socket(uint64_t owner);

/* For patches.c. */
void ucx_redirect_sockets(const struct dl_phdr_info *library);

#endif
