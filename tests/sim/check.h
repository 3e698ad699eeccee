// An assertion that explains itself. It ends the process, because a scheduler that has broken a
// rule cannot be wound down.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition, ...)                               \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            fputc('\n', stderr);                            \
            abort();                                        \
        }                                                   \
    } while (0)
