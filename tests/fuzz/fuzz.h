// What libFuzzer calls, with bytes that it keeps. Each target is one program.
#pragma once

#include "base/allocate.h"
#include "protocol/error.h"
#include "tests/sim/check.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static inline void check_refusal(const struct error *error)
{
    CHECK(error->code != ERROR_NONE && error->message[0], "a refusal gives no cause");
}
