#include "daemon/compile/cuda/cubin.h"

#include "base/allocate.h"
#include "daemon/compile/cuda/ptx.h"
#include "daemon/compile/output.h"

#include <ctype.h>
#include <stdlib.h>

// NVIDIA's additions to ELF.
#define SYMBOL_IS_MANAGED 0x04
#define SYMBOL_IS_KERNEL 0x10
#define FIRST_ABI_WITH_NEW_FLAGS 8

// How the names of variables start that belong to the compiler, the toolkit's headers or grd.
static const char *const foreign_prefixes[] = {
    "$",     "__",       "grd_", "cuda::",          "cub::",    "thrust::", "cooperative_groups::",
    "std::", "nvcuda::", "nv::", "precalc_xorwow_", "mrg32k3a",
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool cubin_open(struct elf *cubin, const struct image *image, const char *architecture,
                struct error *error)
{
    if (!elf_open(cubin, image->binary, image->binary_size, error)) {
        return FAIL_AT(error, "the payload is no cubin: ");
    }
    const Elf64_Ehdr *header = &cubin->header;
    if (header->e_machine != EM_CUDA) {
        return FAIL(error, ERROR_BAD_REQUEST, "the payload is no cubin: it is not code for a GPU");
    }
    if (header->e_type != ET_EXEC) {
        return FAIL(error, ERROR_BAD_REQUEST, "the cubin is not linked: build it without -rdc");
    }
    unsigned shift = header->e_ident[EI_ABIVERSION] >= FIRST_ABI_WITH_NEW_FLAGS ? 8 : 0;
    unsigned built_for = (header->e_flags >> shift) & 0xff;
    unsigned long device = strtoul(architecture + strcspn(architecture, "0123456789"), NULL, 10);
    // Code runs on later models of its own generation.
    if (built_for / 10 != device / 10 || built_for > device) {
        return FAIL(error, ERROR_UNSUPPORTED, "the cubin is for sm_%u, but the device is %s",
                    built_for, architecture);
    }
    return true;
}

bool cubin_needs_printf(const struct elf *cubin)
{
    for (size_t index = 0; index < cubin->symbol_count; index++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, index);
        if (!symbol.is_defined && strcmp(symbol.name, "vprintf") == 0) {
            return true;
        }
    }
    return false;
}

// A symbol's C++ name without the scopes that source cannot spell: anonymous namespaces, and the
// one that NVIDIA's compilers put around whatever is local to a file.
static char *symbol_name(const char *symbol)
{
    char *name = elf_demangle(symbol);
    char *out = name;
    for (const char *in = name; *in;) {
        bool is_hidden = starts_with(in, "_INTERNAL_") || starts_with(in, "(anonymous namespace)");
        const char *scope_end = is_hidden ? strstr(in, "::") : NULL;
        if (scope_end) {
            in = scope_end + strlen("::");
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return name;
}

// "void ns::add<float, 2>(float*)" becomes "ns::add<float, 2>".
static char *kernel_name(const char *symbol)
{
    char *name = symbol_name(symbol);
    const char *start = name + (starts_with(name, "void ") ? strlen("void ") : 0);
    size_t length = 0;
    for (int depth = 0; start[length] && (depth > 0 || start[length] != '('); length++) {
        depth += (start[length] == '<') - (start[length] == '>');
    }
    memmove(name, start, length);
    name[length] = '\0';
    return name;
}

// Spaces do not count, nor does the suffix in a demangled "2u" or "2ull".
static const char *name_skip(const char *name, char previous)
{
    if (isdigit((unsigned char)previous)) {
        size_t suffix = strspn(name, "ul");
        name += name[suffix] == ',' || name[suffix] == '>' ? suffix : 0;
    }
    return name + strspn(name, " ");
}

static bool names_are_equal(const char *left, const char *right)
{
    while (*left && *left == *right) {
        char previous = *left;
        left = name_skip(left + 1, previous);
        right = name_skip(right + 1, previous);
    }
    return *left == *right;
}

struct candidate {
    const char *symbol;
    char *name;
};

static bool fail_listing_kernels(const char *wanted, const struct candidate *candidates,
                                 size_t count, struct error *error)
{
    struct buffer names = {0};
    for (size_t index = 0; index < count; index++) {
        buffer_format(&names, "%s%s", index ? ", " : "", candidates[index].name);
    }
    error_set(error, ERROR_COMPILE_FAILED, "kernels: the module has no kernel %.200s; it has %s",
              wanted, count ? buffer_string(&names) : "none");
    buffer_fini(&names);
    return false;
}

static bool kernel_find(struct image_kernel *kernel, const struct candidate *candidates,
                        size_t count, struct error *error)
{
    const char *wanted = kernel->name + (starts_with(kernel->name, "::") ? strlen("::") : 0);
    const char *matches[2] = {NULL, NULL};
    for (size_t index = 0; index < count; index++) {
        if (strcmp(candidates[index].symbol, wanted) == 0) {
            kernel->symbol = allocate_string(wanted);
            return true;
        }
        if (names_are_equal(candidates[index].name, wanted)) {
            matches[matches[0] != NULL] = candidates[index].symbol;
        }
    }
    if (!matches[0]) {
        return fail_listing_kernels(wanted, candidates, count, error);
    }
    if (matches[1]) {
        return FAIL(error, ERROR_COMPILE_FAILED,
                    "kernels: %.100s is overloaded; name its symbol, such as %.150s or %.150s",
                    wanted, matches[0], matches[1]);
    }
    kernel->symbol = allocate_string(matches[0]);
    return true;
}

bool cubin_find_kernels(const struct elf *cubin, const struct recipe *recipe, struct image *image,
                        struct error *error)
{
    struct candidate *candidates = allocate_array(cubin->symbol_count, sizeof(*candidates));
    size_t count = 0;
    for (size_t index = 0; index < cubin->symbol_count; index++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, index);
        if (symbol.is_defined && symbol.type == STT_FUNC && (symbol.other & SYMBOL_IS_KERNEL)) {
            candidates[count++] = (struct candidate){symbol.name, kernel_name(symbol.name)};
        }
    }
    bool is_found = true;
    image->kernels = allocate_array(recipe->kernel_count, sizeof(*image->kernels));
    for (size_t index = 0; index < recipe->kernel_count && is_found; index++) {
        struct image_kernel *kernel = &image->kernels[image->kernel_count++];
        kernel->name = allocate_string(recipe->kernels[index]);
        is_found = kernel_find(kernel, candidates, count, error);
    }
    for (size_t index = 0; index < count; index++) {
        free(candidates[index].name);
    }
    free(candidates);
    return is_found;
}

static bool name_is_foreign(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(foreign_prefixes); index++) {
        if (starts_with(name, foreign_prefixes[index])) {
            return true;
        }
    }
    return *name == '\0';
}

