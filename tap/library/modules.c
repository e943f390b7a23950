#include "tap/library/modules.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tap/library/identity.h"
#include "tap/library/writer.h"

/* A declaration has to leave room in a datagram, so a longer path loses its start. */
enum { MAX_MODULES = 512, MAX_PATH_BYTES = 400, MAX_BUILD_ID_BYTES = 32 };

/* Threads that race add a module each. One is complete once its size is set. */
static struct module modules[MAX_MODULES];
static uint32_t module_count;

const struct module *hoptap_find_module_(uint64_t address)
{
    uint32_t count = __atomic_load_n(&module_count, __ATOMIC_RELAXED);
    for (const struct module *module = modules; module < modules + count && module < modules + MAX_MODULES; module++) {
        uint64_t size = __atomic_load_n(&module->size, __ATOMIC_ACQUIRE);
        if (size && address - module->start < size)
            return module;
    }
    return NULL;
}

static uint32_t declare_module(const struct dl_phdr_info *file, const ElfW(Phdr) * code)
{
    const uint8_t *build_id = NULL;
    size_t id_length = 0;
    for (size_t i = 0; i < file->dlpi_phnum && !build_id; i++) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        build_id = hoptap_find_build_id_((const char *)(file->dlpi_addr + file->dlpi_phdr[i].p_vaddr),
                                         &file->dlpi_phdr[i], &id_length);
    id_length = id_length <= MAX_BUILD_ID_BYTES ? id_length : 0;

    char resolved[PATH_MAX];
    const char *path = realpath(*file->dlpi_name ? file->dlpi_name : "/proc/self/exe", resolved);
    path = path ? path : file->dlpi_name;
    path += strlen(path) > MAX_PATH_BYTES ? strlen(path) - MAX_PATH_BYTES : 0;

    const uint64_t place[] = {htole64(file->dlpi_addr + code->p_vaddr), htole64(code->p_memsz),
                              htole64(code->p_offset)};
    const uint16_t path_length = htole16(strlen(path));
    uint32_t number;
    uint8_t *at = hoptap_add_entry_(sizeof place + 1 + 2 * id_length + sizeof path_length + strlen(path), &number);
    if (!at)
        return 0;
    at = mempcpy(at, place, sizeof place);
    *at++ = 2 * id_length;
    for (size_t i = 0; build_id && i < id_length; i++) {
        *at++ = "0123456789abcdef"[build_id[i] >> 4];
        *at++ = "0123456789abcdef"[build_id[i] & 15];
    }
    memcpy(mempcpy(at, &path_length, sizeof path_length), path, le16toh(path_length));
    return number;
}

static int add_if_it_holds(struct dl_phdr_info *file, size_t size __attribute__((unused)), void *address)
{
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        uint64_t start = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || *(uint64_t *)address - start >= segment->p_memsz)
            continue;
        uint32_t index = __atomic_fetch_add(&module_count, 1, __ATOMIC_RELAXED);
        if (index < MAX_MODULES) {
            modules[index].start = start;
            modules[index].number = declare_module(file, segment);
            __atomic_store_n(&modules[index].size, segment->p_memsz, __ATOMIC_RELEASE);
        }
        return 1;
    }
    return 0;
}

const struct module *hoptap_add_module_(uint64_t address)
{
    if (__atomic_load_n(&module_count, __ATOMIC_RELAXED) < MAX_MODULES)
        dl_iterate_phdr(add_if_it_holds, &address);
    return hoptap_find_module_(address);
}
