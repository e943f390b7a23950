#include "tap/forwarder/report.h"

#include <stdarg.h>
#include <stdio.h>

int report(const char *format, ...)
{
    char line[1024], safe[4 * sizeof line], *out = safe;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    /* Names come from other programs. Beyond ASCII, some characters control a terminal or reorder the line. */
    for (const unsigned char *at = (const unsigned char *)line; *at; at++)
        out += sprintf(out, *at >= ' ' && *at <= '~' ? "%c" : "\\x%02x", *at);
    fprintf(stderr, "hoptapd: %.*s\n", (int)(out - safe), safe);
    return -1;
}
