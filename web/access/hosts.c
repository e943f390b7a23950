#include "web/access/hosts.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HOST_BYTES = 256 };

static bool is_listed(const struct web_settings *settings, const char *name)
{
    for (size_t i = 0; i < node_item_count(settings->hosts); i++)
        if (strcasecmp(name, node_item(settings->hosts, i)->text) == 0)
            return true;
    return false;
}

static bool strip_port(const char *host, char name[HOST_BYTES])
{
    const char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    const char *end = bracket ? bracket + 1 : host + strcspn(host, ":");
    if (end - host >= HOST_BYTES || (*end && (*end != ':' || end[1 + strspn(end + 1, "0123456789")])))
        return false;
    snprintf(name, HOST_BYTES, "%.*s", (int)(end - host), host);
    return true;
}

bool host_is_ours(const struct web_settings *settings, const char *host)
{
    char name[HOST_BYTES], own_name[HOST_BYTES] = "";
    if (!strip_port(host, name))
        return false;
    if (strcasecmp(name, "localhost") == 0 || is_listed(settings, name) || is_listed(settings, host))
        return true;
    bool exposed = !socket_address_is_loopback(&settings->listen);
    union socket_address literal;
    if (socket_address_parse_host(name, &literal))
        return exposed || socket_address_is_loopback(&literal);
    return exposed && gethostname(own_name, sizeof own_name - 1) == 0 && strcasecmp(name, own_name) == 0;
}

bool origin_is_ours(const struct web_settings *settings, const char *origin, const char *host)
{
    /* A proxy may have ended the TLS, or have replaced the Host header. */
    bool secure = strncmp(origin, "https://", 8) == 0;
    if (!secure && (settings->tls_key || strncmp(origin, "http://", 7) != 0))
        return false;
    const char *authority = origin + (secure ? 8 : 7);
    return strcasecmp(authority, host) == 0 || is_listed(settings, authority);
}
