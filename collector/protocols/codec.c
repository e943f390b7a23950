#include "collector/protocols/codec.h"

#include <strings.h>

#include "base/buffer.h"
#include "collector/protocols/fix/fix.h"
#include "collector/protocols/layout_codec.h"
#include "collector/protocols/raw.h"

int codec_blame(const struct codec_settings *settings, const char *key, struct error *err)
{
    if (!settings->node)
        return -1;
    const struct node *node = node_get(settings->node, key);
    struct error cause = *err;
    return node_error(node ? node : settings->node, err, "%s", cause.text);
}

static struct codec *refuse_protocol(const struct codec_settings *settings, struct error *err)
{
    struct buffer names = {0};
    for (const struct shipped_layout *shipped = shipped_layouts; shipped->name; shipped++)
        buffer_printf(&names, "%s, ", shipped->name);
    error_set(err, "unknown protocol '%.80s'; allowed: fix, %sraw, tap", settings->protocol ? settings->protocol : "",
              buffer_text(&names));
    buffer_free(&names);
    codec_blame(settings, "protocol", err);
    return NULL;
}

struct codec *codec_open(const struct codec_settings *settings, struct error *err)
{
    const char *protocol = settings->protocol;
    const struct shipped_layout *shipped = protocol ? shipped_layout_find(protocol) : NULL;
    if (shipped || (!protocol && settings->layout))
        return layout_codec_open(shipped, settings, err);
    bool is_fix = protocol && strcasecmp(protocol, "fix") == 0, is_raw = protocol && strcasecmp(protocol, "raw") == 0;
    if (!is_fix && !is_raw)
        return refuse_protocol(settings, err);
    const char *useless = settings->layout ? "layout" : settings->schema ? "schema" : NULL;
    if (!useless)
        return is_fix ? fix_codec_open() : raw_codec_open();
    error_set(err, "%s takes no %s", protocol, useless);
    codec_blame(settings, useless, err);
    return NULL;
}
