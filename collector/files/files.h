/* Capture files as one source: pcap and pcapng, plain, gzip or zstd, told apart by content and merged by time. */
#pragma once

#include "collector/source.h"

/* Chooses among each file's packets, as they are given out. Files are numbered in the order of their paths. */
struct file_sieve {
    /* From files_open: the time of the file's first packet, or TIME_NONE. */
    void (*begin)(struct file_sieve *sieve, size_t file, int64_t first_ns);
    /* Moves the packets that are wanted to the front, and returns how many. */
    size_t (*sift)(struct file_sieve *sieve, size_t file, struct packet *packets, size_t count);
    bool is_done; /* set once no further packet of any file is wanted */
};

struct file_options {
    const int64_t *bias_ns;   /* NULL, or one for each path: added to its times for merging only */
    bool progress;            /* draws a bar during long work, if standard error is a terminal */
    bool quiet;               /* no warning for a file that is cut short or damaged */
    struct file_sieve *sieve; /* may be NULL */
};

/*
 * The path `-` is standard input. `options` may be NULL. Fails if any file cannot be read or is no capture; one that
 * is cut short or damaged later on gives its packets up to there, and a warning. The order in which files are named
 * makes no difference, and only those whose times overlap are open at once.
 */
struct source *files_open(const char *const *paths, size_t count, const struct file_options *options,
                          struct error *err);
