#include "collector/traces/function_names.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/text.h"

enum { MAX_NAME_BYTES = 4096, FIRST_SLOTS = 256 };

struct function_names {
    pthread_mutex_t lock;
    ARRAY_OF(char *) names;
    uint32_t *slots; /* a number plus one */
    size_t slot_count;
    struct buffer printable;
};

static uint32_t *find_slot(const struct function_names *names, const char *name)
{
    for (size_t at = XXH3_64bits(name, strlen(name));; at++) {
        uint32_t *slot = &names->slots[at & (names->slot_count - 1)];
        if (!*slot || strcmp(names->names.items[*slot - 1], name) == 0)
            return slot;
    }
}

static void resize(struct function_names *names, size_t slot_count)
{
    free(names->slots);
    names->slots = must_calloc(slot_count, sizeof *names->slots);
    names->slot_count = slot_count;
    for (uint32_t i = 0; i < names->names.count; i++)
        *find_slot(names, names->names.items[i]) = i + 1;
}

struct function_names *function_names_create(void)
{
    static const char unknown[] = "[unknown]";
    struct function_names *names = must_calloc(1, sizeof *names);
    pthread_mutex_init(&names->lock, NULL);
    resize(names, FIRST_SLOTS);
    function_names_add(names, unknown, strlen(unknown));
    return names;
}

void function_names_free(struct function_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < names->names.count; i++)
        free(names->names.items[i]);
    free(names->names.items);
    free(names->slots);
    buffer_free(&names->printable);
    pthread_mutex_destroy(&names->lock);
    free(names);
}

uint32_t function_names_add(struct function_names *names, const char *name, size_t length)
{
    pthread_mutex_lock(&names->lock);
    if (2 * names->names.count >= names->slot_count)
        resize(names, 2 * names->slot_count);
    names->printable.length = 0;
    text_append_printable(&names->printable, name, length < MAX_NAME_BYTES ? length : MAX_NAME_BYTES);
    const char *text = buffer_text(&names->printable);
    uint32_t *slot = find_slot(names, text);
    if (!*slot && names->names.count < MAX_FUNCTIONS) {
        *ARRAY_PUSH(names->names) = must_strdup(text);
        *slot = (uint32_t)names->names.count;
    }
    uint32_t function = *slot ? *slot - 1 : NO_FUNCTION;
    pthread_mutex_unlock(&names->lock);
    return function;
}

const char *function_names_get(struct function_names *names, uint32_t function)
{
    pthread_mutex_lock(&names->lock);
    const char *name = names->names.items[function < names->names.count ? function : NO_FUNCTION];
    pthread_mutex_unlock(&names->lock);
    return name;
}

uint32_t function_names_count(struct function_names *names)
{
    pthread_mutex_lock(&names->lock);
    uint32_t count = (uint32_t)names->names.count;
    pthread_mutex_unlock(&names->lock);
    return count;
}
