/* Finding the right build of a binary, and reading its functions with libdw. */
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "collector/traces/symbol_table.h"
#include "collector/traces/symbols_plt.h"

struct elf_file {
    int descriptor;
    Elf *elf;
    struct build_id id;
};

struct debug_search {
    const char *sysroot;
    struct build_id id;
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    close(file->descriptor);
}

/* The path comes from a trace, so it may name a device or a pipe. */
static bool elf_file_open(struct elf_file *file, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    *file = (struct elf_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    if (file->descriptor < 0)
        return false;
    file->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        return false;
    }
    const void *bytes = NULL;
    ssize_t length = dwelf_elf_gnu_build_id(file->elf, &bytes);
    file->id = build_id_from_bytes(bytes, length > 0 ? length : 0);
    return true;
}

/* libdw's own search knows no sysroot, and may ask a server. */
static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base, const char *path,
                           const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)name, (void)base, (void)crc;
    const struct debug_search *search = *context;
    char id[BUILD_ID_TEXT_BYTES], places[3][PATH_MAX];
    if (!search->id.length)
        return -1;
    build_id_text(&search->id, id);
    int folder = (int)(basename(path) - path);
    snprintf(places[0], PATH_MAX, "%s/usr/lib/debug/.build-id/%.2s/%s.debug", search->sysroot, id, id + 2);
    snprintf(places[1], PATH_MAX, "%.*s%s", folder, path, link ? link : "debug");
    snprintf(places[2], PATH_MAX, "/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct elf_file file;
        if (!elf_file_open(&file, places[i]))
            continue;
        if (build_ids_match(&file.id, &search->id)) {
            elf_end(file.elf);
            *found = must_strdup(places[i]);
            return file.descriptor;
        }
        elf_file_close(&file);
    }
    return -1;
}

static void add_module_symbol(struct symbols *symbols, Dwfl_Module *module, int index)
{
    GElf_Sym symbol;
    GElf_Addr address;
    GElf_Word section_index;
    GElf_Shdr section;
    Elf *elf;
    const char *name = dwfl_module_getsym_info(module, index, &symbol, &address, &section_index, &elf, NULL);
    if (!name || !gelf_getshdr(elf_getscn(elf, section_index), &section) || !(section.sh_flags & SHF_EXECINSTR))
        return;
    int type = GELF_ST_TYPE(symbol.st_info);
    bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    if (type != STT_FUNC && type != STT_GNU_IFUNC && (type != STT_NOTYPE || is_local))
        return;
    uint64_t end = symbol.st_size ? address + symbol.st_size : section.sh_addr + section.sh_size;
    symbols_add(symbols, name, address, end, is_local + (symbol.st_size ? 0 : 4096));
}

static void add_named_functions(struct symbols *symbols, const struct elf_file *file, const char *sysroot)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debug_file};
    struct debug_search search = {.sysroot = sysroot, .id = file->id};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module = dwfl_report_elf(session, "", symbols->file, -1, 0, true);
    if (module && dwfl_report_end(session, NULL, NULL) == 0) {
        void **context;
        dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
        *context = &search;
        for (int i = 1, count = dwfl_module_getsymtab(module); i < count; i++)
            add_module_symbol(symbols, module, i);
    }
    dwfl_end(session);
}

/* Stripping leaves the unwinder's table of where functions start, which is enough to tell them apart. */
static void add_stripped_functions(struct symbols *symbols, Elf *elf, const GElf_Phdr *table, const char *file_name)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)table->p_offset, table->p_filesz, ELF_T_BYTE);
    if (!data || data->d_size < 12 || memcmp(data->d_buf, usual_encodings, 4) != 0)
        return;
    const uint8_t *bytes = data->d_buf;
    ARRAY_OF(uint64_t) starts = {0};
    for (size_t at = 12; at + 8 <= data->d_size; at += 8) {
        uint64_t start = table->p_vaddr + (int32_t)load_le32(bytes + at);
        if (!symbols_at_address(symbols, start))
            *ARRAY_PUSH(starts) = start;
    }
    for (size_t i = 0; i < starts.count; i++) {
        char name[NAME_MAX + 32];
        snprintf(name, sizeof name, "[%s+0x%" PRIx64 "]", file_name, starts.items[i]);
        symbols_add(symbols, name, starts.items[i], UINT64_MAX, RANK_MADE_UP);
    }
    free(starts.items);
}

