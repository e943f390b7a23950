/* Numbers for the names of functions. A function is known by its name alone, so that two builds can be compared. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { NO_FUNCTION = 0, MAX_FUNCTIONS = 1 << 22 }; /* the first is named "[unknown]", as are all past the last */

struct function_names;

struct function_names *function_names_create(void);
void function_names_free(struct function_names *names);
/* From any thread. It takes a lock, so remember the answer. `name` is as it should be shown: demangled. */
uint32_t function_names_add(struct function_names *names, const char *name, size_t length);
/* Printable UTF-8, valid until function_names_free. */
const char *function_names_get(struct function_names *names, uint32_t function);
/* Numbers are below this. */
uint32_t function_names_count(struct function_names *names);
