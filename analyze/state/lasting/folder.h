/*
 * The files of one rolling history. Generation N grows as `N.open`. Every second or so, `N.end` gets what would
 * complete it: a u64 length to cut it at, and the bytes to append. That makes it `N.history`, at its own end or after a
 * crash.
 */
#pragma once

#include <limits.h>

#include "analyze/state/history.h"

struct generation_path {
    char text[PATH_MAX];
};

struct generation_numbers {
    ARRAY_OF(uint64_t) all;
};

struct generation_path folder_path(const char *folder, uint64_t number, const char *suffix);
/* Makes the folder if need be. Gives the generations that were ever saved, in order. */
int folder_list(const char *folder, struct generation_numbers *numbers, struct error *err);
/* Completes it first, if a crash has left it open. One that is damaged is removed. */
struct history *folder_open(const char *folder, uint64_t number, bool *is_newer, struct error *err);
void folder_remove(const char *folder, uint64_t number);

int folder_save(const char *folder, uint64_t number, const struct blocks *file, const struct history_end *end,
                struct error *err);
/* Both return the complete history. */
struct history *folder_finish(const char *folder, uint64_t number, const struct history_end *end, struct error *err);
struct history *folder_finish_unnamed(const struct blocks *file, const struct history_end *end, struct error *err);
