#include "topology/xml_tidy.h"

#include "base/list.h"
#include "base/text.h"

#include <string.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz_"

struct reader {
    const char *text;
    const char *at;
    const char *path;
    FILE *out;
    struct failure *failure;
    size_t depth;
    bool follows_start_tag;
};

static size_t line_of(const struct reader *reader, const char *place)
{
    size_t line = 1;
    for (const char *before = reader->text; before < place; before++) {
        line += *before == '\n';
    }
    return line;
}

static int refuse(const struct reader *reader, const char *what)
{
    return FAIL(reader->failure, UCOMM_E_INVALID,
                "the topology file \"%s\" is not XML as `lstopo FILE.xml` writes it: line %zu has %s", reader->path,
                line_of(reader, reader->at), what);
}

static bool take(struct reader *reader, const char *word)
{
    bool is_there = text_starts_with(reader->at, word);
    reader->at += is_there ? strlen(word) : 0;
    return is_there;
}

static void skip_spaces(struct reader *reader)
{
    reader->at += strspn(reader->at, TEXT_SPACES);
}

static void copy(struct reader *reader, size_t length)
{
    fwrite(reader->at, 1, length, reader->out);
    reader->at += length;
}

/* Skips one comment or declaration. One that does not end is left, and is then refused as a tag. */
static bool skip_comment(struct reader *reader)
{
    static const char *const kinds[][2] = {{"<!--", "-->"}, {"<?", "?>"}, {"<!DOCTYPE", ">"}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *end = text_starts_with(reader->at, kinds[i][0]) ? strstr(reader->at, kinds[i][1]) : NULL;
        if (end != NULL) {
            reader->at = end + strlen(kinds[i][1]);
            return true;
        }
    }
    return false;
}

static void skip_spaces_and_comments(struct reader *reader)
{
    do {
        skip_spaces(reader);
    } while (skip_comment(reader));
}

/* Copies one character of a value. Returns false for an entity that hwloc's own parser does not know. */
static bool copy_character(struct reader *reader)
{
    static const char *const spellings[][2] = {
        {"\"", "&quot;"}, {">", "&gt;"},    {"&apos;", "'"},  {"&quot;", "&quot;"}, {"&amp;", "&amp;"},
        {"&lt;", "&lt;"}, {"&gt;", "&gt;"}, {"&#9;", "&#9;"}, {"&#10;", "&#10;"},   {"&#13;", "&#13;"}};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (take(reader, spellings[i][0])) {
            fputs(spellings[i][1], reader->out);
            return true;
        }
    }
    if (*reader->at == '&') {
        return false;
    }
    copy(reader, 1);
    return true;
}

static int copy_attribute(struct reader *reader)
{
    size_t length = strspn(reader->at, LOWER_CASE);
    fputc(' ', reader->out);
    copy(reader, length);
    skip_spaces(reader);
    bool has_sign = take(reader, "=");
    skip_spaces(reader);
    char quote = *reader->at;
    if (length == 0 || !has_sign || (quote != '"' && quote != '\'')) {
        return refuse(reader, quote == '\0' ? "a tag that does not end" : "an attribute that is not name=\"value\"");
    }
    fputs("=\"", reader->out);
    for (reader->at++; *reader->at != quote;) {
        if (*reader->at == '\0' || *reader->at == '<') {
            return refuse(reader, "the end of the file or a tag, where a value still lacks its closing quote");
        }
        if (!copy_character(reader)) {
            return refuse(reader, "an entity that hwloc may not know; write the character itself, or &amp; for &");
        }
    }
    reader->at++;
    fputc('"', reader->out);
    return UCOMM_OK;
}

static bool is_at_name(const struct reader *reader, const char *name)
{
    return text_starts_with(reader->at, name) && strchr(TEXT_SPACES "=/>", reader->at[strlen(name)]) != NULL;
}

/* lstopo always writes the complete sets, and hwloc 2.9 follows a null pointer where a person has left one out. */
static int copy_attributes(struct reader *reader, bool is_object)
{
    static const char *const sets[] = {"cpuset", "complete_cpuset", "nodeset", "complete_nodeset"};
    bool has[COUNT_OF(sets)] = {false};
    const char *tag = reader->at;
    for (skip_spaces(reader); *reader->at != '>' && *reader->at != '/'; skip_spaces(reader)) {
        for (size_t i = 0; i < COUNT_OF(sets); i++) {
            has[i] |= is_at_name(reader, sets[i]);
        }
        TRY(copy_attribute(reader));
    }
    for (size_t i = 0; is_object && i < COUNT_OF(sets); i += 2) {
        if (has[i] && !has[i + 1]) {
            return FAIL(reader->failure, UCOMM_E_INVALID,
                        "the topology file \"%s\" lacks %s=\"...\" in the object on line %zu", reader->path,
                        sets[i + 1], line_of(reader, tag));
        }
    }
    return UCOMM_OK;
}

static int copy_tag(struct reader *reader)
{
    bool is_end_tag = text_starts_with(reader->at, "</");
    bool is_object = is_at_name(reader, "<object");
    size_t opening = is_end_tag ? 2 : 1;
    size_t name = *reader->at == '<' ? strspn(reader->at + opening, LOWER_CASE TEXT_DIGITS) : 0;
    if (name == 0 || (is_end_tag && reader->depth == 0)) {
        return refuse(reader, *reader->at == '\0' ? "the end of the file, too soon" : "something that is not a tag");
    }
    copy(reader, opening + name);
    TRY(copy_attributes(reader, is_object));
    bool is_empty = take(reader, "/>");
    if (!is_empty && !take(reader, ">")) {
        return refuse(reader, "a tag that does not end");
    }
    fputs(is_empty ? "/>" : ">", reader->out);
    reader->follows_start_tag = !is_end_tag && !is_empty;
    reader->depth = reader->depth + reader->follows_start_tag - is_end_tag;
    return UCOMM_OK;
}

/* Only an element that has no others inside has text, such as a list of distances. */
static void copy_text(struct reader *reader)
{
    size_t length = strcspn(reader->at, "<");
    if (reader->follows_start_tag && text_starts_with(reader->at + length, "</")) {
        copy(reader, length);
    }
    skip_spaces_and_comments(reader);
}

int xml_tidy(const char *text, const char *path, FILE *out, struct failure *failure)
{
    struct reader reader = {.text = text, .at = text, .path = path, .out = out, .failure = failure};
    take(&reader, TEXT_BYTE_ORDER_MARK);
    skip_spaces_and_comments(&reader);
    if (is_at_name(&reader, "<system") || is_at_name(&reader, "<graphs")) {
        return FAIL(failure, UCOMM_E_INVALID,
                    "the topology file \"%s\" is an NCCL %s file; libucomm needs hwloc's, which `lstopo FILE.xml` "
                    "writes on the machine that it describes",
                    path, is_at_name(&reader, "<system") ? "topology" : "graph");
    }
    do {
        TRY(copy_tag(&reader));
        copy_text(&reader);
    } while (reader.depth > 0);
    return *reader.at == '\0' ? UCOMM_OK : refuse(&reader, "more after the end of the topology");
}
