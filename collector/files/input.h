/* A window that moves over the bytes of one file, which are read and perhaps decompressed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct unpacker;

struct input {
    const uint8_t *next, *end; /* the window; its reader advances `next` */
    uint8_t *memory;
    size_t capacity;
    struct unpacker *unpacker;
    int descriptor;
    bool can_reopen;
    uint64_t file_bytes; /* 0 for a pipe */
};

/* The path `-` is standard input. Errors do not name the file. */
int input_open(struct input *input, const char *path, struct error *err);
void input_close(struct input *input);
/*
 * Moves the window on until it holds `bytes`, which ends the life of all before `next`. Returns 1 if it does, 0 if the
 * file ends first, or -1.
 */
int input_need(struct input *input, size_t bytes, struct error *err);
/* How far into the file, as stored, the reading has come. */
uint64_t input_position(const struct input *input);

static inline size_t input_available(const struct input *input)
{
    return input->end - input->next;
}
