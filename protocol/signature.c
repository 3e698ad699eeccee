// The grammar, which takes in both of GrCUDA's forms:
//
//     entry      ["cxx"] symbol ["as" name] ["(" [parameter {"," parameter}] ")" [":" "void"]]
//     parameter  [name ":"] (["in" | "const" | "out" | "inout"] "pointer" [type] | type | "struct")
//
// A pointer with no word before it says nothing about access, and has an `access` of 0.
#include "protocol/signature.h"

#include "base/allocate.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define SPACES " \t\r\n"
#define POINTER_SIZE 8

// GrCUDA's names. The protocol's own serve as well.
static const struct {
    const char *name;
    enum dtype dtype;
} aliases[] = {
    {"char", DTYPE_INT8},     {"sint8", DTYPE_INT8},
    {"sint16", DTYPE_INT16},  {"sint32", DTYPE_INT32},
    {"sint64", DTYPE_INT64},  {"sll64", DTYPE_INT64},
    {"ull64", DTYPE_UINT64},  {"char16", DTYPE_UINT16},
    {"char32", DTYPE_UINT32}, {"wchar", WCHAR_MIN < 0 ? DTYPE_INT32 : DTYPE_UINT32},
    {"float", DTYPE_FLOAT32}, {"double", DTYPE_FLOAT64},
};

// Each `take` function skips spaces, and then moves the cursor only past what it asks for.
static bool take_mark(const char **cursor, char mark)
{
    *cursor += strspn(*cursor, SPACES);
    if (**cursor != mark) {
        return false;
    }
    *cursor += mark != '\0';
    return true;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_') {
        length++;
    }
    return length;
}

static bool take_word(const char **cursor, const char *word)
{
    *cursor += strspn(*cursor, SPACES);
    size_t length = word_length(*cursor);
    if (length != strlen(word) || strncmp(*cursor, word, length) != 0) {
        return false;
    }
    *cursor += length;
    return true;
}

static bool take_type(const char **cursor, struct parameter *parameter)
{
    const char *ahead = *cursor;
    parameter->is_char = take_word(&ahead, "char");
    for (size_t row = 0; row < COUNT_OF(aliases) && !parameter->dtype; row++) {
        parameter->dtype = take_word(cursor, aliases[row].name) ? aliases[row].dtype : DTYPE_NONE;
    }
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_COUNT && !parameter->dtype; dtype++) {
        parameter->dtype = take_word(cursor, dtype_name(dtype)) ? dtype : DTYPE_NONE;
    }
    parameter->lanes = parameter->dtype != DTYPE_NONE;
    return parameter->dtype != DTYPE_NONE;
}

static void take_label(const char **cursor, struct parameter *parameter)
{
    const char *start = *cursor + strspn(*cursor, SPACES);
    size_t length = word_length(start);
    const char *rest = start + length;
    if (length > 0 && take_mark(&rest, ':')) {
        memcpy(parameter->name, start, min_u64(length, sizeof(parameter->name) - 1));
        *cursor = rest;
    }
}

static bool fail_expecting(const char *wanted, const char *found, struct error *error)
{
    if (*found == '\0') {
        return FAIL(error, ERROR_BAD_REQUEST, "expected %s, but the signature ends", wanted);
    }
    return FAIL(error, ERROR_BAD_REQUEST, "expected %s at \"%.40s\"", wanted, found);
}

static bool parameter_parse(const char **cursor, struct parameter *parameter, struct error *error)
{
    take_label(cursor, parameter);
    bool is_in = take_word(cursor, "in");
    parameter->is_const = !is_in && take_word(cursor, "const");
    bool is_out =
        !is_in && !parameter->is_const && (take_word(cursor, "out") || take_word(cursor, "inout"));
    parameter->alignment = 1;

    if (take_word(cursor, "pointer")) {
        parameter->kind = PARAMETER_POINTER;
        parameter->size = POINTER_SIZE;
        parameter->is_const |= is_in;
        // Only an argument can promise that a whole range is overwritten.
        parameter->access = parameter->is_const ? ACCESS_IN : is_out ? ACCESS_INOUT : 0;
        if (take_type(cursor, parameter)) {
            parameter->alignment = (uint32_t)dtype_size(dtype_part(parameter->dtype));
        } else if (!take_word(cursor, "void") && word_length(*cursor) > 0) {
            return fail_expecting("a type such as float or sint32", *cursor, error);
        }
        return true;
    }
    if (is_in || is_out) {
        return fail_expecting("\"pointer\"", *cursor, error);
    }
    parameter->is_const = false;
    parameter->access = ACCESS_IN;
    if (take_word(cursor, "struct")) {
        parameter->kind = PARAMETER_STRUCT;
        return true;
    }
    if (!take_type(cursor, parameter)) {
        return fail_expecting("\"pointer\" or a type such as float or sint32", *cursor, error);
    }
    parameter->kind = PARAMETER_SCALAR;
    parameter->size = (uint32_t)dtype_size(parameter->dtype);
    return true;
}

// The cursor stands after the opening parenthesis.
static bool parameters_parse(struct signature *signature, const char *cursor, struct error *error)
{
    const char *ahead = cursor;
    take_word(&ahead, "void");
    bool is_closed = take_mark(&ahead, ')');
    cursor = is_closed ? ahead : cursor;
    while (!is_closed) {
        if (signature->parameter_count == KERNEL_MAX_PARAMETERS) {
            return FAIL(error, ERROR_LIMIT, "more than %d parameters", KERNEL_MAX_PARAMETERS);
        }
        size_t number = ++signature->parameter_count;
        signature->parameters =
            reallocate_array(signature->parameters, number, sizeof(*signature->parameters));
        struct parameter *parameter = &signature->parameters[number - 1];
        memset(parameter, 0, sizeof(*parameter));
        if (!parameter_parse(&cursor, parameter, error)) {
            return FAIL_AT(error, "parameter %zu: ", number);
        }
        is_closed = take_mark(&cursor, ')');
        if (!is_closed && !take_mark(&cursor, ',')) {
            fail_expecting("\",\" or \")\"", cursor, error);
            return FAIL_AT(error, "parameter %zu: ", number);
        }
    }
    if (take_mark(&cursor, ':') && !take_word(&cursor, "void")) {
        return fail_expecting("void, which every kernel returns,", cursor, error);
    }
    return take_mark(&cursor, '\0') || fail_expecting("nothing more", cursor, error);
}

