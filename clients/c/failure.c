#include "clients/c/failure.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const code_names[] = {[GRD_ERROR_NONE] = "none",
                                         [GRD_ERROR_CONNECTION] = "connection",
                                         [GRD_ERROR_UNKNOWN] = "unknown",
#define X(constant, name) [GRD_ERROR_##constant] = #name,
                                         PROTOCOL_ERRORS(X)
#undef X
};

const char *grd_code_name(enum grd_code code)
{
    return code_names[(size_t)code < COUNT_OF(code_names) ? code : GRD_ERROR_UNKNOWN];
}

enum grd_code failure_parse_code(const char *name)
{
    for (size_t code = GRD_ERROR_BAD_REQUEST; code < COUNT_OF(code_names); code++) {
        if (strcmp(code_names[code], name) == 0) {
            return (enum grd_code)code;
        }
    }
    return GRD_ERROR_UNKNOWN;
}

struct grd_error failure_parse(const cJSON *error, grd_id request)
{
    return (struct grd_error){
        .code = failure_parse_code(json_get_string(error, "code", "")),
        .message = json_get_string(error, "message", ""),
        .log = json_get_string(error, "log", ""),
        .request = (grd_id)json_get_unsigned(error, "request", (uint64_t)request),
    };
}

void failure_clear(struct failure *failure)
{
    free(failure->text);
    *failure = (struct failure){0};
}

void failure_set(struct failure *failure, const struct grd_error *error)
{
    struct failure copy = {.error = *error};
    if (asprintf(&copy.text, "%s%c%s", error->message, '\0', error->log ? error->log : "") < 0) {
        copy.text = NULL;
        copy.error.message = "no memory for the error's message";
        copy.error.log = "";
    } else {
        copy.error.message = copy.text;
        copy.error.log = copy.text + strlen(copy.text) + 1;
    }
    failure_clear(failure);
    *failure = copy;
}
