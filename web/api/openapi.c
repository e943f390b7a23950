/* Turns web/openapi.yaml, which is built in, into the JSON that is served. */
#include <string.h>

#include "base/units.h"
#include "web/api/api.h"
#include "web/api/shapes.h"

static const unsigned char source[] = {
#include "web/openapi.inc"
};

static cJSON *convert_scalar(const char *text)
{
    int64_t number;
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)
        return cJSON_CreateBool(text[0] == 't');
    return parse_integer(text, &number) ? cJSON_CreateRaw(text) : cJSON_CreateString(text);
}

static void require_all_properties(cJSON *schema)
{
    const cJSON *properties = member(schema, "properties");
    if (!properties || member(schema, "required"))
        return;
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    for (const cJSON *property = properties->child; property; property = property->next)
        json_add_text(required, NULL, property->string);
}

static void add_default_response(cJSON *operation)
{
    cJSON *responses = member(operation, "responses");
    if (!responses)
        return;
    cJSON *refusal = json_add_object(responses, "default");
    json_add_text(refusal, "description", "Refused");
    cJSON *content = json_add_object(json_add_object(refusal, "content"), "application/json");
    json_add_text(json_add_object(content, "schema"), "$ref", "#/components/schemas/Error");
}

static cJSON *convert(const struct node *node)
{
    if (node->kind == NODE_TEXT)
        return convert_scalar(node->text);
    cJSON *json = node->kind == NODE_LIST ? cJSON_CreateArray() : cJSON_CreateObject();
    for (const struct node *item = node->items; item < node->items + node->count; item++)
        if (node->kind == NODE_LIST)
            cJSON_AddItemToArray(json, convert(item));
        else
            cJSON_AddItemToObject(json, item->key, convert(item));
    require_all_properties(json);
    add_default_response(json);
    return json;
}

cJSON *openapi_describe(struct error *err)
{
    struct node *root = document_parse("openapi.yaml", (const char *)source, sizeof source, err);
    if (!root)
        return NULL;
    cJSON *description = convert(root);
    document_free(root);
    return description;
}

int api_openapi(struct request *request)
{
    reply_json(request, cJSON_Duplicate(request->web->description, true));
    return 0;
}
