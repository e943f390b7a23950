#include "collector/live/live.h"

#include "base/clock.h"
#include "collector/live/dpdk/dpdk.h"
#include "collector/live/interface.h"
#include "collector/live/udp.h"

static bool needs_dpdk(const struct source_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].kind == SOURCE_DPDK)
            return true;
    }
    return false;
}

static int open_queues(const struct source_settings *settings, size_t index, struct source **queues, struct error *err)
{
    if (settings->kind == SOURCE_DPDK)
        return dpdk_port_open(settings, index, queues, err);
    queues[0] = settings->kind == SOURCE_UDP ? udp_source_open(settings, index, err)
                                             : interface_source_open(settings, index, err);
    return queues[0] ? 0 : -1;
}

int live_sources_open(const struct source_list *list, struct live_sources *live, struct error *err)
{
    live->count = 0;
    if (needs_dpdk(list) && dpdk_start(list, err) < 0)
        return -1;
    for (size_t index = 0; index < list->count; index++) {
        const struct source_settings *settings = &list->items[index];
        struct source *queues[MAX_QUEUES];
        if (open_queues(settings, index, queues, err) < 0) {
            live_sources_close(live);
            return source_error(settings, err);
        }
        for (size_t i = 0; i < (size_t)settings->queues; i++)
            live->queues[live->count++] = (struct live_queue){queues[i], index, i, (int)settings->cores[i]};
    }
    const int64_t now_ns = clock_steady_ns();
    for (size_t i = 0; list->count > 1 && i < live->count; i++)
        live->queues[i].watched_from_ns = now_ns;
    return 0;
}

void live_sources_close(struct live_sources *live)
{
    for (size_t i = 0; i < live->count; i++)
        live->queues[i].source->close(live->queues[i].source);
    live->count = 0;
}
