/* Which of a protocol's messages play which role in an order's life: a layout's `orders`, bound to one codec. */
#pragma once

#include "base/array.h"
#include "collector/decode/stream_settings.h"
#include "collector/orders/order_message.h"

enum { MAX_ORDER_CONDITION_FIELDS = 16, NO_ORDER_FIELD = -1 };

/* Of several for one place, the first that the message has counts. */
struct order_field {
    int code;
    uint8_t place; /* an order_text or an order_number */
};

struct order_condition {
    uint8_t field;              /* in `condition_fields` */
    ARRAY_OF(text_word) values; /* 0 stands for a message without the field */
};

struct order_rule {
    enum order_role role;
    text_word type;
    ARRAY_OF(struct order_condition) conditions;
    ARRAY_OF(struct order_field) texts, numbers, resent;
    int seq, time; /* field codes, or NO_ORDER_FIELD */
};

struct order_rules {
    ARRAY_OF(struct order_rule) by_type[MAX_WANTED_TYPES + 1]; /* the first that holds counts */
    int condition_fields[MAX_ORDER_CONDITION_FIELDS];
    size_t condition_field_count;
    uint8_t flags; /* that every message has */
};

/* FIX has no layout. This is what its file would hold. */
extern const char fix_order_rules[];

/* `rules` must be zeroed, and freed even after a failure. */
int order_rules_load(struct order_rules *rules, const struct stream_settings *stream, struct codec *codec,
                     struct error *err);
void order_rules_free(struct order_rules *rules);
