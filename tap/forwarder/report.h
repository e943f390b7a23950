/* One line on standard error. `%m` gives errno's text. */
#pragma once

/* Returns -1, so that a caller can write `return report(...)`. */
int report(const char *format, ...) __attribute__((format(printf, 1, 2)));
