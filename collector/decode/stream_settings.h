/* The config's `streams`, `hosts` and `lookups`. */
#pragma once

#include "base/limits.h"
#include "collector/net/selector.h"
#include "collector/protocols/codec.h"

struct line_settings {
    const char *name;
    struct selector selector; /* the stream's, with the line's own keys over it. Both filters must hold */
};

struct channel_settings {
    const char *name;
    struct ip_endpoint lines[MAX_LINES]; /* with no address bytes where it has none */
};

struct stream_settings {
    const char *name;
    struct codec_settings codec;
    bool is_tap;
    bool is_ctf; /* a tap whose marks are made from a trace's events */
    bool has_orders;
    bool has_lines; /* if not, it has one line with no name */
    size_t line_count;
    struct line_settings lines[MAX_LINES];
    struct channel_settings *channels; /* NULL unless the config names them */
    size_t channel_count;
    int64_t offset_ns;
    const char *clock;       /* names the stamping clock; NULL: the source's or the switch's */
    int64_t clock_error_ns;  /* what the user knows of the stamping clock, or ERROR_UNKNOWN */
    int64_t stale_after_ns;  /* 0: never stale */
    int64_t microburst_mbps; /* over 100 us; 0: no limit */
    uint64_t fingerprint;    /* of all that says how its packets are read, with the layout's and the schema's text */
};

struct host_settings {
    const char *name;
    int64_t offset_ns;
    bool correct; /* by the estimated offset */
};

struct stream_list {
    size_t count, host_count;
    struct stream_settings items[MAX_STREAMS];
    struct host_settings hosts[MAX_HOSTS];
    struct lookup_list *lookups; /* may be NULL */
};

/* `root` is the whole config. */
int stream_list_read(const struct node *root, struct stream_list *streams, struct error *err);
/* One stream, named after its protocol, with every default. It needs no stream_list_free. `filter` may be NULL. */
void stream_list_of_one(struct stream_list *streams, const struct codec_settings *codec, const char *filter);
void stream_list_free(struct stream_list *streams);
