#include "app/commands/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"

enum { MAX_OPTIONS = 32, FIRST_LONG_OPTION = 256 };

static void print_help(const struct command_line *line)
{
    printf("Usage: hopstitch %s\n\n%s\n\nOptions:\n", line->usage, line->description);
    for (const struct command_option *option = line->options; option->name; option++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        char spelling[64];
        snprintf(spelling, sizeof spelling, "--%s %s", option->name, option->value_name ? option->value_name : "");
        printf("  %3s %-22s %s\n", option->letter ? letter : "", spelling, option->help);
    }
    printf("  -h, %-22s %s\n", "--help", "show this text");
}

static const struct command_option *find_option(const struct command_option *options, int code)
{
    if (code >= FIRST_LONG_OPTION)
        return &options[code - FIRST_LONG_OPTION];
    while (options->letter != code)
        options++;
    return options;
}

void command_line_read(struct command_line *line, int argc, char **argv)
{
    struct option long_options[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_OPTIONS + 3] = ":h";
    char *next_letter = letters + 2;
    for (int i = 0; i < MAX_OPTIONS && line->options[i].name; i++) {
        const struct command_option *option = &line->options[i];
        long_options[i + 1] = (struct option){option->name, option->value_name != NULL, NULL, FIRST_LONG_OPTION + i};
        if (option->letter)
            *next_letter++ = option->letter;
        if (option->letter && option->value_name)
            *next_letter++ = ':';
    }
    for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
        if (code == 'h') {
            print_help(line);
            exit(EXIT_FINE);
        }
        if (code == ':')
            exit(command_misused(line, "%s needs a value", argv[optind - 1]));
        if (code == '?' && optopt > 0 && optopt < FIRST_LONG_OPTION)
            exit(command_misused(line, "unknown option -%c", optopt));
        if (code == '?')
            exit(command_misused(line, "unknown option %s", argv[optind - 1]));
        const struct command_option *option = find_option(line->options, code);
        if (option->value_name)
            *option->value = optarg;
        else
            *option->flag = true;
    }
    line->operands = argv + optind;
    line->operand_count = argc - optind;
}

int command_misused(const struct command_line *line, const char *format, ...)
{
    struct error mistake;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(mistake.text, sizeof mistake.text, format, arguments);
    va_end(arguments);
    log_note("%s; see 'hopstitch %.*s --help'", mistake.text, (int)strcspn(line->usage, " "), line->usage);
    return EXIT_ERROR;
}

int command_failed(const struct error *err)
{
    log_note("%s", err->text);
    return EXIT_ERROR;
}

bool command_would_overwrite(const char *output, const char *input)
{
    struct stat written, read;
    return output && input && !stat(output, &written) && !stat(input, &read) && S_ISREG(written.st_mode) &&
           written.st_dev == read.st_dev && written.st_ino == read.st_ino;
}
