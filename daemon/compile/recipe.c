// The gate between a client's words and a compiler's command line. Whatever is not listed here is
// refused, and nothing listed names a file.
#include "daemon/compile/recipe.h"

#include <string.h>

#define DIGITS "0123456789"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
#define HEADER_MAX_NAME 200

enum option_value {
    VALUE_NONE,
    VALUE_BOOLEAN,
    VALUE_STANDARD,
    VALUE_NUMBER,
    VALUE_MACRO,
    VALUE_DEFINITION,
};

// Each spelling ends where the value starts.
static const struct {
    const char *spellings[2];
    enum option_value value;
} options[] = {
    {{"--define-macro=", "-D"}, VALUE_DEFINITION},
    {{"--undefine-macro=", "-U"}, VALUE_MACRO},
    {{"--std=", "-std="}, VALUE_STANDARD},
    {{"--use_fast_math", "-use_fast_math"}, VALUE_NONE},
    {{"--ftz=", "-ftz="}, VALUE_BOOLEAN},
    {{"--fmad=", "-fmad="}, VALUE_BOOLEAN},
    {{"--prec-div=", "-prec-div="}, VALUE_BOOLEAN},
    {{"--prec-sqrt=", "-prec-sqrt="}, VALUE_BOOLEAN},
    {{"--maxrregcount=", "-maxrregcount="}, VALUE_NUMBER},
    {{"--generate-line-info", "-lineinfo"}, VALUE_NONE},
    {{"--extra-device-vectorization", "-extra-device-vectorization"}, VALUE_NONE},
    {{"--device-int128", "-device-int128"}, VALUE_NONE},
    {{"--restrict", "-restrict"}, VALUE_NONE},
    {{"--disable-warnings", "-w"}, VALUE_NONE},
};

static const char *const expectations[] = {
    [VALUE_NONE] = "no value",
    [VALUE_BOOLEAN] = "true or false",
    [VALUE_STANDARD] = "c++14, c++17 or c++20",
    [VALUE_NUMBER] = "a number of up to three digits",
    [VALUE_MACRO] = "a macro's name",
    [VALUE_DEFINITION] = "NAME or NAME=VALUE, on one line and with no space before it",
};

// The length of the identifier that starts `text`, or 0.
static size_t identifier_length(const char *text)
{
    return strspn(text, DIGITS) ? 0 : strspn(text, IDENTIFIER);
}

static bool definition_is_valid(const char *text)
{
    const char *rest = text + identifier_length(text);
    if (rest == text || strpbrk(text, "\n\r\f\v") || text[strlen(text) - 1] == '\\') {
        return false;
    }
    if (*rest == '(') {
        rest += 1 + strspn(rest + 1, IDENTIFIER ", .");
        if (*rest++ != ')') {
            return false;
        }
    }
    return *rest == '\0' || *rest == '=';
}

static bool value_is_valid(enum option_value kind, const char *text)
{
    size_t length = strlen(text);
    switch (kind) {
    case VALUE_NONE:
        return length == 0;
    case VALUE_BOOLEAN:
        return strcmp(text, "true") == 0 || strcmp(text, "false") == 0;
    case VALUE_STANDARD:
        return strcmp(text, "c++14") == 0 || strcmp(text, "c++17") == 0 ||
               strcmp(text, "c++20") == 0;
    case VALUE_NUMBER:
        return length > 0 && length <= 3 && strspn(text, DIGITS) == length;
    case VALUE_MACRO:
        return length > 0 && identifier_length(text) == length;
    case VALUE_DEFINITION:
        return definition_is_valid(text);
    }
    return false;
}

static bool option_check(const char *option, struct error *error)
{
    for (size_t row = 0; row < COUNT_OF(options); row++) {
        for (size_t form = 0; form < COUNT_OF(options[row].spellings); form++) {
            const char *spelling = options[row].spellings[form];
            size_t length = strlen(spelling);
            if (strncmp(option, spelling, length) == 0) {
                return value_is_valid(options[row].value, option + length) ||
                       FAIL(error, ERROR_BAD_REQUEST, "\"%.200s\" is not allowed: %s takes %s",
                            option, spelling, expectations[options[row].value]);
            }
        }
    }
    error_set(error, ERROR_BAD_REQUEST, "\"%.100s\" is not allowed; the options are", option);
    for (size_t row = 0; row < COUNT_OF(options); row++) {
        struct error start = *error;
        error_set(error, start.code, "%s %s", start.message, options[row].spellings[0]);
    }
    return false;
}

