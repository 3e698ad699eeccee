#include "daemon/api/parser.h"

#include "base/allocate.h"

#include <ctype.h>
#include <stdlib.h>
#include <uchar.h>

#define BLOCK_NODES 4096
#define MAX_DEPTH 64
// A double holds any integer of so many digits.
#define EXACT_DIGITS 15

struct node_block {
    struct node_block *older;
    cJSON nodes[BLOCK_NODES];
};

struct cursor {
    struct parser *parser;
    char *at;
    char *end;
    const char *complaint; // if there is more to say than where
    bool lacks_memory;
};

// NUL at the end, where it matches nothing.
static char peek(const struct cursor *cursor)
{
    return (char)(cursor->at < cursor->end ? *cursor->at : '\0');
}

static bool accept(struct cursor *cursor, char wanted)
{
    bool is_there = peek(cursor) == wanted;
    cursor->at += is_there;
    return is_there;
}

static inline char peek_token(struct cursor *cursor)
{
    char next = peek(cursor);
    while (next <= ' ' && (next == ' ' || next == '\n' || next == '\r' || next == '\t')) {
        cursor->at++;
        next = peek(cursor);
    }
    return next;
}

static bool accept_token(struct cursor *cursor, char wanted)
{
    bool is_there = peek_token(cursor) == wanted;
    cursor->at += is_there;
    return is_there;
}

static bool complain(struct cursor *cursor, const char *complaint)
{
    cursor->complaint = complaint;
    return false;
}

static inline cJSON *node_take(struct cursor *cursor)
{
    struct parser *parser = cursor->parser;
    if (!parser->blocks || parser->used == BLOCK_NODES) {
        // Without the first, which is kept, not even a request's id could be read.
        struct node_block *block =
            parser->blocks ? malloc(sizeof(*block)) : allocated(malloc(sizeof(*block)));
        if (!block) {
            cursor->lacks_memory = true;
            return NULL;
        }
        block->older = parser->blocks;
        *parser = (struct parser){.blocks = block};
    }
    cJSON *node = &parser->blocks->nodes[parser->used++];
    *node = (cJSON){0};
    return node;
}

static bool read_code_unit(struct cursor *cursor, char32_t *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++, cursor->at++) {
        int digit = tolower((unsigned char)peek(cursor));
        if (!isxdigit(digit)) {
            return false;
        }
        *unit = *unit * 16 + (char32_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    }
    return true;
}

