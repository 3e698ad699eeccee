// The fixed program that meets every failure: its requests, and what each means for the values.
#pragma once

#include "tests/injection/stage.h"

#define PROGRAM_MAX_STEPS 100
#define CELL_LENGTH 4

// The last comes only once the failures are over.
enum actor {
    ANN,
    BOB,
    LATECOMER
};

// Whatever holds values: each is CELL_LENGTH of int32, but for the counter, which is one.
enum cell {
    NO_CELL,
    X,
    Y,
    Z,
    LENT,
    BUFFER,
    COUNTER,
    OWN,
    SUM,
    FRESH,
    CELL_COUNT
};

enum action {
    ACTION_OTHER,       // changes no value
    ACTION_SET,         // every element of `to` becomes `value`
    ACTION_SET_BINARY,  // the same, by a payload
    ACTION_SET_ONE,     // only the second
    ACTION_COPY,        // `from` to `to`
    ACTION_ADD,         // the kernel `add`, of a module without the counter
    ACTION_ADD_COUNTED, // and of the one with it
    ACTION_READ,        // `from`
    // These are no requests.
    ACTION_PAUSE, // everything settles, and time passes
    ACTION_LEAVE,
};

struct step {
    enum actor actor;
    unsigned id;
    const char *members; // of the request, but for its id, and with ' for "
    enum action action;
    enum cell from;
    enum cell to;
    int32_t value;
    enum error_code expected; // if nothing is made to fail
};

// In the order in which they must seem to happen.
extern const struct step program[];
extern const size_t program_length;

// Plays the steps of the first two actors, or those of the latecomer.
void program_play(struct stage *stage, bool is_late);
