/* Text that a person has typed, or that has come through a file of variables, a job script or a clipboard. */
#ifndef EXAMPLES_TYPED_H
#define EXAMPLES_TYPED_H

#include <stddef.h>
#include <stdio.h>

typedef struct typed_value {
    const char *start;
    size_t length;
} typed_value;

/* The text without what surrounds it: spaces, line ends, a byte-order mark, and quotes that pair up. */
typed_value typed_value_of(const char *text);

/* The same, in place. Returns where the value starts. */
char *typed_unwrap(char *text);

/* Prints the text with invisible characters escaped, as in \r, \x01 and \ufeff. */
void typed_print(FILE *to, const char *text);

#endif