// After "\u". The UTF-8 is never longer than the escape.
static bool read_code_point(struct cursor *cursor, char **out)
{
    char32_t point = 0;
    char32_t low = 0;
    if (!read_code_unit(cursor, &point)) {
        return false;
    }
    if (point == 0) {
        return complain(cursor, ": a string cannot hold a NUL character");
    }
    if (point >> 11 == 0xd800 >> 11) {
        if (point >= 0xdc00 || !accept(cursor, '\\') || !accept(cursor, 'u') ||
            !read_code_unit(cursor, &low) || low >> 10 != 0xdc00 >> 10) {
            return complain(cursor, ": half of a surrogate pair");
        }
        point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
    }
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *(*out)++ = (char)(leads[more] | point >> 6 * more);
    while (more--) {
        *(*out)++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    return true;
}

static bool read_escape(struct cursor *cursor, char **out)
{
    static const char names[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    if (accept(cursor, 'u')) {
        return read_code_point(cursor, out);
    }
    const char *name = memchr(names, peek(cursor), sizeof(names) - 1);
    if (name) {
        *(*out)++ = meanings[name - names];
        cursor->at++;
    }
    return name;
}

static inline char *skip_plain(char *at, const char *end)
{
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ') {
        at++;
    }
    return at;
}

// After the opening quote.
static bool read_string(struct cursor *cursor, char **string)
{
    *string = cursor->at;
    char *out = cursor->at = skip_plain(cursor->at, cursor->end);
    while (!accept(cursor, '"')) {
        if (!accept(cursor, '\\') || !read_escape(cursor, &out)) {
            return false;
        }
        char *plain = cursor->at;
        cursor->at = skip_plain(plain, cursor->end);
        out = (char *)memmove(out, plain, (size_t)(cursor->at - plain)) + (cursor->at - plain);
    }
    *out = '\0';
    return true;
}

// Returns how many digits there were. `value` overflows harmlessly if they are too many to use.
static size_t read_digits(struct cursor *cursor, uint64_t *value)
{
    char *at = cursor->at;
    for (; at < cursor->end && *at >= '0' && *at <= '9'; at++) {
        *value = *value * 10 + (uint64_t)(*at - '0');
    }
    size_t count = (size_t)(at - cursor->at);
    cursor->at = at;
    return count;
}

static bool read_number(struct cursor *cursor, double *number)
{
    char *start = cursor->at;
    bool is_negative = accept(cursor, '-');
    bool starts_with_zero = peek(cursor) == '0';
    uint64_t digits = 0;
    size_t count = read_digits(cursor, &digits);
    if (count == 0 || (starts_with_zero && count > 1)) {
        return false;
    }
    bool is_simple = count <= EXACT_DIGITS;
    if (accept(cursor, '.')) {
        is_simple = false;
        count = read_digits(cursor, &digits);
    }
    if (count && (accept(cursor, 'e') || accept(cursor, 'E'))) {
        is_simple = false;
        cursor->at += peek(cursor) == '+' || peek(cursor) == '-';
        count = read_digits(cursor, &digits);
    }
    if (is_simple) {
        *number = is_negative ? -(double)digits : (double)digits;
    } else if (count && cursor->at < cursor->end) {
        // strtod() stops where this did. At the very end it would not, but no request ends so.
        *number = strtod(start, NULL);
    }
    return count;
}

static bool read_word(struct cursor *cursor, const char *word)
{
    while (*word && accept(cursor, *word)) {
        word++;
    }
    return !*word;
}

static bool read_value(struct cursor *cursor, cJSON *node, unsigned depth);

// After the opening bracket.
static bool read_members(struct cursor *cursor, cJSON *parent, char closer, unsigned depth)
{
    if (depth == MAX_DEPTH) {
        return complain(cursor, ": it is nested too deeply");
    }
    if (accept_token(cursor, closer)) {
        return true;
    }
    cJSON **link = &parent->child;
    do {
        cJSON *node = *link = node_take(cursor);
        if (!node ||
            (closer == '}' && !(accept_token(cursor, '"') && read_string(cursor, &node->string) &&
                                accept_token(cursor, ':'))) ||
            !read_value(cursor, node, depth + 1)) {
            return false;
        }
        link = &node->next;
    } while (accept_token(cursor, ','));
    return accept(cursor, closer);
}

static bool read_value(struct cursor *cursor, cJSON *node, unsigned depth)
{
    char first = peek_token(cursor);
    switch (first) {
    case '{':
    case '[':
        node->type = first == '{' ? cJSON_Object : cJSON_Array;
        cursor->at++;
        return read_members(cursor, node, first == '{' ? '}' : ']', depth);
    case '"':
        node->type = cJSON_String;
        cursor->at++;
        return read_string(cursor, &node->valuestring);
    case 't':
        node->type = cJSON_True;
        return read_word(cursor, "true");
    case 'f':
        node->type = cJSON_False;
        return read_word(cursor, "false");
    case 'n':
        node->type = cJSON_NULL;
        return read_word(cursor, "null");
    default:
        node->type = cJSON_Number;
        return read_number(cursor, &node->valuedouble);
    }
}

const cJSON *parser_read(struct parser *parser, char *text, size_t size, struct error *error)
{
    struct cursor cursor = {.parser = parser, .at = text, .end = text + size, .complaint = ""};
    cJSON *root = node_take(&cursor);
    if (root && read_value(&cursor, root, 0) && !peek_token(&cursor) && cursor.at == cursor.end) {
        return root;
    }
    if (cursor.lacks_memory) {
        error_set(error, ERROR_OUT_OF_MEMORY, "no host memory to read so long a message");
        return NULL;
    }
    error_set(error, ERROR_BAD_REQUEST, "malformed JSON at byte %td%s", cursor.at - text,
              cursor.complaint);
    return NULL;
}

void parser_clear(struct parser *parser)
{
    while (parser->blocks && parser->blocks->older) {
        struct node_block *newest = parser->blocks;
        parser->blocks = newest->older;
        free(newest);
    }
    parser->used = 0;
}

void parser_fini(struct parser *parser)
{
    parser_clear(parser);
    free(parser->blocks);
}
