#include <rte_errno.h>
#include <rte_ethdev.h>

#include "collector/live/dpdk/dpdk.h"

enum { BUFFERS = 2047 };

int dpdk_loop_send(const char *device, const void *frame, uint16_t length, struct error *err)
{
    static struct rte_mempool *pool; /* like DPDK itself, it lasts as long as the process */
    static uint16_t port;
    if (!pool && (rte_eth_dev_get_port_by_name(device, &port) ||
                  !(pool = rte_pktmbuf_pool_create("loop", BUFFERS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY))))
        return error_set(err, "cannot send to %s: %s", device, rte_strerror(rte_errno));
    struct rte_mbuf *buffer = rte_pktmbuf_alloc(pool);
    char *room = buffer ? rte_pktmbuf_append(buffer, length) : NULL;
    if (room && memcpy(room, frame, length) && rte_eth_tx_burst(port, 0, &buffer, 1))
        return 0;
    rte_pktmbuf_free(buffer);
    return error_set(err, "%s has no room for a frame", device);
}
