#include "json.h"

#include <stdio.h>

static unsigned depth;
static bool follows_value;

void json_quote(const char *text)
{
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\') {
            printf("\\u%04x", *c);
        } else {
            putchar(*c);
        }
    }
    putchar('"');
}

static void begin_value(const char *key)
{
    fputs(follows_value ? ", " : "", stdout);
    follows_value = true;
    if (key) {
        json_quote(key);
        fputs(": ", stdout);
    }
}

void json_open(const char *key, char bracket)
{
    begin_value(key);
    putchar(bracket);
    follows_value = false;
    depth++;
}

void json_close(char bracket)
{
    putchar(bracket);
    follows_value = --depth > 0;
    fputs(depth > 0 ? "" : "\n", stdout);
}

void json_text(const char *key, const char *text)
{
    begin_value(key);
    json_quote(text);
}

void json_number(const char *key, double number)
{
    begin_value(key);
    printf("%.9g", number);
}

void json_truth(const char *key, bool truth)
{
    begin_value(key);
    fputs(truth ? "true" : "false", stdout);
}

void json_null(const char *key)
{
    begin_value(key);
    fputs("null", stdout);
}
