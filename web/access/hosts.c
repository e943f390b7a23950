#include "web/access/hosts.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HOST_BYTES = 256 };

bool address_is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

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
    char name[HOST_BYTES], with_port[HOST_BYTES + 2], own_name[HOST_BYTES] = "";
    if (!strip_port(host, name))
        return false;
    if (strcasecmp(name, "localhost") == 0 || is_listed(settings, name) || is_listed(settings, host))
        return true;
    bool exposed = !address_is_loopback(&settings->listen);
    struct web_settings literal;
    struct error not_an_address;
    snprintf(with_port, sizeof with_port, "%s:0", name);
    if (web_settings_listen(&literal, with_port, &not_an_address) == 0)
        return exposed || address_is_loopback(&literal.listen);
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
