#include "collector/traces/symbols_plt.h"

#include <gelf.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "collector/traces/symbol_table.h"

enum { SHORTEST_STUB = 8, JUMP_BYTES = 6 };

struct slot_name {
    uint64_t address;
    const char *name;
};

typedef ARRAY_OF(struct slot_name) slot_names;

static const char *relocation_name(const struct symbols *symbols, Elf *elf, const GElf_Shdr *section,
                                   const GElf_Rela *relocation)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == R_X86_64_IRELATIVE) {
        const struct symbol *chooser = symbols_at_address(symbols, relocation->r_addend);
        return chooser ? chooser->raw_name : NULL;
    }
    if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
        return NULL;
    Elf_Scn *table = elf_getscn(elf, section->sh_link);
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(table, &header) ||
        !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation->r_info), &symbol))
        return NULL;
    return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static int by_address(const void *left, const void *right)
{
    const struct slot_name *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static slot_names name_slots(const struct symbols *symbols, Elf *elf)
{
    slot_names slots = {0};
    GElf_Shdr header;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); gelf_getshdr(section, &header);
         section = elf_nextscn(elf, section)) {
        Elf_Data *data = header.sh_type == SHT_RELA ? elf_getdata(section, NULL) : NULL;
        GElf_Rela relocation;
        for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
            const char *name = relocation_name(symbols, elf, &header, &relocation);
            if (name)
                *ARRAY_PUSH(slots) = (struct slot_name){relocation.r_offset, name};
        }
    }
    if (slots.count)
        qsort(slots.items, slots.count, sizeof *slots.items, by_address);
    return slots;
}

/* A stub is `jmp *slot(%rip)`, perhaps after `endbr64` and a `bnd` prefix. */
static const char *stub_name(const slot_names *slots, const uint8_t *code, size_t length, uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += code[at] == 0xf2;
    if (!slots->count || at + JUMP_BYTES > length || code[at] != 0xff || code[at + 1] != 0x25)
        return NULL;
    struct slot_name wanted = {.address = address + at + JUMP_BYTES + (int32_t)load_le32(code + at + 2)};
    const struct slot_name *slot = bsearch(&wanted, slots->items, slots->count, sizeof wanted, by_address);
    return slot ? slot->name : NULL;
}

static void add_stubs(struct symbols *symbols, const slot_names *slots, const Elf_Data *data, uint64_t address)
{
    struct buffer text = {0};
    /* What comes before the first stub leads to the dynamic linker. */
    symbols_add(symbols, "[plt]", address, address + data->d_size, RANK_MADE_UP);
    for (size_t at = 0; at + SHORTEST_STUB <= data->d_size; at += SHORTEST_STUB) {
        const char *name = stub_name(slots, (const uint8_t *)data->d_buf + at, data->d_size - at, address + at);
        if (!name)
            continue;
        text.length = 0;
        buffer_printf(&text, "%s@plt", name);
        symbols_add(symbols, buffer_text(&text), address + at, address + data->d_size, 0);
    }
    buffer_free(&text);
}

void symbols_add_plt_stubs(struct symbols *symbols, Elf *elf)
{
    GElf_Ehdr file;
    size_t names;
    if (!gelf_getehdr(elf, &file) || file.e_machine != EM_X86_64 || elf_getshdrstrndx(elf, &names))
        return;
    slot_names slots = name_slots(symbols, elf);
    GElf_Shdr header;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); gelf_getshdr(section, &header);
         section = elf_nextscn(elf, section)) {
        const char *name = elf_strptr(elf, names, header.sh_name);
        if (!name || (strncmp(name, ".plt", 4) != 0 && strcmp(name, ".iplt") != 0))
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf)
            add_stubs(symbols, &slots, data, header.sh_addr);
    }
    free(slots.items);
}
