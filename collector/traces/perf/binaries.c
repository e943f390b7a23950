#include "collector/traces/perf/binaries.h"

#include <elf.h>
#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"

int mapped_binaries_init(struct mapped_binaries *binaries, const struct recording *recording,
                         const struct trace_request *request, struct error *err)
{
    *binaries = (struct mapped_binaries){recording, request, .vdso_copy = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (request->symbols)
        binaries->listing = symbols_open_listing(request->symbols, err);
    return request->symbols && !binaries->listing ? -1 : 0;
}

void mapped_binaries_free(struct mapped_binaries *binaries)
{
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct binary *binary = binaries->all.items[i];
        symbols_free(binary->symbols);
        free(binary->problem);
        free(binary);
    }
    free(binaries->all.items);
    symbols_free(binaries->listing);
    if (binaries->vdso_copy >= 0)
        close(binaries->vdso_copy);
}

static bool is_vdso(const char *path)
{
    return strcmp(path, "[vdso]") == 0;
}

struct binary *mapped_binaries_add(struct mapped_binaries *binaries, const struct mapped_file *file, bool is_program)
{
    if (strcmp(file->path, "//anon") == 0 || (file->path[0] == '[' && !is_vdso(file->path)))
        return NULL;
    for (size_t i = 0; i < binaries->all.count; i++) {
        struct binary *known = binaries->all.items[i];
        if (strcmp(known->path, file->path) == 0 && (!file->id.length || build_ids_match(&known->id, &file->id)))
            return known;
    }
    struct binary *binary = must_calloc(1, sizeof *binary);
    *binary = (struct binary){.path = file->path, .id = file->id, .is_program = is_program};
    for (size_t i = 0; i < binaries->recording->builds.count && !binary->id.length; i++)
        if (strcmp(binaries->recording->builds.items[i].path, file->path) == 0)
            binary->id = binaries->recording->builds.items[i].id;
    *ARRAY_PUSH(binaries->all) = binary;
    return binary;
}

/* The vDSO is in no file, but on the host that recorded, ours is the same. The build ID decides. */
static struct symbols *open_own_vdso(struct mapped_binaries *binaries, const struct build_id *id)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    if (!image || binaries->vdso_copy >= 0)
        return NULL;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    binaries->vdso_copy = memfd_create("vdso", MFD_CLOEXEC);
    if (write(binaries->vdso_copy, image, size) != (ssize_t)size)
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d", binaries->vdso_copy);
    return symbols_open_as(path, "[vdso]", id);
}

static void seek(struct mapped_binaries *binaries, struct binary *binary)
{
    if (binary->was_sought)
        return;
    struct error err;
    binary->was_sought = true;
    binary->symbols = symbols_open(binary->path, &binary->id, binaries->request->sysroot, &err);
    if (!binary->symbols && is_vdso(binary->path) && binary->id.length)
        binary->symbols = open_own_vdso(binaries, &binary->id);
    if (!binary->symbols)
        binary->problem = must_strdup(err.text);
}

const char *mapped_binaries_find_file(struct mapped_binaries *binaries, struct binary *binary)
{
    pthread_mutex_lock(&binaries->lock);
    seek(binaries, binary);
    pthread_mutex_unlock(&binaries->lock);
    return binary->symbols ? symbols_file(binary->symbols) : NULL;
}

/* A listing may have no sizes, so where the binary knows of a function, the two must agree on its start. */
static struct symbol *find_symbol(const struct binary *binary, const struct symbols *listing, uint64_t address)
{
    struct symbol *own = symbols_at_address(binary->symbols, address);
    struct symbol *listed = listing ? symbols_at_address(listing, address) : NULL;
    return listed && (!own || own->start == listed->start) ? listed : own;
}

struct function_extent mapped_binaries_function(struct mapped_binaries *binaries, struct binary *binary,
                                                uint64_t offset)
{
    struct function_extent extent = {.start = offset, .size = 1};
    struct symbol *symbol = NULL;
    uint64_t address;
    char unnamed[NAME_MAX + 3];
    pthread_mutex_lock(&binaries->lock);
    seek(binaries, binary);
    if (binary->symbols && symbols_address_of_offset(binary->symbols, offset, &address)) {
        symbol = find_symbol(binary, binary->is_program ? binaries->listing : NULL, address);
        if (symbol)
            extent = (struct function_extent){offset - (address - symbol->start), symbol->end - symbol->start,
                                              .starts_with_entry = !symbol->is_cold_part};
    }
    if (!symbol)
        snprintf(unnamed, sizeof unnamed, is_vdso(binary->path) ? "%s" : "[%s]", basename(binary->path));
    const char *name = symbol ? symbol_name(symbol) : unnamed;
    extent.is_stub = name_is_of_stub(name);
    extent.function = function_names_add(binaries->request->names, name, strlen(name));
    pthread_mutex_unlock(&binaries->lock);
    return extent;
}

void mapped_binaries_warn(const struct mapped_binaries *binaries, bool missed)
{
    const char *unchecked = NULL;
    size_t others = 0;
    for (size_t i = 0; i < binaries->all.count; i++) {
        const struct binary *binary = binaries->all.items[i];
        if (binary->problem && missed)
            log_warning("%s", binary->problem);
        if (binary->symbols && !binary->id.length) {
            others += unchecked != NULL;
            unchecked = unchecked ? unchecked : binary->path;
        }
    }
    if (unchecked)
        log_warning("the recording has no build ID for %s%s, so the result is right only if nothing was rebuilt since; "
                    "perf record --buildid-mmap adds them",
                    unchecked, others ? " and others" : "");
}
