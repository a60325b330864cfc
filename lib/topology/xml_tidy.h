/* Rewrites a topology file in the form that lstopo writes. hwloc's two parsers silently misread other XML: the one with
 * libxml2 drops the elements after a comment, and the other drops attributes from the first one in single quotes. */
#ifndef UCOMM_TOPOLOGY_XML_TIDY_H
#define UCOMM_TOPOLOGY_XML_TIDY_H

#include "base/failure.h"

#include <stdio.h>

/* `text` has Unix line ends, and `path` is for messages. Mismatched tags are left for hwloc to refuse. */
int xml_tidy(const char *text, const char *path, FILE *out, struct failure *failure);

#endif
