#include "collector/orders/order_rules.h"

#include <strings.h>

#include "collector/protocols/layout.h"

const char *const order_role_names[ORDER_ROLES + 1] = {"login",
                                                       "new",
                                                       "replace",
                                                       "cancel",
                                                       "accepted",
                                                       "replaced",
                                                       "restated",
                                                       "pending",
                                                       "status",
                                                       "fill",
                                                       "bust",
                                                       "correction",
                                                       "cancelled",
                                                       "reduced",
                                                       "expired",
                                                       "rejected",
                                                       "replace_rejected",
                                                       "cancel_rejected",
                                                       "session_reject"};

#define ROLE(role) (1U << (role))
#define ALL_ROLES (ROLE(ORDER_ROLES) - 1)
#define VENUES (ALL_ROLES & ~(ROLE(ORDER_ACCEPTED) - 1))
#define OF_ORDER (ALL_ROLES & ~ROLE(ORDER_LOGIN))
#define REQUESTS (OF_ORDER & ~VENUES)
#define TRADES (ROLE(ORDER_FILL) | ROLE(ORDER_BUST) | ROLE(ORDER_CORRECTION))
#define WITH_REASON (VENUES & ~ROLE(ORDER_ACCEPTED) & ~ROLE(ORDER_FILL) & ~ROLE(ORDER_REPLACED))

enum part_kind { PART_TEXT, PART_NUMBER, PART_RESENT, PART_SEQ, PART_TIME };

/* The keys of `fields`. Each is read only for the roles that have a use for it. */
static const struct part {
    const char *key;
    enum part_kind kind;
    uint8_t place;
    uint32_t roles;
} parts[] = {
    {"sender", PART_TEXT, ORDER_SENDER, ALL_ROLES},
    {"target", PART_TEXT, ORDER_TARGET, ALL_ROLES},
    {"sub_id", PART_TEXT, ORDER_SUB_ID, ROLE(ORDER_LOGIN)},
    {"id", PART_TEXT, ORDER_ID, OF_ORDER},
    {"previous_id", PART_TEXT, ORDER_PREVIOUS_ID, OF_ORDER & ~ROLE(ORDER_NEW)},
    {"venue_id", PART_TEXT, ORDER_VENUE_ID, OF_ORDER & ~ROLE(ORDER_NEW)},
    {"execution_id", PART_TEXT, ORDER_EXECUTION_ID, VENUES},
    {"previous_execution_id", PART_TEXT, ORDER_PREVIOUS_EXECUTION_ID, TRADES & ~ROLE(ORDER_FILL)},
    {"symbol", PART_TEXT, ORDER_SYMBOL, OF_ORDER},
    {"side", PART_TEXT, ORDER_SIDE, OF_ORDER},
    {"reason", PART_TEXT, ORDER_REASON, WITH_REASON},
    {"quantity", PART_NUMBER, ORDER_QUANTITY, OF_ORDER},
    {"price", PART_NUMBER, ORDER_PRICE, OF_ORDER},
    {"fill_quantity", PART_NUMBER, ORDER_FILL_QUANTITY, TRADES},
    {"fill_price", PART_NUMBER, ORDER_FILL_PRICE, TRADES},
    {"filled", PART_NUMBER, ORDER_FILLED, VENUES},
    {"remaining", PART_NUMBER, ORDER_REMAINING, VENUES},
    {"decrement", PART_NUMBER, ORDER_DECREMENT, ROLE(ORDER_CANCELLED) | ROLE(ORDER_REDUCED) | ROLE(ORDER_EXPIRED)},
    {"rejected_seq", PART_NUMBER, ORDER_REJECTED_SEQ, ROLE(ORDER_SESSION_REJECT)},
    {"resent", PART_RESENT, 0, REQUESTS},
    {"seq", PART_SEQ, 0, ALL_ROLES},
    {"time", PART_TIME, 0, VENUES},
};

struct binding {
    struct order_rules *rules;
    struct codec *codec;
    const struct node *defaults;
    int parent;      /* a field code, or NO_ORDER_FIELD */
    bool is_shipped; /* so it may name what the stream's schema, or a layout over it, leaves out */
    struct error *err;
};

