/* Memory that is shared as a descriptor: a memfd. Its size is sealed, so that neither side can make the other's access
 * raise SIGBUS. */
#ifndef UCOMM_BASE_SHARED_FILE_H
#define UCOMM_BASE_SHARED_FILE_H

#include "base/failure.h"

#include <stddef.h>

/* Gives a private descriptor (see process.h) of that many zeros. The name shows in /proc. */
int shared_file_create(const char *name, size_t size, int *fd, struct failure *failure);

/* Gives a second private descriptor, through which the file can only be read. */
int shared_file_open_read_only(int fd, int *read_only, struct failure *failure);

/* Replaces the descriptor with such a one. A failure leaves it as it was. */
int shared_file_make_read_only(int *fd, struct failure *failure);

/* Maps its first `size` bytes, which munmap undoes. The descriptor may be any that a peer has passed. */
int shared_file_map(int fd, size_t size, bool is_writable, void **data, struct failure *failure);

#endif
