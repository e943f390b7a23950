/* The config's `lookups`, with their files read. */
#pragma once

#include "base/document.h"
#include "collector/decode/stream_set.h"
#include "collector/lookups/fixed_table.h"

enum { MAX_LOOKUPS = 1024, MAX_LOOKUP_RULES = 16, DEFAULT_LEARNT_ENTRIES = 1 << 25 };

/* One entry of `learn` or `forget`. Any of these may be NULL. */
struct lookup_rule_settings {
    const struct node *type, *where, *key;
    const struct node *value; /* NULL if it forgets */
};

enum lookup_scope { SCOPE_SESSION, SCOPE_STREAM };

struct lookup_settings {
    const struct node *node;
    const char *name;
    struct stream_set streams;
    const struct node *type, *where; /* of the messages that ask; may be NULL */
    const struct node *key;          /* or its `from` */
    bool copies_key;                 /* it has `from` */
    const char *fallback;            /* its `default`, or NULL */
    struct fixed_table table;

    /* If it learns. Those that forget come first. */
    ARRAY_OF(struct lookup_rule_settings) rules;
    enum lookup_scope scope;
    int64_t keep_ns, limit;
    uint64_t fingerprint; /* of what its entries mean */
};

struct lookup_list {
    size_t count;
    struct lookup_settings items[];
};

/* `root` is the whole config. NULL on failure. */
struct lookup_list *lookup_list_read(const struct node *root, struct error *err);
/* Takes NULL. */
void lookup_list_free(struct lookup_list *list);
