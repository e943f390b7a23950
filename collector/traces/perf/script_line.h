/* One line of what `perf script` prints for a branch trace. Its fields are chosen by the user, so most are optional. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum line_kind { LINE_UNKNOWN, LINE_COMMENT, LINE_BRANCH, LINE_BRANCH_WITHOUT_FLAGS, LINE_OVERFLOW, LINE_ERROR };
enum branch_kind { BRANCH_NONE, BRANCH_JUMP, BRANCH_CALL, BRANCH_RETURN, BRANCH_INTERRUPT };

struct branch_end {
    uint64_t address;
    const char *name;         /* NULL if perf knew none. Without `.cold` */
    bool is_entry, is_inside; /* neither, if the text has no offsets */
};

struct script_line {
    enum line_kind kind;
    uint32_t pid, tid; /* UINT32_MAX in an error that names no thread */
    const char *thread_name;
    int64_t time_ns;
    int time_decimals;
    enum branch_kind branch;
    bool starts_trace, ends_trace;
    struct branch_end from, to;
};

/* Cuts `text` up, and points into it. */
struct script_line script_line_parse(char *text);
