/*
 * dpdk_sender CONFIG CAPTURE RATE: sends the capture once through the config's one port, a memif client, at RATE
 * packets a second. Like a wire it does not wait: what finds the ring full is lost. Prints the packets lost and the
 * true rate.
 */
#include <rte_ethdev.h>
#include <sched.h>
#undef NS_PER_S

#include "base/clock.h"
#include "base/log.h"
#include "collector/files/files.h"
#include "collector/live/live.h"

#define PATIENCE_NS (10 * NS_PER_S)
#define CATCH_UP_NS (100 * NS_PER_US) /* after a longer pause of its own, the sender does not hurry */

enum { PORT = 0 };

static bool wait_for_link(void)
{
    struct rte_eth_link link = {0};
    for (int64_t deadline_ns = clock_steady_ns() + PATIENCE_NS; clock_steady_ns() < deadline_ns;) {
        clock_sleep_ns(50 * NS_PER_MS);
        if (rte_eth_link_get_nowait(PORT, &link) == 0 && link.link_status)
            return true;
    }
    return false;
}

/* The buffers point into the file and are never freed, so that memif's copy is the only one. */
static int send_burst(struct rte_mbuf **buffers, const struct packet *packets, int count)
{
    for (int i = 0; i < count; i++) {
        buffers[i]->buf_addr = (void *)packets[i].data;
        buffers[i]->data_off = 0;
        buffers[i]->data_len = buffers[i]->pkt_len = packets[i].length;
        rte_mbuf_refcnt_set(buffers[i], 2);
    }
    return rte_eth_tx_burst(PORT, 0, buffers, count);
}

static int send_file(struct source *file, double rate, struct error *err)
{
    struct rte_mbuf *buffers[LIVE_BURST];
    struct rte_mempool *pool =
        rte_pktmbuf_pool_create("sender", LIVE_BURST, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
    if (!pool || rte_pktmbuf_alloc_bulk(pool, buffers, LIVE_BURST) < 0 || !wait_for_link())
        return error_set(err, "the port did not come up");

    struct packet packets[SOURCE_BURST];
    size_t offered = 0, sent = 0;
    int64_t began_ns = clock_steady_ns(), due_ns = began_ns, now_ns;
    for (int count; (count = file->receive(file, packets, err)) >= 0; offered += count) {
        for (int at = 0; at < count; at += LIVE_BURST) {
            const int burst = count - at < LIVE_BURST ? count - at : LIVE_BURST;
            while ((now_ns = clock_steady_ns()) < due_ns)
                sched_yield(); /* with few cores, the appliance's other threads share this one */
            sent += send_burst(buffers, packets + at, burst);
            due_ns = max_ns(due_ns, now_ns - CATCH_UP_NS) + (int64_t)(burst * 1e9 / rate);
        }
    }
    printf("%zu %.0f\n", offered - sent, (double)offered * 1e9 / (double)(clock_steady_ns() - began_ns));
    clock_sleep_ns(200 * NS_PER_MS); /* the ring goes away with this process */
    return 0;
}

int main(int argc, char **argv)
{
    static struct source_list list;
    static struct live_sources live;
    struct error err = {"usage: dpdk_sender CONFIG CAPTURE RATE"};
    const struct node *root = argc == 4 ? document_load(argv[1], &err) : NULL;
    struct source *file = root ? files_open((const char *[]){argv[2]}, 1, NULL, &err) : NULL;
    if (!file || source_list_read(root, &list, &err) < 0 || live_sources_open(&list, &live, &err) < 0 ||
        send_file(file, strtod(argv[3], NULL), &err) < 0) {
        log_note("%s", err.text);
        return 2;
    }
    live_sources_close(&live);
    return 0;
}