static int check_fields(const struct node *map, struct error *err)
{
    struct setting table[COUNT_OF(parts) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        table[i] = (struct setting){parts[i].key, SETTING_TEXTS};
    const struct node *unused;
    return settings_read(map, table, (void *)&unused, err);
}

static int want_field(struct codec *codec, const struct node *node, const char *name, struct error *err)
{
    struct error why;
    const int code = codec->want_field(codec, name, &why);
    return code < 0 ? node_error(node, err, "%s", why.text) : code;
}

static int bind_part(struct binding *binding, struct order_rule *rule, const struct part *part,
                     const struct node *names)
{
    for (size_t i = 0; i < node_item_count(names); i++) {
        const struct node *name = node_item(names, i);
        const struct order_field field = {want_field(binding->codec, name, name->text, binding->err), part->place};
        if (field.code < 0 && (!binding->is_shipped || strstr(binding->err->text, "at most")))
            return -1;
        if (field.code < 0)
            continue;
        if (part->kind == PART_TEXT)
            *ARRAY_PUSH(rule->texts) = field;
        else if (part->kind == PART_NUMBER)
            *ARRAY_PUSH(rule->numbers) = field;
        else if (part->kind == PART_RESENT)
            *ARRAY_PUSH(rule->resent) = field;
        else
            *(part->kind == PART_SEQ ? &rule->seq : &rule->time) = field.code;
    }
    return 0;
}

static int bind_condition(struct binding *binding, struct order_rule *rule, const struct node *node)
{
    struct order_rules *rules = binding->rules;
    const int code = want_field(binding->codec, node, node->key, binding->err);
    if (code < 0)
        return -1;
    size_t field = 0;
    while (field < rules->condition_field_count && rules->condition_fields[field] != code)
        field++;
    if (field == MAX_ORDER_CONDITION_FIELDS)
        return node_error(node, binding->err, "roles can depend on at most %d fields", MAX_ORDER_CONDITION_FIELDS);
    rules->condition_field_count += field == rules->condition_field_count;
    rules->condition_fields[field] = code;
    struct order_condition *condition = ARRAY_PUSH(rule->conditions);
    *condition = (struct order_condition){field};
    for (size_t i = 0; i < node_item_count(node); i++) {
        const struct node *value = node_item(node, i);
        if (value->kind != NODE_TEXT ||
            !text_word_pack(value->text, strlen(value->text), ARRAY_PUSH(condition->values)))
            return node_error(value, binding->err, "must be a value of at most 8 bytes, or a list of them");
    }
    return 0;
}

struct rule_keys {
    const struct node *types, *where, *fields;
    int role;
};

static int bind_rule(struct binding *binding, const struct rule_keys *keys, const struct node *type)
{
    struct error why;
    const int code = binding->codec->want_type(binding->codec, type->text, &why);
    if (code < 0)
        return binding->is_shipped ? 0 : node_error(type, binding->err, "%s", why.text);
    struct order_rule *rule = ARRAY_PUSH(binding->rules->by_type[code]);
    *rule = (struct order_rule){keys->role, .seq = NO_ORDER_FIELD, .time = NO_ORDER_FIELD};
    memcpy(&rule->type, type->text, strnlen(type->text, sizeof rule->type));
    for (size_t i = 0; keys->where && i < keys->where->count; i++)
        if (bind_condition(binding, rule, &keys->where->items[i]))
            return -1;
    for (const struct part *part = parts; part < parts + COUNT_OF(parts); part++)
        if (part->roles & ROLE(rule->role) &&
            bind_part(binding, rule, part, node_get(keys->fields, part->key) ?: node_get(binding->defaults, part->key)))
            return -1;
    if (binding->parent != NO_ORDER_FIELD && rule->role != ORDER_LOGIN)
        *ARRAY_PUSH(rule->texts) = (struct order_field){binding->parent, ORDER_PARENT};
    return 0;
}

static int read_rule(struct binding *binding, const struct node *map)
{
    static const struct setting table[] = {
        {"type", SETTING_TEXTS, offsetof(struct rule_keys, types), .required = true},
        {"role", SETTING_CHOICE, offsetof(struct rule_keys, role), .required = true, .choices = order_role_names},
        {"where", SETTING_MAP, offsetof(struct rule_keys, where)},
        {"fields", SETTING_MAP, offsetof(struct rule_keys, fields)},
        {0},
    };
    struct rule_keys keys = {0};
    if (settings_read(map, table, &keys, binding->err) || check_fields(keys.fields, binding->err))
        return -1;
    if (keys.role == ORDER_NEW && !node_get(keys.fields, "id") && !node_get(binding->defaults, "id"))
        return node_error(map, binding->err, "a new order needs an 'id' among its 'fields'");
    binding->rules->flags |= keys.role == ORDER_LOGIN ? ORDER_HAS_LOGINS : 0;
    for (size_t i = 0; i < node_item_count(keys.types); i++)
        if (bind_rule(binding, &keys, node_item(keys.types, i)))
            return -1;
    return 0;
}

struct orders_keys {
    const struct node *fields, *messages;
    bool by_venue_id, ignores_repeats;
};

static int read_rules(struct binding *binding, const struct node *map)
{
    static const struct setting table[] = {
        {"fields", SETTING_MAP, offsetof(struct orders_keys, fields)},
        {"messages", SETTING_LIST, offsetof(struct orders_keys, messages), .required = true},
        {"by_venue_id", SETTING_BOOLEAN, offsetof(struct orders_keys, by_venue_id)},
        {"ignores_repeats", SETTING_BOOLEAN, offsetof(struct orders_keys, ignores_repeats)},
        {0},
    };
    struct orders_keys keys = {0};
    if (settings_read(map, table, &keys, binding->err) || check_fields(keys.fields, binding->err))
        return -1;
    binding->defaults = keys.fields;
    binding->rules->flags =
        (keys.by_venue_id ? ORDER_BY_VENUE_ID : 0) | (keys.ignores_repeats ? ORDER_MAY_BE_RESENT : 0);
    for (size_t i = 0; i < node_item_count(keys.messages); i++)
        if (read_rule(binding, node_item(keys.messages, i)))
            return -1;
    return 0;
}

/* NULL unless it has `orders`. */
static struct node *parse_shipped(const char *name, struct error *err)
{
    const struct shipped_layout *shipped = name ? shipped_layout_find(name) : NULL;
    const char *text = shipped ? shipped->text : name && strcasecmp(name, "fix") == 0 ? fix_order_rules : NULL;
    struct node *root = text ? document_parse(name, text, strlen(text), err) : NULL;
    if (node_get(root, "orders"))
        return root;
    document_free(root);
    return NULL;
}

/* The user's own layout, or else the last that it extends, or else the protocol's. */
static struct node *find_document(struct binding *binding, const struct codec_settings *settings)
{
    struct node *own = settings->layout ? document_load(settings->layout, binding->err) : NULL, *found = NULL;
    if (node_get(own, "orders"))
        return own;
    binding->is_shipped = true;
    const struct node *bases = node_get(own, "extends");
    for (size_t i = node_item_count(bases); i-- > 0 && !found;)
        found = parse_shipped(node_item(bases, i)->text, binding->err);
    document_free(own);
    return found ?: parse_shipped(settings->protocol, binding->err);
}

int order_rules_load(struct order_rules *rules, const struct stream_settings *stream, struct codec *codec,
                     struct error *err)
{
    struct binding binding = {rules, codec, .parent = NO_ORDER_FIELD, .err = err};
    const struct node *parent = node_get(stream->codec.node, "order_parent");
    if (parent && (binding.parent = want_field(codec, parent, parent->text, err)) < 0)
        return -1;
    struct node *root = find_document(&binding, &stream->codec);
    if (!root)
        return node_error(node_get(stream->codec.node, "orders"), err,
                          "this protocol has no orders; allowed: fix, ouch42, ouch50, boe, ilink3, or a layout with "
                          "the key 'orders'");
    const int status = read_rules(&binding, node_get(root, "orders"));
    document_free(root);
    return status;
}

void order_rules_free(struct order_rules *rules)
{
    for (size_t type = 0; type < COUNT_OF(rules->by_type); type++) {
        for (size_t i = 0; i < rules->by_type[type].count; i++) {
            struct order_rule *rule = &rules->by_type[type].items[i];
            for (size_t n = 0; n < rule->conditions.count; n++)
                free(rule->conditions.items[n].values.items);
            free(rule->conditions.items);
            free(rule->texts.items);
            free(rule->numbers.items);
            free(rule->resent.items);
        }
        free(rules->by_type[type].items);
    }
}
