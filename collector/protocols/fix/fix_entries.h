/* The wanted fields of one FIX message, by the entry that they are in. */
#pragma once

#include "collector/protocols/codec.h"
#include "collector/protocols/fix/fix_index.h"

struct fix_entries;

/* Released with free(). The same message and index always number the entries alike. */
struct fix_entries *fix_entries_create(const struct fix_index *index, const struct message *message);
/* A codec's `entries`. */
size_t fix_entries_list(const struct fix_entries *entries, const struct message *message, size_t slot,
                        struct message *copies);
/* The entry's own value; or else that of a group within it that has one entry; or else the nearest around it. */
struct fix_span fix_entries_get(const struct fix_entries *entries, size_t entry, size_t slot);
