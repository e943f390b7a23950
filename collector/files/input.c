#include "collector/files/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "collector/files/unpacker.h"

/* It stays in the second-level cache. That makes reading faster than mapping, whose pages come from memory. */
enum { BUFFER_BYTES = 128 << 10 };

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
    input->unpacker = unpacker_open(input->descriptor, err);
    if (!input->unpacker) {
        input_close(input);
        return -1;
    }
    input->capacity = BUFFER_BYTES;
    input->memory = must_realloc(NULL, input->capacity, 1);
    input->next = input->end = input->memory;
    return 0;
}

void input_close(struct input *input)
{
    if (input->unpacker)
        unpacker_free(input->unpacker);
    free(input->memory);
    if (input->descriptor >= 0)
        close(input->descriptor);
    *input = (struct input){.descriptor = -1};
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
    return input_available(input) >= bytes ? 1 : refill_buffer(input, bytes, err);
}

uint64_t input_position(const struct input *input)
{
    return unpacker_position(input->unpacker);
}
