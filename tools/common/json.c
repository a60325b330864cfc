#define _GNU_SOURCE
#include "json.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <uchar.h>

static unsigned depth;
static bool follows_value;

/* The output is ASCII. A byte that is no part of a UTF-8 character becomes the replacement character. */
void json_quote(const char *text)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t usual = uselocale(utf8);
    putchar('"');
    for (const char *end = text + strlen(text); text < end;) {
        char32_t c;
        size_t length = mbrtoc32(&c, text, (size_t)(end - text), &(mbstate_t){0});
        if (length > (size_t)(end - text) || c > 0x10ffff) {
            c = 0xfffd;
            length = 1;
        }
        text += length;
        if (c > 0xffff) {
            printf("\\u%04x\\u%04x", 0xd800 + ((c - 0x10000) >> 10), 0xdc00 + (c & 0x3ff));
        } else if (c < ' ' || c > '~' || c == '"' || c == '\\') {
            printf("\\u%04x", c);
        } else {
            putchar((int)c);
        }
    }
    putchar('"');
    uselocale(usual);
    if (utf8) {
        freelocale(utf8);
    }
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
