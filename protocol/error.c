#include "protocol/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const names[] = {[ERROR_NONE] = "none",
#define X(constant, name) [ERROR_##constant] = #name,
                                    PROTOCOL_ERRORS(X)
#undef X
};

const char *error_code_name(enum error_code code)
{
    return names[code];
}

enum error_code error_code_parse(const char *name)
{
    for (size_t code = 0; code < COUNT_OF(names); code++) {
        if (strcmp(names[code], name) == 0) {
            return (enum error_code)code;
        }
    }
    return ERROR_NONE;
}

void error_set(struct error *error, enum error_code code, const char *format, ...)
{
    error->code = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof(error->message), format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    char prefix[sizeof(error->message) / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof(prefix), format, arguments);
    va_end(arguments);
    error_set(error, cause.code, "%s%s", prefix, cause.message);
}
