/* Sends one datagram to a syslog daemon. Unlike syslog(3), it takes any address, and tells of failure. */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"
#include "web/notify/outcome.h"

struct syslog_address {
    bool is_local;
    struct sockaddr_un local;
    char host[256], port[6];
};

/* `/dev/log`, `udp://logs`, `udp://10.0.0.9:5140` or `udp://[::1]:514`. */
bool syslog_address_parse(const char *text, struct syslog_address *address);
enum outcome syslog_send(const struct syslog_address *address, const char *message, struct error *err);
