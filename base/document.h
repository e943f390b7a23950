/* A YAML file as a tree whose nodes know their file and line. All scalars stay text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum node_kind { NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
    enum node_kind kind;
    const char *file;
    int line;
    char *key;  /* in a map: this value's key. In a list: the list's */
    char *text; /* NODE_TEXT */
    struct node *items;
    size_t count;
};

/* Settings borrow their strings from the tree, so it must outlive them. */
struct node *document_load(const char *path, struct error *err);
/* `name` stands for the file in errors. */
struct node *document_parse(const char *name, const char *text, size_t length, struct error *err);
void document_free(struct node *root);

/* The value under `key`, or NULL. */
const struct node *node_get(const struct node *map, const char *key);
/* For values that may be one item or a list of them. NULL has none. */
size_t node_item_count(const struct node *node);
const struct node *node_item(const struct node *node, size_t index);
/* The same for nodes that say the same, whatever their place and the order of their keys. Takes NULL. */
uint64_t node_fingerprint(const struct node *node);
/* Sets "FILE:LINE: KEY: message" and returns -1. */
int node_error(const struct node *node, struct error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* A file name from the document, taken as relative to the document's own folder. The caller frees it. */
char *node_file_path(const struct node *node);
