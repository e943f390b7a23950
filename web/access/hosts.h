/* The names that this server goes by. A name that anyone could point at its address (DNS rebinding) is not one. */
#pragma once

#include "web/web_settings.h"

/* `host` is a Host header. Its port may be any, since tunnels change it. */
bool host_is_ours(const struct web_settings *settings, const char *host);
bool origin_is_ours(const struct web_settings *settings, const char *origin, const char *host);
