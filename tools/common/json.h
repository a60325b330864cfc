/* Prints one JSON value on stdout, piece by piece. A key is NULL inside an array, and for the value as a whole. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <stdbool.h>

/* `bracket` is { or [, and } or ]. Closing the outermost ends the line. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

void json_text(const char *key, const char *text);
void json_number(const char *key, double number);
void json_truth(const char *key, bool truth);
void json_null(const char *key);

/* Prints only the text, quoted and escaped, for a caller that prints the rest itself. */
void json_quote(const char *text);

#endif
