// A `struct grd_error` together with the text that it points at. A zeroed one means no error.
#pragma once

#include "protocol/json.h"

#include <grd.h>

struct failure {
    struct grd_error error;
    char *text;
};

static inline bool failure_is_set(const struct failure *failure)
{
    return failure->error.code != GRD_ERROR_NONE;
}

void failure_clear(struct failure *failure);
// Copies the error, which may be the failure's own. Its log may be NULL.
void failure_set(struct failure *failure, const struct grd_error *error);

// The result points into `error`, which is that member of the reply to `request`.
struct grd_error failure_parse(const cJSON *error, grd_id request);
enum grd_code failure_parse_code(const char *name);
