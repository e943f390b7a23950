#include "tap/forwarder/report.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

int report(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    fprintf(stderr, "hoptapd: %s\n", line);
    return -1;
}
