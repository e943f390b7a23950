/* Stands in for the server in a build without ZeroMQ. */
#include "web/rpc/zeromq.h"

struct zeromq_server *zeromq_start(const struct zeromq_settings *settings, struct histories *histories,
                                   struct error *err)
{
    (void)histories;
    error_set(err, "%s: this hopstitch was configured --without-zeromq", settings->endpoint);
    return NULL;
}

const char *zeromq_endpoint(const struct zeromq_server *server)
{
    (void)server;
    return "";
}

void zeromq_stop(struct zeromq_server *server)
{
    (void)server;
}
