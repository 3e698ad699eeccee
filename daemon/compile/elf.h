// Reads the symbols of a little-endian ELF64 file in memory: a cubin or a host shared object. A
// cubin may come from a client, so every offset is checked, and the file need not be aligned. All
// that is handed out points into the file.
#pragma once

#include "protocol/error.h"

#include <elf.h>

struct elf {
    const char *data;
    size_t size;
    Elf64_Ehdr header;
    Elf64_Shdr symbols; // the full table, or the dynamic one if the file is stripped
    size_t symbol_count;
};

struct elf_symbol {
    const char *name;
    const char *section;    // its name; empty if the symbol is undefined or absolute
    uint64_t section_flags; // SHF_WRITE and so on
    const void *contents;   // its `size` bytes, perhaps unaligned; NULL if the file holds none
    uint64_t value;
    uint64_t size;
    unsigned type;    // STT_FUNC, STT_OBJECT, STT_TLS...
    unsigned binding; // STB_LOCAL, STB_GLOBAL...
    unsigned other;   // visibility, and CUDA's flags
    bool is_defined;
};

// Checks the headers, that each segment and section lies inside the file, and every symbol's
// name. Fails with `bad_request`. There is nothing to close.
bool elf_open(struct elf *elf, const void *data, size_t size, struct error *error);

// `index` is below `symbol_count`.
struct elf_symbol elf_symbol_at(const struct elf *elf, size_t index);

// Looks for a defined symbol.
bool elf_find_symbol(const struct elf *elf, const char *name, struct elf_symbol *symbol);

// A symbol as C++ spells it, such as "ns::table" or "void add<float>(float*)", or a copy of it if
// it is not mangled. The caller frees it.
char *elf_demangle(const char *symbol);
