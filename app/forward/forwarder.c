#include "app/forward/forwarder.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "app/forward/sender.h"
#include "base/log.h"
#include "base/slot_table.h"
#include "tap/datagram.h"

enum { SEND_BUFFER_BYTES = 4 << 20 };

#define HEARTBEAT_NS NS_PER_S

struct forwarder {
    const struct forward_list *list;
    const char *name;
    int sockets[MAX_STEPS];
    bool warned[MAX_STEPS];
    struct slot_table slots;
    struct forward_sender senders[MAX_SENDERS];
    /* The latest event's, which the next will most likely share. */
    struct forward_sender *sender;
    uint64_t entry_and_origin;
};

/* The other appliance counts what could not be sent, as lost datagrams. */
static void check(struct forwarder *forwarder, const struct forward_sender *sender, int failure)
{
    bool *warned = &forwarder->warned[sender->settings - forwarder->list->items];
    errno = failure;
    if (failure && !*warned)
        log_warning("forward %s: cannot send to %s: %m", sender->settings->name, sender->settings->to);
    *warned |= failure != 0;
}

static void flush(struct forwarder *forwarder, struct forward_sender *sender)
{
    if (sender->datagram.length)
        check(forwarder, sender, forward_sender_send(sender, 0));
}

static void end_run(struct forwarder *forwarder, struct forward_sender *sender)
{
    flush(forwarder, sender);
    check(forwarder, sender, forward_sender_send(sender, TAP_SENDER_ENDED));
    forward_sender_free(sender);
}

/* Each tapped process, and the wire, is a sender of its own. */
static struct forward_sender *find_sender(struct forwarder *forwarder, size_t entry, struct origin from)
{
    if (!from.software) {
        snprintf(from.host, NAME_BYTES, "%s", forwarder->name);
        snprintf(from.process, NAME_BYTES, "hopstitch");
        memcpy(from.thread, from.clock, NAME_BYTES);
    }
    uint64_t key = XXH3_64bits_withSeed(from.process, NAME_BYTES, XXH3_64bits_withSeed(from.host, NAME_BYTES, entry));
    int slot = slot_table_find(&forwarder->slots, key);
    if (slot == NO_SLOT) {
        bool reused = false;
        slot = slot_table_claim(&forwarder->slots, key, &reused);
        if (reused)
            end_run(forwarder, &forwarder->senders[slot]);
        forwarder->senders[slot] = (struct forward_sender){&forwarder->list->items[entry], forwarder->sockets[entry]};
        randombytes_buf(&forwarder->senders[slot].run, sizeof(uint64_t));
    }
    struct forward_sender *sender = &forwarder->senders[slot];
    if (strcmp(sender->origin.thread, from.thread) != 0 || strcmp(sender->origin.build, from.build) != 0 ||
        sender->origin.error_ns != from.error_ns || sender->origin.coarse != from.coarse)
        flush(forwarder, sender);
    sender->origin = from;
    return sender;
}

static void take_event(void *context, const struct side_event *side)
{
    struct forwarder *forwarder = context;
    const struct origin *origin = origin_table_get(side->origins, side->event->origin);
    const uint64_t entry_and_origin = origin->serial * MAX_STEPS + side->step;
    if (!forwarder->sender || forwarder->entry_and_origin != entry_and_origin)
        forwarder->sender = find_sender(forwarder, side->step, *origin);
    forwarder->entry_and_origin = entry_and_origin;
    check(forwarder, forwarder->sender, forward_sender_add(forwarder->sender, side));
}

static void send_all(void *context)
{
    struct forwarder *forwarder = context;
    int64_t now_ns = clock_steady_ns();
    for (struct forward_sender *sender = forwarder->senders; sender < forwarder->senders + forwarder->slots.count;
         sender++)
        if (sender->datagram.length || now_ns - sender->sent_ns >= HEARTBEAT_NS)
            check(forwarder, sender, forward_sender_send(sender, 0));
}

/* What we missed must not read as unanswered at the other end, so it is told as a tapped thread tells of its drops. */
static void tell_of_loss(void *context, const struct incident *loss)
{
    struct forwarder *forwarder = context;
    if (loss->kind != INCIDENT_OWN_DROP && loss->kind != INCIDENT_MIRROR_LOSS && loss->kind != INCIDENT_TAP_RING_FULL &&
        loss->kind != INCIDENT_TAP_DATAGRAM_LOST)
        return;
    for (struct forward_sender *sender = forwarder->senders; sender < forwarder->senders + forwarder->slots.count;
         sender++) {
        if (loss->stream != EVERY_STREAM && !stream_set_has(&sender->settings->match.streams, loss->stream))
            continue;
        flush(forwarder, sender);
        sender->dropped += loss->kind == INCIDENT_MIRROR_LOSS || !loss->count ? 1 : loss->count;
        sender->dropped_from_ns = loss->begin_ns;
        sender->dropped_until_ns = loss->end_ns;
        check(forwarder, sender, forward_sender_send(sender, 0));
    }
}

struct forwarder *forwarder_open(const struct forward_list *list, const char *name, struct error *err)
{
    struct forwarder *forwarder = must_calloc(1, sizeof *forwarder);
    *forwarder = (struct forwarder){list, name};
    slot_table_init(&forwarder->slots, MAX_SENDERS);
    memset(forwarder->sockets, -1, sizeof forwarder->sockets);
    for (size_t i = 0; i < list->count; i++) {
        forwarder->sockets[i] = socket(list->items[i].address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (forwarder->sockets[i] < 0) {
            node_error(list->items[i].match.node, err, "cannot make a socket to send to %s: %m", list->items[i].to);
            forwarder_close(forwarder);
            return NULL;
        }
        setsockopt(forwarder->sockets[i], SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int));
    }
    return forwarder;
}

struct results_sink forwarder_sink(struct forwarder *forwarder)
{
    return (struct results_sink){
        .context = forwarder, .incident = tell_of_loss, .side_event = take_event, .side_events_done = send_all};
}

void forwarder_close(struct forwarder *forwarder)
{
    if (!forwarder)
        return;
    for (size_t i = 0; i < forwarder->slots.count; i++)
        end_run(forwarder, &forwarder->senders[i]);
    for (size_t i = 0; i < MAX_STEPS && forwarder->sockets[i] >= 0; i++)
        close(forwarder->sockets[i]);
    slot_table_free(&forwarder->slots);
    free(forwarder);
}
