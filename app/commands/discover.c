/* hopstitch discover: prints a config for a capture. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/discover/discover.h"
#include "app/commands/command.h"
#include "base/memory.h"

/* A pipe, copied to a nameless temporary file so that it can be read more than once. */
struct pipe_copy {
    FILE *file;
    char path[32];
};

static bool is_pipe(const char *path)
{
    struct stat status;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

static int copy_pipe(const char *path, struct pipe_copy *copy, struct error *err)
{
    FILE *input = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!input)
        return error_set(err, "cannot open %s: %m", path);
    FILE *file = copy->file = tmpfile();
    char bytes[65536];
    size_t length;
    while (file && (length = fread(bytes, 1, sizeof bytes, input)) && fwrite(bytes, 1, length, file) == length)
        continue;
    bool failed = !file || ferror(input) || fflush(file) || ferror(file);
    if (failed)
        error_set(err, "cannot copy %s to a temporary file: %m", input == stdin ? "standard input" : path);
    else
        snprintf(copy->path, sizeof copy->path, "/proc/self/fd/%d", fileno(file));
    if (input != stdin)
        fclose(input);
    return failed ? -1 : 0;
}

int command_discover(int argc, char **argv)
{
    struct command_line line = {
        .usage = "discover CAPTURE...",
        .description = "Prints a commented config for the capture: its protocols, A and B lines, switch timestamps,\n"
                       "clock offsets, order round trips, and paths through tap points.",
        .options = (const struct command_option[]){{0}},
    };
    command_line_read(&line, argc, argv);
    if (!line.operand_count)
        return command_misused(&line, "name a capture file, or - for standard input");

    struct error err;
    struct pipe_copy *copies = must_calloc(line.operand_count, sizeof *copies);
    int result = 0;
    for (size_t i = 0; !result && i < line.operand_count; i++) {
        if (is_pipe(line.operands[i])) {
            result = copy_pipe(line.operands[i], &copies[i], &err);
            line.operands[i] = copies[i].path;
        }
    }
    struct buffer config = {0};
    if (!result)
        result = discover_config((const char *const *)line.operands, line.operand_count, &config, &err);
    if (!result && (fputs(buffer_text(&config), stdout) < 0 || fflush(stdout)))
        result = error_set(&err, "cannot write the config: %m");
    for (size_t i = 0; i < line.operand_count; i++)
        if (copies[i].file)
            fclose(copies[i].file);
    free(copies);
    buffer_free(&config);
    return result ? command_failed(&err) : EXIT_FINE;
}