// Whether the identifier follows "__device__" in what looks like the declaration of a variable.
static bool text_declares(const char *text, const char *identifier)
{
    size_t length = strlen(identifier);
    for (text = strstr(text, "__device__"); text; text = strstr(text + 1, "__device__")) {
        const char *end = text + strcspn(text, ";=({");
        for (const char *at = text + 1; *end != '(' && at + length <= end; at++) {
            if (strchr(" \t\n*,", at[-1]) && strncmp(at, identifier, length) == 0 &&
                strchr(" \t\n;=[{,", at[length])) {
                return true;
            }
        }
    }
    return false;
}

static bool recipe_declares(const struct recipe *recipe, const char *name)
{
    const char *colon = strrchr(name, ':');
    const char *identifier = colon ? colon + 1 : name;
    bool is_declared = text_declares(recipe->code, identifier);
    for (size_t index = 0; index < recipe->header_count && !is_declared; index++) {
        is_declared = text_declares(recipe->headers[index].text, identifier);
    }
    return is_declared;
}

static bool symbol_is_constant(const struct elf_symbol *symbol)
{
    return strcmp(symbol->section, ".nv.constant3") == 0;
}

// NVRTC makes a variable of every `const int` and `static constexpr` member, long after folding
// their values into the code, and in the cubin those look like __device__ variables. Listed, they
// would put all of a module's launches in one line. So one that no code uses is listed only if the
// source declares it __device__.
static bool variable_is_listed(const struct elf_symbol *symbol, const char *name,
                               const struct recipe *recipe, const char *ptx)
{
    return !name_is_foreign(name) && (!ptx || symbol_is_constant(symbol) ||
                                      ptx_uses(ptx, symbol->name) || recipe_declares(recipe, name));
}

bool cubin_list_variables(const struct elf *cubin, const struct recipe *recipe, const char *ptx,
                          struct image *image, struct error *error)
{
    image->variables = allocate_array(cubin->symbol_count, sizeof(*image->variables));
    for (size_t index = 0; index < cubin->symbol_count; index++) {
        struct elf_symbol symbol = elf_symbol_at(cubin, index);
        if (symbol.type != STT_OBJECT || symbol.size == 0 ||
            !(symbol_is_constant(&symbol) || starts_with(symbol.section, ".nv.global"))) {
            continue;
        }
        image->has_output_buffer |=
            strcmp(symbol.name, OUTPUT_BUFFER_SYMBOL) == 0 && symbol.size == OUTPUT_BUFFER_SIZE;
        char *name = symbol_name(symbol.name);
        if (symbol.other & SYMBOL_IS_MANAGED) {
            error_set(error, ERROR_UNSUPPORTED,
                      "%.200s is __managed__, and grd has no managed memory: make it __device__ "
                      "and reach it with `symbol`",
                      name);
            free(name);
            return false;
        }
        if (!variable_is_listed(&symbol, name, recipe, ptx)) {
            free(name);
            continue;
        }
        image->variables[image->variable_count++] = (struct image_variable){
            .name = name,
            .symbol = allocate_string(symbol.name),
            .size = symbol.size,
            .is_constant = symbol_is_constant(&symbol),
        };
    }
    return true;
}