static char *copy_trimmed(const char *start, const char *end)
{
    while (start < end && strchr(SPACES, *start)) {
        start++;
    }
    while (end > start && strchr(SPACES, end[-1])) {
        end--;
    }
    return allocated(strndup(start, (size_t)(end - start)));
}

// Whether `text` goes on with a word, spaces, and then something other than the end of the names.
static bool starts_with_keyword(const char *text, const char *word, const char *end)
{
    size_t spaces = take_word(&text, word) ? strspn(text, SPACES) : 0;
    return spaces > 0 && text + spaces < end;
}

static bool names_parse(struct signature *signature, const char *text, const char *end,
                        struct error *error)
{
    if (starts_with_keyword(text, "cxx", end)) {
        take_word(&text, "cxx");
    }
    text += strspn(text, SPACES);
    const char *split = text;
    while (split < end && !(strchr(SPACES, *split) && starts_with_keyword(split, "as", end))) {
        split += max_u64(strspn(split, SPACES), 1);
    }
    const char *name = text;
    if (split < end) {
        name = split;
        take_word(&name, "as");
    }
    signature->symbol = copy_trimmed(text, split);
    signature->name = copy_trimmed(name, end);
    if (!*signature->symbol) {
        return fail_expecting("the kernel's name", text, error);
    }
    if (split < end && signature->name[word_length(signature->name)] != '\0') {
        return fail_expecting("one word after \"as\"", signature->name, error);
    }
    return true;
}

bool signature_parse(struct signature *signature, const char *text, struct error *error)
{
    const char *open = strchrnul(text, '(');
    *signature = (struct signature){.has_parameters = *open == '('};
    if (!names_parse(signature, text, open, error) ||
        (signature->has_parameters && !parameters_parse(signature, open + 1, error))) {
        if (*signature->symbol) {
            error_prefix(error, "%.200s: ", signature->symbol);
        }
        signature_fini(signature);
        return false;
    }
    return true;
}

void signature_fini(struct signature *signature)
{
    free(signature->name);
    free(signature->symbol);
    free(signature->parameters);
    *signature = (struct signature){0};
}

// Plain char, on either side, stands for a byte of either sign.
static bool elements_agree(const struct parameter *declared, const struct parameter *actual)
{
    return parameter_takes_array(actual, declared->dtype) ||
           (declared->is_char && actual->dtype == DTYPE_UINT8);
}

static bool parameters_agree(const struct parameter *declared, const struct parameter *actual)
{
    if (declared->kind == PARAMETER_STRUCT) {
        return actual->kind == PARAMETER_STRUCT || actual->kind == PARAMETER_UNKNOWN;
    }
    if (declared->size != actual->size) {
        return false;
    }
    if (actual->kind == PARAMETER_UNKNOWN) {
        return true;
    }
    // C++ has no complex scalar: it is float2, or a struct of two parts.
    bool is_complex = declared->kind == PARAMETER_SCALAR && actual->kind == PARAMETER_STRUCT &&
                      dtype_kind(declared->dtype) == DTYPE_KIND_COMPLEX;
    return (declared->kind == actual->kind || is_complex) &&
           (declared->dtype == DTYPE_NONE || elements_agree(declared, actual));
}

static void parameter_merge(const struct parameter *declared, struct parameter *actual)
{
    if (actual->kind == PARAMETER_UNKNOWN) {
        actual->is_const = declared->is_const;
        actual->alignment = declared->alignment;
        actual->access = ACCESS_INOUT;
    }
    if (actual->dtype == DTYPE_NONE || actual->kind != declared->kind) {
        actual->kind = declared->kind;
        actual->dtype = declared->dtype;
        actual->lanes = declared->lanes;
        actual->is_char = declared->is_char;
    }
    if (declared->access) {
        actual->access = declared->access;
    }
    memcpy(actual->name, declared->name, sizeof(actual->name));
}

bool signature_apply(const struct signature *signature, struct parameter *parameters, size_t count,
                     struct error *error)
{
    if (!signature->has_parameters) {
        return true;
    }
    if (signature->parameter_count != count) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "%.200s: the signature has %zu parameter%s, but the kernel has %zu",
                    signature->name, signature->parameter_count,
                    signature->parameter_count == 1 ? "" : "s", count);
    }
    for (size_t index = 0; index < count; index++) {
        const struct parameter *declared = &signature->parameters[index];
        if (!parameters_agree(declared, &parameters[index])) {
            char label[sizeof(declared->name) + 3] = "";
            if (*declared->name) {
                snprintf(label, sizeof(label), " (%s)", declared->name);
            }
            return FAIL(error, ERROR_BAD_REQUEST,
                        "%.200s: parameter %zu%s is %s in the signature, but %s in the kernel",
                        signature->name, index + 1, label,
                        declared->kind == PARAMETER_STRUCT ? "a struct"
                                                           : parameter_describe(declared).text,
                        parameter_describe(&parameters[index]).text);
        }
    }
    for (size_t index = 0; index < count; index++) {
        parameter_merge(&signature->parameters[index], &parameters[index]);
    }
    return true;
}
