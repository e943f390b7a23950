/* Reads the kernel's small files in /sys and /proc, below `root`, which is empty for this machine's own. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* Returned by value. Empty if there is no such file. */
struct system_text {
    char text[4096];
};

#define SYSTEM_PATH_FORMAT __attribute__((format(printf, 2, 3)))

struct system_text system_path(const char *root, const char *format, ...) SYSTEM_PATH_FORMAT;
/* A file's first line. */
struct system_text system_line(const char *root, const char *format, ...) SYSTEM_PATH_FORMAT;
/* The last part of a link's target. */
struct system_text system_link(const char *root, const char *format, ...) SYSTEM_PATH_FORMAT;
/* Decimal or 0x hexadecimal; -1 if there is none. */
int64_t system_number(const char *root, const char *format, ...) SYSTEM_PATH_FORMAT;
/* A list such as `0-3,8`. */
cpu_set_t system_cores(const char *root, const char *format, ...) SYSTEM_PATH_FORMAT;
bool system_cpu_has_flag(const char *root, const char *flag);
