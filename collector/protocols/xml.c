#include "collector/protocols/xml.h"

#include <ctype.h>
#include <expat.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

enum { MAX_DEPTH = 32, MAX_ELEMENTS = 200000, MAX_TEXT_BYTES = 4096 };

struct builder {
    XML_Parser parser;
    const char *path;
    struct xml_element *root, *open;
    int depth, elements;
    bool too_large;
};

static void start_element(void *context, const char *tag, const char **attributes)
{
    struct builder *builder = context;
    struct xml_element *element = must_calloc(1, sizeof *element), *parent = builder->open;
    const char *colon = strrchr(tag, ':');
    size_t count = XML_GetSpecifiedAttributeCount(builder->parser);
    *element = (struct xml_element){.file = builder->path,
                                    .line = (int)XML_GetCurrentLineNumber(builder->parser),
                                    .tag = must_strdup(colon ? colon + 1 : tag),
                                    .parent = parent,
                                    .attributes = must_calloc(count + 1, sizeof(char *))};
    for (size_t i = 0; i < count; i++)
        element->attributes[i] = must_strdup(attributes[i]);
    if (parent) {
        *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
        parent->last_child = element;
    } else {
        builder->root = element;
    }
    builder->open = element;
    builder->too_large = ++builder->depth > MAX_DEPTH || ++builder->elements > MAX_ELEMENTS;
    if (builder->too_large)
        XML_StopParser(builder->parser, false);
}

static void end_element(void *context, const char *tag)
{
    (void)tag;
    struct builder *builder = context;
    struct buffer *text = &builder->open->text;
    while (text->length && isspace(text->data[text->length - 1]))
        text->length--;
    if (text->data)
        buffer_text(text);
    builder->open = builder->open->parent;
    builder->depth--;
}

static void add_text(void *context, const char *bytes, int length)
{
    struct buffer *text = &((struct builder *)context)->open->text;
    for (; length && !text->length && isspace((unsigned char)*bytes); length--)
        bytes++;
    if (length && text->length < MAX_TEXT_BYTES)
        buffer_append(text, bytes, length);
}

static int parse(struct builder *builder, FILE *file, struct error *err)
{
    char bytes[16384];
    do {
        size_t length = fread(bytes, 1, sizeof bytes, file);
        if (ferror(file))
            return error_set(err, "cannot read %s: %m", builder->path);
        if (XML_Parse(builder->parser, bytes, (int)length, feof(file)) == XML_STATUS_OK)
            continue;
        unsigned long line = XML_GetCurrentLineNumber(builder->parser);
        if (builder->too_large)
            return error_set(err, "%s:%lu: more than %d levels or %d elements", builder->path, line, MAX_DEPTH,
                             MAX_ELEMENTS);
        return error_set(err, "%s:%lu: not valid XML: %s", builder->path, line,
                         XML_ErrorString(XML_GetErrorCode(builder->parser)));
    } while (!feof(file));
    return 0;
}

struct xml_element *xml_load(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(err, "cannot open %s: %m", path);
        return NULL;
    }
    struct builder builder = {.parser = XML_ParserCreate(NULL), .path = path};
    XML_SetUserData(builder.parser, &builder);
    XML_SetElementHandler(builder.parser, start_element, end_element);
    XML_SetCharacterDataHandler(builder.parser, add_text);
    int failed = parse(&builder, file, err);
    XML_ParserFree(builder.parser);
    fclose(file);
    if (!failed)
        return builder.root;
    xml_free(builder.root);
    return NULL;
}

void xml_free(struct xml_element *root)
{
    for (struct xml_element *element = root, *next; element; element = next) {
        next = element->next;
        xml_free(element->first_child);
        for (char **text = element->attributes; *text; text++)
            free(*text);
        free(element->attributes);
        free(element->tag);
        buffer_free(&element->text);
        free(element);
    }
}

bool xml_is(const struct xml_element *element, const char *tag)
{
    return strcmp(element->tag, tag) == 0;
}

const char *xml_attribute(const struct xml_element *element, const char *name, const char *otherwise)
{
    for (char **pair = element->attributes; *pair; pair += 2)
        if (strcmp(pair[0], name) == 0)
            return pair[1];
    return otherwise;
}

const char *xml_text(const struct xml_element *element)
{
    return element->text.data ? (const char *)element->text.data : "";
}

const struct xml_element *xml_child_named(const struct xml_element *element, const char *name)
{
    const struct xml_element *child = element->first_child;
    while (child && strcmp(xml_attribute(child, "name", ""), name) != 0)
        child = child->next;
    return child;
}

int xml_error(const struct xml_element *element, struct error *err, const char *format, ...)
{
    struct error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.text, sizeof message.text, format, arguments);
    va_end(arguments);
    return error_set(err, "%s:%d: %s", element->file, element->line, message.text);
}
