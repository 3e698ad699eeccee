#include "daemon/compile/elf.h"

#include "base/allocate.h"

#include <string.h>

// From the C++ runtime, whose header is not for C.
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

static bool elf_holds(const struct elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

// An index past the table gives an empty section.
static Elf64_Shdr elf_section(const struct elf *elf, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < elf->header.e_shnum) {
        memcpy(&section, elf->data + elf->header.e_shoff + index * sizeof(section),
               sizeof(section));
    }
    return section;
}

// NULL unless the string lies wholly inside a string table.
static const char *elf_string(const struct elf *elf, size_t table_index, uint64_t offset)
{
    Elf64_Shdr table = elf_section(elf, table_index);
    if (table.sh_type != SHT_STRTAB || offset >= table.sh_size) {
        return NULL;
    }
    const char *text = elf->data + table.sh_offset + offset;
    return memchr(text, '\0', table.sh_size - offset) ? text : NULL;
}

// A cubin's shared memory has section types of NVIDIA's own that take no room in the file.
static bool section_has_contents(const Elf64_Shdr *section)
{
    return section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL &&
           section->sh_type < SHT_LOOS;
}

static bool elf_check_segments(const struct elf *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    Elf64_Phdr segment;
    if (header->e_phnum && (header->e_phentsize != sizeof(segment) ||
                            !elf_holds(elf, header->e_phoff, header->e_phnum * sizeof(segment)))) {
        return false;
    }
    for (size_t index = 0; index < header->e_phnum; index++) {
        memcpy(&segment, elf->data + header->e_phoff + index * sizeof(segment), sizeof(segment));
        if (!elf_holds(elf, segment.p_offset, segment.p_filesz)) {
            return false;
        }
    }
    return true;
}

static bool elf_check_sections(struct elf *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_shentsize != sizeof(Elf64_Shdr) ||
        !elf_holds(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))) {
        return false;
    }
    for (size_t index = 0; index < header->e_shnum; index++) {
        Elf64_Shdr section = elf_section(elf, index);
        if (section_has_contents(&section) && !elf_holds(elf, section.sh_offset, section.sh_size)) {
            return false;
        }
        if (section.sh_type == SHT_SYMTAB ||
            (section.sh_type == SHT_DYNSYM && elf->symbols.sh_type != SHT_SYMTAB)) {
            elf->symbols = section;
        }
    }
    elf->symbol_count = elf->symbols.sh_size / sizeof(Elf64_Sym);
    return true;
}

bool elf_open(struct elf *elf, const void *data, size_t size, struct error *error)
{
    *elf = (struct elf){.data = data, .size = size};
    if (size < sizeof(elf->header) || memcmp(data, ELFMAG, SELFMAG) != 0) {
        return FAIL(error, ERROR_BAD_REQUEST, "not an ELF file");
    }
    memcpy(&elf->header, data, sizeof(elf->header));
    if (elf->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        elf->header.e_ident[EI_DATA] != ELFDATA2LSB) {
        return FAIL(error, ERROR_BAD_REQUEST, "not a 64-bit little-endian ELF file");
    }
    if (!elf_check_segments(elf) || !elf_check_sections(elf)) {
        return FAIL(error, ERROR_BAD_REQUEST, "the ELF file is cut short or damaged");
    }
    for (size_t index = 0; index < elf->symbol_count; index++) {
        struct elf_symbol symbol = elf_symbol_at(elf, index);
        if (!symbol.name || !symbol.section) {
            return FAIL(error, ERROR_BAD_REQUEST, "symbol %zu of the ELF file is damaged", index);
        }
    }
    return true;
}

struct elf_symbol elf_symbol_at(const struct elf *elf, size_t index)
{
    Elf64_Sym entry;
    memcpy(&entry, elf->data + elf->symbols.sh_offset + index * sizeof(entry), sizeof(entry));
    Elf64_Shdr section = elf_section(elf, entry.st_shndx);
    struct elf_symbol symbol = {
        .name = elf_string(elf, elf->symbols.sh_link, entry.st_name),
        .section = elf_string(elf, elf->header.e_shstrndx, section.sh_name),
        .section_flags = section.sh_flags,
        .value = entry.st_value,
        .size = entry.st_size,
        .type = ELF64_ST_TYPE(entry.st_info),
        .binding = ELF64_ST_BIND(entry.st_info),
        .other = entry.st_other,
        .is_defined = entry.st_shndx != SHN_UNDEF,
    };
    // A thread-local symbol's value is no address.
    uint64_t offset = entry.st_value - section.sh_addr;
    if (section_has_contents(&section) && symbol.type != STT_TLS && offset <= section.sh_size &&
        symbol.size <= section.sh_size - offset) {
        symbol.contents = elf->data + section.sh_offset + offset;
    }
    return symbol;
}

bool elf_find_symbol(const struct elf *elf, const char *name, struct elf_symbol *symbol)
{
    for (size_t index = 0; index < elf->symbol_count; index++) {
        *symbol = elf_symbol_at(elf, index);
        if (symbol->is_defined && strcmp(symbol->name, name) == 0) {
            return true;
        }
    }
    return false;
}

char *elf_demangle(const char *symbol)
{
    // Without the prefix, a variable called "f" would be read as the type float.
    int status = 0;
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    return name ? name : allocate_string(symbol);
}
