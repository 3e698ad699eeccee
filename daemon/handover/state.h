// The file in which a daemon leaves its state for its next process image: a header, then text, then
// data. Each line of the text is a record, {"KIND": {...}}, as state.json describes. Records are
// numbered from 0 and refer to earlier ones by number. See docs/faults.md before changing any.
#pragma once

#include "daemon/api/parser.h"
#include "protocol/schema.h"

#define STATE_VERSION 1
#define STATE_OLDEST_VERSION 1 // that this program reads

struct state_header {
    char magic[8];
    uint64_t version;
    uint64_t text_size;
    uint64_t data_size;
    unsigned char checksum[32]; // of the text and the data
};

struct state {
    char *text; // what is left of it
    size_t text_size;
    const char *data;
    size_t data_size;
    size_t record_count; // read so far
    cJSON *description;
    struct rule *rule;
    struct parser parser;
};

struct state_header state_make_header(const struct buffer *text, const struct buffer *data);

bool state_check_version(uint64_t version, struct error *error);

// Borrows a file's bytes, and overwrites them. Needs state_close() only if it succeeds.
bool state_open(struct state *state, char *bytes, size_t size, struct error *error);
void state_close(struct state *state);

static inline bool state_has_more(const struct state *state)
{
    return state->text_size;
}

// The next record's fields, which have passed the description. Their `string` is its kind. They
// last until the next call.
const cJSON *state_next(struct state *state, struct error *error);

// The run of the data that a field of type `bytes` names. NULL if that lies outside it.
const char *state_bytes(const struct state *state, const cJSON *field, size_t *size);
