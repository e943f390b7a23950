#include "collector/protocols/layout.h"

#include <strings.h>

#include "base/memory.h"

const struct shipped_layout *shipped_layout_find(const char *name)
{
    for (const struct shipped_layout *shipped = shipped_layouts; shipped->name; shipped++)
        if (strcasecmp(shipped->name, name) == 0)
            return shipped;
    return NULL;
}

const struct binary_field *block_find_field(const struct block *block, const char *name)
{
    for (size_t i = 0; i < block->field_count; i++)
        if (strcmp(block->fields[i].name, name) == 0)
            return &block->fields[i];
    return NULL;
}

void block_add_field(struct block *block, const struct binary_field *field)
{
    const struct binary_field *earlier = block_find_field(block, field->name);
    size_t index = earlier ? (size_t)(earlier - block->fields) : block->field_count++;
    block->fields = must_realloc(block->fields, block->field_count, sizeof *field);
    block->fields[index] = *field;
}

static void block_free(struct block *block)
{
    for (size_t i = 0; i < block->part_count; i++)
        block_free(&block->parts[i].entry);
    free(block->parts);
    free(block->fields);
}

struct message_layout *layout_add_message(struct layout *layout, uint32_t key)
{
    if (key >= layout->key_count) {
        layout->by_key = must_realloc(layout->by_key, key + 1, sizeof(void *));
        while (layout->key_count <= key)
            layout->by_key[layout->key_count++] = NULL;
    }
    struct message_layout *message = layout->by_key[key];
    if (message) {
        block_free(&message->body);
    } else {
        message = layout->by_key[key] = must_calloc(1, sizeof *message);
        layout->messages = must_realloc(layout->messages, layout->message_count + 1, sizeof(void *));
        layout->messages[layout->message_count++] = message;
    }
    *message = (struct message_layout){.key = key};
    return message;
}

void layout_remove_messages(struct layout *layout)
{
    while (layout->message_count) {
        struct message_layout *message = layout->messages[--layout->message_count];
        layout->by_key[message->key] = NULL;
        block_free(&message->body);
        free(message->wanted);
        free(message);
    }
}

void layout_free(struct layout *layout)
{
    layout_remove_messages(layout);
    block_free(&layout->packet);
    block_free(&layout->common);
    free(layout->messages);
    free(layout->by_key);
}
