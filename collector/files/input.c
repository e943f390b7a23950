#include "collector/files/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "collector/files/unpacker.h"

enum { MAP_STEP_BYTES = 2 << 20, BUFFER_BYTES = 256 << 10 };

static bool try_mapping(struct input *input)
{
    uint8_t magic[UNPACKER_MAGIC_BYTES];
    if (lseek(input->descriptor, 0, SEEK_CUR) != 0 ||
        pread(input->descriptor, magic, sizeof magic, 0) != sizeof magic || unpacker_is_needed(magic))
        return false;
    void *mapping = mmap(NULL, input->file_bytes, PROT_READ, MAP_PRIVATE, input->descriptor, 0);
    if (mapping == MAP_FAILED)
        return false;
    input->memory = mapping;
    input->capacity = input->file_bytes;
    close(input->descriptor);
    input->descriptor = -1;
    return true;
}

int input_open(struct input *input, const char *path, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input){.descriptor = -1};
    if (is_stdin && isatty(STDIN_FILENO))
        return error_set(err, "is a terminal; pipe a capture into it");
    input->descriptor = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (input->descriptor < 0)
        return error_set(err, "%m");

    struct stat status;
    if (fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        input->file_bytes = status.st_size;
        input->can_reopen = !is_stdin;
    }
    if (!input->file_bytes || !try_mapping(input)) {
        input->unpacker = unpacker_open(input->descriptor, err);
        if (!input->unpacker) {
            input_close(input);
            return -1;
        }
        input->capacity = BUFFER_BYTES;
        input->memory = must_realloc(NULL, input->capacity, 1);
    }
    input->next = input->end = input->memory;
    return 0;
}

void input_close(struct input *input)
{
    if (input->unpacker) {
        unpacker_free(input->unpacker);
        free(input->memory);
    } else if (input->memory) {
        munmap(input->memory, input->capacity);
    }
    if (input->descriptor >= 0)
        close(input->descriptor);
    *input = (struct input){.descriptor = -1};
}

/* Mapping a step's pages in one call is cheaper than faulting them, and turns a read error into errno, not SIGBUS. */
static int advance_mapping(struct input *input, size_t bytes, struct error *err)
{
    size_t passed = (size_t)(input->next - input->memory) / MAP_STEP_BYTES * MAP_STEP_BYTES;
    if (passed > input->released) {
        madvise(input->memory + input->released, passed - input->released, MADV_DONTNEED);
        input->released = passed;
    }
    while (input_available(input) < bytes) {
        size_t mapped = input->end - input->memory;
        size_t step = input->capacity - mapped < MAP_STEP_BYTES ? input->capacity - mapped : MAP_STEP_BYTES;
        if (!step)
            return 0;
        if (madvise(input->memory + mapped, step, MADV_POPULATE_READ) < 0 && errno == EFAULT)
            return error_set(err, "it shrank or became unreadable");
        input->end += step;
    }
    return 1;
}

static int refill_buffer(struct input *input, size_t bytes, struct error *err)
{
    size_t held = input_available(input);
    memmove(input->memory, input->next, held);
    if (bytes > input->capacity) {
        input->capacity = bytes;
        input->memory = must_realloc(input->memory, input->capacity, 1);
    }
    input->next = input->memory;
    input->end = input->memory + held;
    while (held < bytes) {
        ssize_t got = unpacker_read(input->unpacker, input->memory + held, input->capacity - held, err);
        if (got <= 0)
            return (int)got;
        held += got;
        input->end += got;
    }
    return 1;
}

int input_need(struct input *input, size_t bytes, struct error *err)
{
    if (input_available(input) >= bytes)
        return 1;
    return input->unpacker ? refill_buffer(input, bytes, err) : advance_mapping(input, bytes, err);
}

uint64_t input_position(const struct input *input)
{
    return input->unpacker ? unpacker_position(input->unpacker) : (uint64_t)(input->next - input->memory);
}
