/* The commands, and the command-line reading that they share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum { EXIT_FINE = 0, EXIT_GATE_FAILED = 1, EXIT_ERROR = 2 };

struct command_option {
    const char *name;       /* without dashes; NULL ends the table */
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag */
    const char *help;
    const char **value; /* where an option's value goes */
    bool *flag;
};

struct command_line {
    const char *usage;       /* what follows "hopstitch " */
    const char *description; /* for --help */
    const struct command_option *options;
    /* Set by command_line_read: the words that are not options, then NULL. */
    char **operands;
    size_t operand_count;
};

/* `argv[0]` is the command's name. Exits after answering --help, and with status 2 after a mistake. */
void command_line_read(struct command_line *line, int argc, char **argv);
/* Both print one line and return EXIT_ERROR. */
int command_misused(const struct command_line *line, const char *format, ...) __attribute__((format(printf, 2, 3)));
int command_failed(const struct error *err);

/* Whether the two name one regular file. Either may be NULL. */
bool command_would_overwrite(const char *output, const char *input);

#define COMMAND(name) int command_##name(int argc, char **argv)
COMMAND(analyze);
COMMAND(check);
COMMAND(decode);
COMMAND(demo);
COMMAND(diff);
COMMAND(discover);
COMMAND(doctor);
COMMAND(export);
COMMAND(find);
COMMAND(hub);
COMMAND(import);
COMMAND(profile);
COMMAND(record);
COMMAND(reload);
COMMAND(report);
COMMAND(run);
COMMAND(shard);
COMMAND(sql);
COMMAND(state);
COMMAND(user);
