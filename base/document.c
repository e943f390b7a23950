#include "base/document.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>
#include <yaml.h>

#include "base/buffer.h"
#include "base/memory.h"

/* Aliases can nest without end, or multiply a small file into a huge tree. */
enum { MAX_DEPTH = 32, MAX_NODES = 200000, MAX_FILE_BYTES = 4 << 20, MAX_TEXT_BYTES = 32 << 20 };
/* Each of these is compared with all before it. */
enum { MAX_KEYS = 2048, MAX_ANCHORS = 1024 };

struct builder {
    yaml_document_t yaml;
    size_t nodes, text_bytes;
    struct error *err;
};

static int build(struct builder *builder, const yaml_node_t *source, struct node *node, int depth);

static int build_list(struct builder *builder, const yaml_node_t *source, struct node *list, int depth)
{
    const yaml_node_item_t *first = source->data.sequence.items.start, *end = source->data.sequence.items.top;
    list->kind = NODE_LIST;
    list->items = must_calloc(end - first, sizeof *list->items);
    for (const yaml_node_item_t *index = first; index < end; index++) {
        const yaml_node_t *value = yaml_document_get_node(&builder->yaml, *index);
        struct node *item = &list->items[list->count++];
        *item = (struct node){.file = list->file, .line = (int)value->start_mark.line + 1};
        item->key = list->key ? must_strdup(list->key) : NULL;
        if (build(builder, value, item, depth + 1))
            return -1;
    }
    return 0;
}

static int build_map(struct builder *builder, const yaml_node_t *source, struct node *map, int depth)
{
    const yaml_node_pair_t *first = source->data.mapping.pairs.start, *end = source->data.mapping.pairs.top;
    if (end - first > MAX_KEYS)
        return node_error(map, builder->err, "more than %d keys", MAX_KEYS);
    map->kind = NODE_MAP;
    map->items = must_calloc(end - first, sizeof *map->items);
    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&builder->yaml, pair->key);
        if (key->type != YAML_SCALAR_NODE)
            return node_error(map, builder->err, "a key must be plain text");
        const struct node *earlier = node_get(map, (const char *)key->data.scalar.value);
        struct node *item = &map->items[map->count++];
        *item = (struct node){.file = map->file, .line = (int)key->start_mark.line + 1};
        item->key = must_strdup((const char *)key->data.scalar.value);
        if (earlier)
            return node_error(item, builder->err, "already given on line %d", earlier->line);
        if (build(builder, yaml_document_get_node(&builder->yaml, pair->value), item, depth + 1))
            return -1;
    }
    return 0;
}

static int build(struct builder *builder, const yaml_node_t *source, struct node *node, int depth)
{
    if (depth > MAX_DEPTH || ++builder->nodes > MAX_NODES)
        return node_error(node, builder->err, "more than %d levels or %d values", MAX_DEPTH, MAX_NODES);
    builder->text_bytes += node->key ? strlen(node->key) : 0;
    builder->text_bytes += source->type == YAML_SCALAR_NODE ? source->data.scalar.length : 0;
    if (builder->text_bytes > MAX_TEXT_BYTES)
        return node_error(node, builder->err, "more than %d MiB of text, with aliases spelled out",
                          MAX_TEXT_BYTES >> 20);
    if (source->type == YAML_SEQUENCE_NODE)
        return build_list(builder, source, node, depth);
    if (source->type == YAML_MAPPING_NODE)
        return build_map(builder, source, node, depth);
    node->text = must_strdup((const char *)source->data.scalar.value);
    if (strlen(node->text) != source->data.scalar.length)
        return node_error(node, builder->err, "text may not hold a NUL character");
    return 0;
}

static int syntax_error(const char *name, const char *text, const yaml_parser_t *parser, struct error *err)
{
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) { /* these have an offset in place of a line */
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += text[i] == '\n';
        return error_set(err, "%s:%zu: not UTF-8 text: %s", name, line, parser->problem);
    }
    const char *problem = parser->problem ? parser->problem : "cannot be read";
    bool tab_likely = strstr(problem, "cannot start any token") || strstr(problem, "tab character");
    return error_set(err, "%s:%zu: not valid YAML: %s%s", name, line, problem,
                     tab_likely ? " (indent with spaces, not tabs, and quote text that starts with a symbol)" : "");
}

static int expect_end(const char *name, const char *text, yaml_parser_t *parser, struct error *err)
{
    yaml_document_t next;
    if (!yaml_parser_load(parser, &next))
        return syntax_error(name, text, parser, err);
    const yaml_node_t *root = yaml_document_get_root_node(&next);
    bool blank = !root || (root->type == YAML_SCALAR_NODE && !root->data.scalar.length);
    size_t line = next.start_mark.line + 1;
    yaml_document_delete(&next);
    return blank ? 0 : error_set(err, "%s:%zu: a second YAML document starts here; only one is allowed", name, line);
}

