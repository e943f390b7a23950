/* Failures: a function returns -1 (or NULL) and leaves one line, fit for the user, in a `struct error`. */
#pragma once

struct error {
    char text[768];
};

/* Both return -1, so that a caller can write `return error_set(...)`. `%m` gives errno's text. */
int error_set(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Puts "context: " before the existing text. */
int error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