// A qualified name with template arguments, which is then safe to paste into an expression.
static bool kernel_name_is_valid(const char *name)
{
    name += strncmp(name, "::", 2) == 0 ? 2 : 0;
    for (;;) {
        size_t length = identifier_length(name);
        if (length == 0) {
            return false;
        }
        name += length + strspn(name + length, " ");
        for (size_t depth = 0; *name == '<' || depth > 0; name++) {
            if (*name == '<') {
                depth++;
            } else if (*name == '>') {
                depth--;
            } else if (*name == '\0' || !strchr(IDENTIFIER ":, *&+-", *name)) {
                return false;
            }
        }
        if (strncmp(name, "::", 2) != 0) {
            return *name == '\0';
        }
        name += 2;
    }
}

static bool kernel_check(const struct recipe *recipe, const char *name, struct error *error)
{
    bool is_symbol = *name && name[strspn(name, IDENTIFIER "$")] == '\0';
    return kernel_name_is_valid(name) || (recipe->kind != RECIPE_SOURCE && is_symbol) ||
           FAIL(error, ERROR_BAD_REQUEST,
                "\"%.200s\" is not a C++ name such as saxpy or ns::add<float, 2>", name);
}

static bool header_name_is_valid(const char *name)
{
    if (strlen(name) > HEADER_MAX_NAME) {
        return false;
    }
    for (;; name++) {
        size_t length = strspn(name, IDENTIFIER ".+-");
        if (length == 0 || *name == '.') {
            return false;
        }
        name += length;
        if (*name != '/') {
            return *name == '\0';
        }
    }
}

// Whether `path` is `name`, or lies in a folder of that name.
static bool path_is_under(const char *path, const char *name)
{
    size_t length = strlen(name);
    return strncmp(path, name, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

static bool header_check(const struct recipe *recipe, size_t index, struct error *error)
{
    const char *name = recipe->headers[index].name;
    if (!header_name_is_valid(name)) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "\"%.200s\" is not a relative path such as util/math.cuh, of up to %d letters, "
                    "digits and _ . + - with no part that starts with a dot",
                    name, HEADER_MAX_NAME);
    }
    for (size_t earlier = 0; earlier < index; earlier++) {
        const char *other = recipe->headers[earlier].name;
        if (path_is_under(name, other) || path_is_under(other, name)) {
            return FAIL(error, ERROR_BAD_REQUEST, "\"%s\" clashes with \"%s\"", name, other);
        }
    }
    return true;
}

bool recipe_check(const struct recipe *recipe, struct error *error)
{
    if (recipe->kind != RECIPE_SOURCE && (recipe->option_count || recipe->header_count)) {
        return FAIL(error, ERROR_BAD_REQUEST, "%s: these are for source, not for PTX or a cubin",
                    recipe->option_count ? "options" : "headers");
    }
    if (recipe->kind != RECIPE_CUBIN && memchr(recipe->code, '\0', recipe->code_size)) {
        return FAIL(error, ERROR_BAD_REQUEST, "%s: the text holds a NUL character",
                    recipe->kind == RECIPE_PTX ? "ptx" : "source");
    }
    for (size_t index = 0; index < recipe->kernel_count; index++) {
        if (!kernel_check(recipe, recipe->kernels[index], error)) {
            return FAIL_AT(error, "kernels[%zu]: ", index);
        }
    }
    for (size_t index = 0; index < recipe->option_count; index++) {
        if (!option_check(recipe->options[index], error)) {
            return FAIL_AT(error, "options[%zu]: ", index);
        }
    }
    for (size_t index = 0; index < recipe->header_count; index++) {
        if (!header_check(recipe, index, error)) {
            return FAIL_AT(error, "headers: ");
        }
    }
    return true;
}
