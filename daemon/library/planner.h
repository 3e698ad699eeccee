// A planner is the code behind a row of the table of functions. It knows neither JSON nor the
// scheduler. A form is all of a call but its addresses and numbers: calls of one form are checked
// and prepared once.
#pragma once

#include "daemon/library/function.h"

#define MAX_ARGUMENT_ALIGNMENT 256

enum argument_kind {
    ARGUMENT_ABSENT,
    ARGUMENT_ARRAY,
    ARGUMENT_NUMBER,
    ARGUMENT_OPTION,
};

struct argument {
    enum argument_kind kind;
    enum dtype dtype;     // of an array or a number, or the value of an option that is a type
    uint16_t alignment;   // of an array's address, up to MAX_ARGUMENT_ALIGNMENT
    bool is_column_major; // never for an array that is the same in both orders
    uint8_t rank;
    union {
        uint64_t shape[MAX_RANK];
        int64_t integers[2]; // a flag, an integer, a pair, or the place of a choice
        char text[MAX_OPTION_TEXT + 1];
    };
};

struct form {
    const struct library_function *function;
    struct argument arguments[MAX_ARGUMENTS]; // one for each slot
};

// The rest of an argument.
union value {
    device_address address;                            // 0 for an empty array
    _Alignas(16) unsigned char number[DTYPE_MAX_SIZE]; // in the argument's type
};

struct emitter;

struct planner {
    // Refuses a form that has passed the table's checks, but makes no sense or is too large. It
    // sets the type of each number for which the table gives none. Messages need not name the
    // function.
    bool (*check)(struct form *form, struct error *error);
    // Makes the routine of a checked form, with the functions of emit.h. It runs once for each
    // device with made-up addresses and numbers, and then for every call. So its steps and
    // scratch space must depend only on the form and the device.
    void (*emit)(struct emitter *emitter, const struct form *form);
};

// NULL if there is none.
const struct planner *planner_find(const char *name);

// The function has a slot of this name.
const struct argument *form_argument(const struct form *form, const char *name);
// The value of an option that is a flag, an integer or a choice.
int64_t form_option(const struct form *form, const char *name);
// Sets the type in which an argument is read, if it is a number.
void form_type_number(struct form *form, const char *name, enum dtype dtype);

// An array's elements.
uint64_t argument_count(const struct argument *argument);

struct shape_text {
    char text[24 * MAX_RANK];
};

// Such as "[3, 4]".
struct shape_text shape_describe(const uint64_t *shape, size_t rank);

// Refuses an array of any other shape, and says which it must have.
bool form_require_shape(const struct form *form, const char *name, const uint64_t *shape,
                        size_t rank, struct error *error);
// The same, with the shape of another argument.
bool form_require_same_shape(const struct form *form, const char *name, const char *other,
                             struct error *error);
// Refuses an array whose type is not this one.
bool form_require_dtype(const struct form *form, const char *name, enum dtype dtype,
                        struct error *error);
// Refuses an array that has not exactly one element, whatever its shape.
bool form_require_one(const struct form *form, const char *name, struct error *error);
// Refuses, as ERROR_LIMIT, an array with more elements than a library can count.
bool form_require_count(const struct form *form, const char *name, uint64_t most,
                        struct error *error);
// Refuses any of its arrays that has 2^31 elements or more.
bool form_require_int_counts(const struct form *form, struct error *error);
// Reads an option that names an axis of an array, counting from the end if it is negative.
bool form_read_axis(const struct form *form, const char *name, const char *array, size_t *axis,
                    struct error *error);
