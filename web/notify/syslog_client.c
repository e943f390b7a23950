#include "web/notify/syslog_client.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"

static bool parse_host_and_port(const char *text, struct syslog_address *address)
{
    bool bracketed = text[0] == '[';
    const char *host = text + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":/ ");
    if (!length || length >= sizeof address->host || (bracketed && !host[length]))
        return false;
    memcpy(address->host, host, length);
    const char *rest = host + length + bracketed;
    int64_t port = 514;
    if (rest[0] && (rest[0] != ':' || !parse_integer(rest + 1, &port) || port < 1 || port > UINT16_MAX))
        return false;
    snprintf(address->port, sizeof address->port, "%u", (uint16_t)port);
    return true;
}

bool syslog_address_parse(const char *text, struct syslog_address *address)
{
    static const char scheme[] = "udp://";
    *address = (struct syslog_address){.is_local = text[0] == '/', .local.sun_family = AF_UNIX};
    if (!address->is_local)
        return strncmp(text, scheme, strlen(scheme)) == 0 && parse_host_and_port(text + strlen(scheme), address);
    size_t room = sizeof address->local.sun_path;
    return (size_t)snprintf(address->local.sun_path, room, "%s", text) < room;
}

/* A new socket each time, so that a daemon may restart or move between two alerts. */
static enum outcome send_to(const struct sockaddr *to, socklen_t length, const char *message, struct error *err)
{
    int fd = socket(to->sa_family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool sent = fd >= 0 && sendto(fd, message, strlen(message), MSG_NOSIGNAL, to, length) >= 0;
    if (!sent)
        error_set(err, "%m");
    if (fd >= 0)
        close(fd);
    return sent ? OUTCOME_DELIVERED : OUTCOME_FAILED;
}

enum outcome syslog_send(const struct syslog_address *address, const char *message, struct error *err)
{
    if (address->is_local)
        return send_to((const struct sockaddr *)&address->local, sizeof address->local, message, err);
    struct addrinfo *found;
    int code = getaddrinfo(address->host, address->port, &(struct addrinfo){.ai_socktype = SOCK_DGRAM}, &found);
    if (code) {
        error_set(err, "%s: %s", address->host, gai_strerror(code));
        return OUTCOME_FAILED;
    }
    enum outcome outcome = OUTCOME_FAILED;
    for (const struct addrinfo *to = found; to && outcome != OUTCOME_DELIVERED; to = to->ai_next)
        outcome = send_to(to->ai_addr, to->ai_addrlen, message, err);
    freeaddrinfo(found);
    return outcome;
}