static struct symbols *read_symbols(const struct elf_file *file, const char *found, const char *path,
                                    const char *sysroot)
{
    struct symbols *symbols = must_calloc(1, sizeof *symbols);
    symbols->file = must_strdup(found);
    add_named_functions(symbols, file, sysroot);
    symbols_sort(symbols);
    symbols_add_plt_stubs(symbols, file->elf);
    symbols_sort(symbols);
    GElf_Phdr part;
    for (int i = 0; gelf_getphdr(file->elf, i, &part); i++) {
        if (part.p_type == PT_LOAD)
            *ARRAY_PUSH(symbols->segments) = (struct segment){part.p_offset, part.p_vaddr, part.p_filesz};
        if (part.p_type == PT_GNU_EH_FRAME) {
            add_stripped_functions(symbols, file->elf, &part, basename(path));
            symbols_sort(symbols);
        }
    }
    return symbols;
}

enum { MOST_PLACES = 6 };

static size_t list_places(char places[MOST_PLACES][PATH_MAX], const char *path, const char *id, const char *sysroot)
{
    size_t count = 0;
    snprintf(places[count++], PATH_MAX, "%s%s%s", sysroot, *sysroot && *path != '/' ? "/" : "", path);
    if (*sysroot)
        snprintf(places[count++], PATH_MAX, "%s/%s", sysroot, basename(path));
    if (!id)
        return count;
    /* A build ID makes any place safe. */
    const char *home = getenv("HOME"), *kind = strcmp(path, "[vdso]") == 0 ? "vdso" : "elf";
    if (*sysroot) {
        snprintf(places[count++], PATH_MAX, "%s/.build-id/%.2s/%s/%s", sysroot, id, id + 2, kind);
        snprintf(places[count++], PATH_MAX, "%s", path);
    }
    if (home)
        snprintf(places[count++], PATH_MAX, "%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2, kind);
    return count;
}

struct symbols *symbols_open(const char *path, const struct build_id *id, const char *sysroot, struct error *err)
{
    char places[MOST_PLACES][PATH_MAX], wanted[BUILD_ID_TEXT_BYTES], other[BUILD_ID_TEXT_BYTES];
    bool has_id = id && id->length, saw_other_build = false;
    sysroot = sysroot ? sysroot : "";
    build_id_text(id, wanted);
    error_set(err, "%s (build ID %s) is missing; --sysroot names a folder with the traced host's files", path, wanted);
    for (size_t i = 0, count = list_places(places, path, has_id ? wanted : NULL, sysroot); i < count; i++) {
        struct elf_file file;
        if (!elf_file_open(&file, places[i]))
            continue;
        bool matches = !has_id || build_ids_match(id, &file.id);
        struct symbols *symbols = matches ? read_symbols(&file, places[i], path, sysroot) : NULL;
        elf_file_close(&file);
        if (symbols)
            return symbols;
        if (!saw_other_build)
            error_set(err,
                      "%s was traced with build ID %s, but %s has build ID %s; --sysroot names a folder with "
                      "the traced host's files",
                      path, wanted, places[i], build_id_text(&file.id, other));
        saw_other_build = true;
    }
    return NULL;
}

struct symbols *symbols_open_as(const char *file, const char *path, const struct build_id *id)
{
    struct elf_file opened;
    if (!elf_file_open(&opened, file))
        return NULL;
    struct symbols *symbols = build_ids_match(id, &opened.id) ? read_symbols(&opened, file, path, "") : NULL;
    elf_file_close(&opened);
    return symbols;
}
