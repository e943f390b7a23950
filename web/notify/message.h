/* A notice in the form that each kind of target takes. Each function appends to `out`. */
#pragma once

#include "analyze/alerts/alert.h"
#include "web/notify/notify_settings.h"
#include "web/notify/outbox.h"

struct message_context {
    const struct notify_target *target;
    const char *appliance;
    const char *dashboard; /* or NULL, for no links */
};

void message_for_webhook(const struct message_context *context, const struct notice *notice, struct buffer *out);
void message_for_alertmanager(const struct message_context *context, const struct notice *notice, int64_t now_ns,
                              struct buffer *out);
/* A local daemon adds the time and host itself. A remote one gets RFC 5424. */
void message_for_syslog(const struct message_context *context, const struct notice *notice, bool is_local,
                        int64_t now_ns, struct buffer *out);
