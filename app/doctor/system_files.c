#include "app/doctor/system_files.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static __attribute__((format(printf, 2, 0))) struct system_text join(const char *root, const char *format,
                                                                     va_list arguments)
{
    struct system_text path;
    int length = snprintf(path.text, sizeof path.text, "%.2048s", root);
    vsnprintf(path.text + length, sizeof path.text - length, format, arguments);
    return path;
}

#define PATH_FROM_ARGUMENTS()                                      \
    ({                                                             \
        va_list arguments;                                         \
        va_start(arguments, format);                               \
        struct system_text joined = join(root, format, arguments); \
        va_end(arguments);                                         \
        joined;                                                    \
    })

static struct system_text first_line(struct system_text path)
{
    struct system_text line = {""};
    FILE *file = fopen(path.text, "re");
    if (!file)
        return line;
    if (!fgets(line.text, sizeof line.text, file))
        line.text[0] = '\0';
    fclose(file);
    line.text[strcspn(line.text, "\n")] = '\0';
    return line;
}

struct system_text system_path(const char *root, const char *format, ...)
{
    return PATH_FROM_ARGUMENTS();
}

struct system_text system_line(const char *root, const char *format, ...)
{
    return first_line(PATH_FROM_ARGUMENTS());
}

struct system_text system_link(const char *root, const char *format, ...)
{
    struct system_text path = PATH_FROM_ARGUMENTS(), target = {""}, name = {""};
    if (readlink(path.text, target.text, sizeof target.text - 1) > 0)
        snprintf(name.text, sizeof name.text, "%s", basename(target.text));
    return name;
}

int64_t system_number(const char *root, const char *format, ...)
{
    struct system_text line = first_line(PATH_FROM_ARGUMENTS());
    return isdigit((unsigned char)line.text[0]) ? strtoll(line.text, NULL, 0) : -1;
}

cpu_set_t system_cores(const char *root, const char *format, ...)
{
    struct system_text line = first_line(PATH_FROM_ARGUMENTS());
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (char *next = line.text; isdigit((unsigned char)*next); next += *next == ',') {
        long first = strtol(next, &next, 10), last = *next == '-' ? strtol(next + 1, &next, 10) : first;
        for (long core = first; core <= last && core < CPU_SETSIZE; core++)
            CPU_SET(core, &cores);
    }
    return cores;
}

bool system_cpu_has_flag(const char *root, const char *flag)
{
    FILE *file = fopen(system_path(root, "/proc/cpuinfo").text, "re");
    if (!file)
        return false;
    char *line = NULL, *rest;
    bool is_listed = false, found = false;
    for (size_t room = 0; !is_listed && getline(&line, &room, file) > 0;)
        is_listed = strncmp(line, "flags", strlen("flags")) == 0;
    for (char *word = is_listed ? strtok_r(line, " \n", &rest) : NULL; word; word = strtok_r(NULL, " \n", &rest))
        found |= strcmp(word, flag) == 0;
    free(line);
    fclose(file);
    return found;
}
