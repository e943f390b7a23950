/*
 * listen CONFIG: opens the config's sources and prints `ready`. Each line on standard input then makes it poll until
 * that many packets in all are received or dropped, and print them and every queue's status as JSON lines, then `done`.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/live/live.h"

#define PATIENCE_NS (30 * NS_PER_S)

static void print_packet(const struct live_queue *queue, const struct packet *packet)
{
    printf("{\"source\":%d,\"queue\":%zu,\"time\":%" PRId64 ",\"stamp\":\"%s\",\"link\":%d,\"frame\":\"",
           packet->source, queue->queue, packet->time_ns, stamp_kind_name(packet->stamp), packet->link_type);
    for (size_t i = 0; i < packet->length; i++)
        printf("%02x", packet->data[i]);
    puts("\"}");
}

static void print_status(const struct live_queue *queue)
{
    struct source_status status;
    queue->source->read_status(queue->source, &status);
    printf("{\"name\":\"%s\",\"driver\":\"%s\",\"stamp\":\"%s\",\"core\":%d", status.name, status.driver,
           stamp_kind_name(status.stamp), queue->core);
    struct counter_set set = source_counter_set();
    for (size_t i = 0; i < set.count; i++)
        printf(",\"%s\":%" PRIu64, set.names[i].name, counter_value(&status.counters, i));
    puts("}");
}

static int collect(const struct live_sources *live, uint64_t wanted, struct error *err)
{
    int64_t deadline_ns = clock_steady_ns() + PATIENCE_NS;
    for (uint64_t seen = 0; seen < wanted && clock_steady_ns() < deadline_ns; clock_sleep_ns(100 * NS_PER_US)) {
        seen = 0;
        for (const struct live_queue *queue = live->queues; queue < live->queues + live->count; queue++) {
            struct packet packets[SOURCE_BURST];
            struct source_status status;
            int count = queue->source->receive(queue->source, packets, err);
            if (count < 0)
                return -1;
            for (int i = 0; i < count; i++)
                print_packet(queue, &packets[i]);
            queue->source->read_status(queue->source, &status);
            seen += status.counters.packets + status.counters.dropped;
        }
    }
    for (size_t i = 0; i < live->count; i++)
        print_status(&live->queues[i]);
    return 0;
}

static int listen_to(const struct node *root, struct error *err)
{
    static struct source_list list;
    static struct live_sources live;
    if (source_list_read(root, &list, err) < 0 || live_sources_open(&list, &live, err) < 0)
        return -1;
    int status = 0;
    char line[32];
    for (puts("ready"); fflush(stdout) == 0 && status == 0 && fgets(line, sizeof line, stdin); puts("done"))
        status = collect(&live, strtoull(line, NULL, 10), err);
    live_sources_close(&live);
    return status;
}

int main(int argc, char **argv)
{
    struct error err = {"usage: listen CONFIG"};
    struct node *root = argc == 2 ? document_load(argv[1], &err) : NULL;
    int status = root ? listen_to(root, &err) : -1;
    if (status < 0)
        log_note("%s", err.text);
    document_free(root);
    return status < 0 ? 2 : 0;
}
