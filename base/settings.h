/* Strict reading of a YAML map into a struct, from a table that declares each key once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/document.h"

enum { NAME_BYTES = 64 }; /* with the terminator */

enum setting_type {
    SETTING_TEXT,     /* const char *, not empty */
    SETTING_NAME,     /* const char *: letters, digits, `_`, `.` and `-` */
    SETTING_BOOLEAN,  /* bool */
    SETTING_INTEGER,  /* int64_t */
    SETTING_DURATION, /* int64_t, ns */
    SETTING_SIZE,     /* int64_t, bytes */
    SETTING_CHOICE,   /* int or an enum: the index in `choices`, in any letter case */
    SETTING_TEXTS,    /* const struct node *: one text or a list of them; see node_item */
    SETTING_LIST,     /* const struct node * */
    SETTING_MAP,      /* const struct node * */
};

struct setting {
    const char *key; /* NULL ends the table */
    enum setting_type type;
    size_t offset;
    bool required;
    int64_t min, max;           /* a number's range or a list's length; unchecked when both are 0 */
    const char *const *choices; /* ends with NULL */
};

/* Fields whose key is absent keep the value that they had. A NULL map has no keys. */
int settings_read(const struct node *map, const struct setting *table, void *out, struct error *err);
/* Refuses a list of maps in which two have the same `name`. */
int settings_check_unique_names(const struct node *list, struct error *err);
/* The position, in a list of maps, of the one that `reference` names; or -1, listing the names there are. */
int settings_find_named(const struct node *list, const struct node *reference, struct error *err);
/* What SETTING_NAME takes. */
bool settings_is_name(const char *text);
