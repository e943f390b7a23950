/* The page's files, built into the binary. The page addresses its screens after a '#', so it needs no other route. */
#pragma once

#include <stddef.h>

struct ui_asset {
    const char *path; /* "/" for the page itself, else such as "/app.js" */
    const char *content_type;
    const char *etag; /* with its quotes; changes with the bytes */
    const unsigned char *bytes;
    size_t length;
};

extern const struct ui_asset ui_assets[];
extern const size_t ui_asset_count;
