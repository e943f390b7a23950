/* One line on standard error, from any thread. Control characters are escaped, so wire text may be passed. */
#pragma once

void log_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_warning(const char *format, ...) __attribute__((format(printf, 1, 2)));
