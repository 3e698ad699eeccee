#include "daemon/compile/host_image.h"

#include "base/allocate.h"
#include "base/text.h"
#include "daemon/compile/elf.h"
#include "daemon/compile/host_source.h"
#include "daemon/compile/parameters.h"
#include "kernels/cpu/abi.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_STATIC_SHARED_BYTES (48 * KIB)

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool image_add_kernel(struct image *image, const struct elf *elf, const char *name,
                             struct error *error)
{
    size_t index = image->kernel_count++;
    struct image_kernel *kernel = &image->kernels[index];
    kernel->name = allocate_string(name);
    kernel->symbol = allocate_format(HOST_ENTRY_FORMAT, index);

    char codes_name[32];
    snprintf(codes_name, sizeof(codes_name), HOST_CODES_FORMAT, index);
    struct elf_symbol symbol;
    if (!elf_find_symbol(elf, codes_name, &symbol) || !symbol.contents ||
        symbol.size < sizeof(uint64_t)) {
        return FAIL(error, ERROR_COMPILE_FAILED, "the module has no kernel %s", name);
    }
    // The first value is the count, which the size gives too.
    uint64_t *values = allocate_copy(symbol.contents, symbol.size);
    bool is_decoded =
        parameters_decode(kernel, values + 1, symbol.size / sizeof(*values) - 1, error);
    free(values);
    return is_decoded;
}

static bool symbol_is_client_variable(const struct elf_symbol *symbol)
{
    // Ours, the C++ library's, virtual tables, and the guards of statics.
    static const char *const foreign[] = {"grd_", "_ZN7grd_cpu", "_ZSt", "_ZNSt", "_ZT", "_ZGV"};
    if (symbol->type != STT_OBJECT || !symbol->is_defined || symbol->size == 0) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        if (starts_with(symbol->name, foreign[i])) {
            return false;
        }
    }
    // The compiler's own tables have a dot in their names. A function's constants have no state to
    // keep and no name to ask for.
    bool is_local_constant =
        starts_with(symbol->name, "_ZZ") && !(symbol->section_flags & SHF_WRITE);
    return !strchr(symbol->name, '.') && !is_local_constant;
}

static void image_add_variable(struct image *image, const struct elf_symbol *symbol)
{
    image->variables =
        reallocate_array(image->variables, image->variable_count + 1, sizeof(*image->variables));
    image->variables[image->variable_count++] = (struct image_variable){
        .name = elf_demangle(symbol->name),
        .symbol = allocate_string(symbol->name),
        .size = symbol->size,
        .offset = symbol->value,
        .is_constant = starts_with(symbol->section, GRD_CONSTANT_SECTION) ||
                       !(symbol->section_flags & SHF_WRITE),
    };
}

// Every worker gets a copy of a __shared__ variable, and failing to get it would end the daemon.
static bool symbol_check_shared(const struct elf_symbol *symbol, struct error *error)
{
    if (symbol->type != STT_TLS || symbol->size <= MAX_STATIC_SHARED_BYTES ||
        strcmp(symbol->name, GRD_DYNAMIC_SHARED) == 0) {
        return true;
    }
    char *name = elf_demangle(symbol->name);
    error_set(error, ERROR_COMPILE_FAILED,
              "%s takes %s of static shared memory, and the limit is %s; use extern __shared__",
              name, text_size(symbol->size).text, text_size(MAX_STATIC_SHARED_BYTES).text);
    free(name);
    return false;
}

bool host_image_describe(struct image *image, const struct recipe *recipe, struct error *error)
{
    struct elf elf;
    if (!elf_open(&elf, image->binary, image->binary_size, error)) {
        return false;
    }
    image->kernels = allocate_array(recipe->kernel_count, sizeof(*image->kernels));
    for (size_t i = 0; i < recipe->kernel_count; i++) {
        if (!image_add_kernel(image, &elf, recipe->kernels[i], error)) {
            return false;
        }
    }
    for (size_t i = 0; i < elf.symbol_count; i++) {
        struct elf_symbol symbol = elf_symbol_at(&elf, i);
        if (!symbol_check_shared(&symbol, error)) {
            return false;
        }
        if (symbol_is_client_variable(&symbol)) {
            image_add_variable(image, &symbol);
        }
    }
    return true;
}
