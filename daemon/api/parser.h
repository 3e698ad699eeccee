// Reads clients' JSON into cJSON's nodes. cJSON's own parser, with its allocation for every key and
// value, takes longer over a launch than the driver does. This one leaves strings where they lie
// and takes nodes from blocks that it reuses. It accepts exactly the JSON of RFC 8259, less
// "\u0000".
#pragma once

#include "protocol/json.h"

// A zeroed struct is ready for use.
struct parser {
    struct node_block *blocks; // the newest first
    size_t used;               // of the newest
};

// Overwrites `text`. The tree lasts until parser_clear(), and as long as the text;
// cJSON_Duplicate() makes one that lasts longer.
const cJSON *parser_read(struct parser *parser, char *text, size_t size, struct error *error);
void parser_clear(struct parser *parser);
void parser_fini(struct parser *parser);
