/* Typed arrays that grow and keep their room, so that a steady load allocates nothing. They start as `{0}`. */
#pragma once

#include "base/memory.h"

#define ARRAY_OF(type)          \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define ITEM_BYTES(array) sizeof(__typeof__((array).items[0]))

/* Makes room for `more` items after the last. */
#define ARRAY_RESERVE(array, more)                                                            \
    do {                                                                                      \
        if (UNLIKELY((array).count + (more) > (array).capacity)) {                            \
            (array).capacity = 2 * ((array).count + (more));                                  \
            (array).items = must_realloc((array).items, (array).capacity, ITEM_BYTES(array)); \
        }                                                                                     \
    } while (0)

/* A pointer to a new last item, unset. */
#define ARRAY_PUSH(array)                \
    ({                                   \
        ARRAY_RESERVE(array, 1);         \
        &(array).items[(array).count++]; \
    })

/* The same, at `index`. */
#define ARRAY_INSERT(array, index)                                                                                    \
    ({                                                                                                                \
        size_t at_ = (index);                                                                                         \
        ARRAY_RESERVE(array, 1);                                                                                      \
        __builtin_memmove((array).items + at_ + 1, (array).items + at_, ((array).count++ - at_) * ITEM_BYTES(array)); \
        &(array).items[at_];                                                                                          \
    })

#define ARRAY_REMOVE(array, index, how_many)                                      \
    do {                                                                          \
        size_t at_ = (index), gone_ = (how_many);                                 \
        if (gone_)                                                                \
            __builtin_memmove((array).items + at_, (array).items + at_ + gone_,   \
                              ((array).count - at_ - gone_) * ITEM_BYTES(array)); \
        (array).count -= gone_;                                                   \
    } while (0)
