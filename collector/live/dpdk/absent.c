#include "collector/live/dpdk/dpdk.h"

int dpdk_start(const struct source_list *list __attribute__((unused)), struct error *err __attribute__((unused)))
{
    return 0;
}

int dpdk_port_open(const struct source_settings *settings __attribute__((unused)), size_t index __attribute__((unused)),
                   struct source **queues __attribute__((unused)), struct error *err)
{
    return error_set(err, "this hopstitch was built without DPDK; use 'interface' instead");
}

int dpdk_loop_send(const char *device, const void *frame __attribute__((unused)),
                   uint16_t length __attribute__((unused)), struct error *err)
{
    return error_set(err, "%s needs DPDK", device);
}
