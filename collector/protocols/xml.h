/* An XML file as a tree whose elements know their line. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/error.h"

struct xml_element {
    const char *file;
    int line;
    char *tag;         /* without its namespace prefix */
    char **attributes; /* name, value and so on, then NULL */
    struct buffer text;
    struct xml_element *parent, *first_child, *last_child, *next;
};

/* The tree borrows `path`. */
struct xml_element *xml_load(const char *path, struct error *err);
void xml_free(struct xml_element *root);

bool xml_is(const struct xml_element *element, const char *tag);
const char *xml_attribute(const struct xml_element *element, const char *name, const char *otherwise);
/* Without the white space around it. */
const char *xml_text(const struct xml_element *element);
/* The child with that `name` attribute, or NULL. */
const struct xml_element *xml_child_named(const struct xml_element *element, const char *name);
/* Sets "FILE:LINE: message" and returns -1. */
int xml_error(const struct xml_element *element, struct error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
