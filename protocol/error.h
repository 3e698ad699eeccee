// Why something was refused or failed: a code of the protocol and a sentence for people.
#pragma once

#include "base/common.h"
#include "protocol/names.h"

enum error_code {
    ERROR_NONE,
#define X(constant, name) ERROR_##constant,
    PROTOCOL_ERRORS(X)
#undef X
};

struct error {
    enum error_code code;
    char message[508];
};

const char *error_code_name(enum error_code code);
// ERROR_NONE if there is no such code.
enum error_code error_code_parse(const char *name);

void error_set(struct error *error, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3, 4);
// Says where the error arose, by putting text before its message.
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

// Both are false, for `return FAIL(error, ERROR_LIMIT, "...")`.
#define FAIL(...) (error_set(__VA_ARGS__), false)
#define FAIL_AT(...) (error_prefix(__VA_ARGS__), false)