/* Loading takes libyaml a time that grows with the square of these counts. Syntax errors are left for it to find. */
static int check_tokens(const char *name, const char *text, size_t length, struct error *err)
{
    yaml_parser_t parser;
    yaml_token_t token;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    int depth = 0, anchors = 0, failure = 0;
    for (size_t tokens = 0; !failure && yaml_parser_scan(&parser, &token) && token.type != YAML_NO_TOKEN; tokens++) {
        size_t line = token.start_mark.line + 1;
        anchors += token.type == YAML_ANCHOR_TOKEN || token.type == YAML_TAG_DIRECTIVE_TOKEN;
        depth += token.type == YAML_FLOW_SEQUENCE_START_TOKEN || token.type == YAML_FLOW_MAPPING_START_TOKEN;
        depth -= depth && (token.type == YAML_FLOW_SEQUENCE_END_TOKEN || token.type == YAML_FLOW_MAPPING_END_TOKEN);
        yaml_token_delete(&token);
        if (anchors > MAX_ANCHORS)
            failure = error_set(err, "%s:%zu: more than %d anchors", name, line, MAX_ANCHORS);
        else if (depth > MAX_DEPTH + 1 || tokens > 5 * (size_t)MAX_NODES)
            failure = error_set(err, "%s:%zu: more than %d levels or %d values", name, line, MAX_DEPTH, MAX_NODES);
    }
    yaml_parser_delete(&parser);
    return failure;
}

struct node *document_parse(const char *name, const char *text, size_t length, struct error *err)
{
    if (check_tokens(name, text, length, err))
        return NULL;
    yaml_parser_t parser;
    struct builder builder = {.err = err};
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    if (!yaml_parser_load(&parser, &builder.yaml)) {
        syntax_error(name, text, &parser, err);
        yaml_parser_delete(&parser);
        return NULL;
    }
    struct node *root = must_calloc(1, sizeof *root);
    const yaml_node_t *source = yaml_document_get_root_node(&builder.yaml);
    *root = (struct node){.file = must_strdup(name), .line = source ? (int)source->start_mark.line + 1 : 1};
    bool failed = source ? build(&builder, source, root, 0) || expect_end(name, text, &parser, err)
                         : node_error(root, err, "the file is empty");
    yaml_document_delete(&builder.yaml);
    yaml_parser_delete(&parser);
    if (!failed)
        return root;
    document_free(root);
    return NULL;
}

struct node *document_load(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(err, "cannot open %s: %m", path);
        return NULL;
    }
    char *text = must_calloc(MAX_FILE_BYTES + 1, 1);
    size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);
    struct node *root = NULL;
    if (ferror(file))
        error_set(err, "cannot read %s: %m", path);
    else if (length > MAX_FILE_BYTES)
        error_set(err, "%s: larger than the %d MiB that a YAML file may have", path, MAX_FILE_BYTES >> 20);
    else
        root = document_parse(path, text, length, err);
    fclose(file);
    free(text);
    return root;
}

static void free_contents(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        free_contents(&node->items[i]);
    free(node->items);
    free(node->key);
    free(node->text);
}

void document_free(struct node *root)
{
    if (!root)
        return;
    free_contents(root);
    free((char *)root->file);
    free(root);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than MAX_DEPTH */
uint64_t node_fingerprint(const struct node *node)
{
    if (!node || node->kind == NODE_TEXT)
        return node ? XXH3_64bits(node->text, strlen(node->text)) : 0;
    if (node->kind == NODE_LIST && node->count == 1)
        return node_fingerprint(node->items);
    uint64_t sum = node->kind;
    for (size_t i = 0; i < node->count; i++) {
        const uint64_t item = node_fingerprint(&node->items[i]);
        const char *key = node->items[i].key;
        sum += node->kind == NODE_MAP ? XXH3_64bits_withSeed(key, strlen(key), item)
                                      : XXH3_64bits_withSeed(&i, sizeof i, item);
    }
    return sum;
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

size_t node_item_count(const struct node *node)
{
    return !node ? 0 : node->kind == NODE_LIST ? node->count : 1;
}

const struct node *node_item(const struct node *node, size_t index)
{
    return node->kind == NODE_LIST ? &node->items[index] : node;
}

int node_error(const struct node *node, struct error *err, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    return error_set(err, "%s:%d: %s%s%s", node->file, node->line, node->key ? node->key : "", node->key ? ": " : "",
                     message.text);
}

char *node_file_path(const struct node *node)
{
    const char *slash = strrchr(node->file, '/');
    int folder_length = slash && node->text[0] != '/' ? (int)(slash - node->file) + 1 : 0;
    struct buffer path = {0};
    buffer_printf(&path, "%.*s%s", folder_length, node->file, node->text);
    return (char *)buffer_text(&path);
}
