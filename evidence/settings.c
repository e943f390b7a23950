#include "evidence/settings.h"

#include <stddef.h>

#include "base/clock.h"

#define MEGABYTE INT64_C(1000000)
#define FIELD(name) offsetof(struct evidence_settings, name)

int evidence_settings_read(const struct node *root, struct evidence_settings *settings, struct error *err)
{
    static const struct setting table[] = {
        {"enabled", SETTING_BOOLEAN, .offset = FIELD(enabled)},
        {"size", SETTING_SIZE, FIELD(size), .min = 4 * MEGABYTE, .max = 4000000 * MEGABYTE},
        {"pinned_percent", SETTING_INTEGER, FIELD(pinned_percent), .min = 0, .max = 75},
        {"pin_margin", SETTING_DURATION, FIELD(pin_margin_ns), .min = 0, .max = NS_PER_S},
        {"sysroot", SETTING_TEXT, .offset = FIELD(sysroot)},
        {0},
    };
    *settings = (struct evidence_settings){
        .enabled = true, .size = 1000 * MEGABYTE, .pinned_percent = 25, .pin_margin_ns = NS_PER_MS};
    return settings_read(node_get(root, "evidence"), table, settings, err);
}
