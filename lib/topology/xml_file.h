/* Reads a topology file, and refuses what hwloc would crash on. */
#ifndef UCOMM_TOPOLOGY_XML_FILE_H
#define UCOMM_TOPOLOGY_XML_FILE_H

#include "base/failure.h"

/* The text and its `size` are for hwloc, and there is no terminator. The caller frees the text, on failure too. */
int xml_file_read(const char *path, char **text, size_t *size, struct failure *failure);

#endif
