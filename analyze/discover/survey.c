#include "analyze/discover/survey.h"

#include <string.h>
#include <xxhash.h>

#include "base/slot_table.h"
#include "collector/files/files.h"

enum { JUDGED_PACKETS = 300, UNANIMOUS_PACKETS = 16, TCP_FLAGS_OFFSET = 13, TCP_SYN = 0x02, TCP_ACK = 0x10 };

struct surveyor {
    struct survey *survey;
    struct peeler *peeler;
    struct recogniser *recogniser;
    struct slot_table slots; /* a service's is its place in the survey */
};

bool is_near_tai_lead(int64_t difference_ns)
{
    return difference_ns > TAI_AHEAD_NS - NS_PER_S && difference_ns < TAI_AHEAD_NS + 2 * NS_PER_S;
}

/* With no handshake to go by, the server is taken to have the lower port. */
static bool goes_to_server(const struct layers *layers)
{
    if (layers->ip_protocol != IPPROTO_TCP)
        return true;
    uint8_t flags = layers->transport[TCP_FLAGS_OFFSET];
    return flags & TCP_SYN ? !(flags & TCP_ACK) : layers->destination_port <= layers->source_port;
}

static uint64_t key_of(const struct layers *layers, bool is_destination)
{
    struct ip_endpoint endpoint = layers_endpoint(layers, is_destination);
    return XXH3_64bits_withSeed(&endpoint, sizeof endpoint, layers->ip_protocol);
}

/* NULL if there is no room for it. */
static struct service *service_of(struct surveyor *surveyor, const struct layers *layers)
{
    struct survey *survey = surveyor->survey;
    bool to_server = goes_to_server(layers), is_tcp = layers->ip_protocol == IPPROTO_TCP;
    uint64_t key = key_of(layers, to_server);
    int slot = slot_table_find(&surveyor->slots, key);
    if (slot == NO_SLOT && is_tcp)
        slot = slot_table_find(&surveyor->slots, key_of(layers, !to_server));
    if (slot == NO_SLOT && survey->services.count < MAX_SERVICES) {
        slot = slot_table_claim(&surveyor->slots, key, &(bool){false});
        *ARRAY_PUSH(survey->services) = (struct service){layers_endpoint(layers, to_server), is_tcp};
    }
    return slot == NO_SLOT ? NULL : &survey->services.items[slot];
}

static bool looks_encrypted(const struct layers *layers)
{
    const uint8_t *record = layers->payload;
    return layers->ip_protocol == IPPROTO_TCP && layers->payload_length >= 5 && record[0] >= 20 && record[0] <= 23 &&
           record[1] == 3 && record[2] <= 4;
}

/* Returns the packet's best time. */
static int64_t judge_stamp(struct service *service, const struct packet *packet, const struct layers *layers)
{
    struct stamp_reading stamp;
    enum switch_stamp kind = stamp_detect(packet, layers, &stamp);
    service->stamps[kind]++;
    if (kind == SWITCH_STAMP_NONE)
        return packet->time_ns;
    service->stamps_ahead +=
        stamp.is_tai || (packet->time_ns >= 0 && is_near_tai_lead(stamp.time_ns - packet->time_ns));
    return stamp.time_ns;
}

static void judge(struct surveyor *surveyor, struct service *service, const struct packet *packet,
                  const struct layers *layers)
{
    int64_t time_ns = judge_stamp(service, packet, layers);
    service->encrypted += looks_encrypted(layers);
    bool says_something = false;
    for (size_t i = 0; i < CANDIDATE_COUNT; i++) {
        struct recognition seen;
        recogniser_try(surveyor->recogniser, i, layers, time_ns, &seen);
        struct protocol_votes *votes = &service->votes[i];
        votes->score += seen.score;
        votes->packets += seen.score > 0;
        votes->timed += seen.sent_ns != TIME_NONE;
        votes->ahead += seen.sent_ns != TIME_NONE && is_near_tai_lead(time_ns - seen.sent_ns);
        says_something |= seen.score > SCORE_FRAMED;
    }
    service->judged++;
    service->telling += says_something;
    size_t leader = 0;
    for (size_t i = 1; i < CANDIDATE_COUNT; i++)
        leader = service->votes[i].score > service->votes[leader].score ? i : leader;
    if (leader != service->leader)
        samples_clear(&service->samples);
    service->leader = leader;
}

/* A feed may open with hours of heartbeats, which tell little. But there may be thousands, so a clear case ends early.
 */
static bool has_shown_enough(const struct service *service)
{
    bool is_clear = !service->is_tcp && service->telling >= UNANIMOUS_PACKETS;
    for (size_t i = 0; is_clear && i < CANDIDATE_COUNT; i++)
        is_clear = i == service->leader ? service->votes[i].packets == service->judged
                                        : service->votes[i].score * 2 <= service->votes[service->leader].score;
    return is_clear || service->telling >= JUDGED_PACKETS || service->judged >= 100 * JUDGED_PACKETS;
}

static void take_packet(struct surveyor *surveyor, const struct packet *packet)
{
    struct survey *survey = surveyor->survey;
    struct layers layers;
    survey->packets++;
    if (!layers_peel(surveyor->peeler, packet, &layers))
        return;
    if (survey->any.judged < JUDGED_PACKETS) {
        survey->any.judged++;
        judge_stamp(&survey->any, packet, &layers);
    }
    if (layers.ip_protocol != IPPROTO_TCP && layers.ip_protocol != IPPROTO_UDP)
        return;
    struct service *service = service_of(surveyor, &layers);
    survey->snapped += layers.payload_missing > 0;
    if (!service) {
        survey->unlisted++;
        return;
    }
    service->packets++;
    if (layers.payload_length && !service->is_judged) {
        judge(surveyor, service, packet, &layers);
        service->is_judged = has_shown_enough(service);
    }
    if (!service->is_tcp)
        recogniser_sample(surveyor->recogniser, service->leader, &layers, &service->samples);
}

static enum switch_stamp commonest_stamp(const struct service *service)
{
    enum switch_stamp best = SWITCH_STAMP_NONE;
    for (enum switch_stamp kind = best + 1; kind <= SWITCH_STAMP_ERSPAN; kind++)
        if (service->stamps[kind] > service->stamps[best])
            best = kind;
    return best;
}

static void give_verdicts(struct service *service)
{
    const struct protocol_votes *votes = &service->votes[service->leader];
    /* A TCP segment need not start with a message, so fewer of them are asked to. */
    if (!votes->packets || votes->packets * (service->is_tcp ? 5 : 2) < service->judged)
        return;
    service->candidate = &candidates[service->leader];
    samples_sort(&service->samples);
    if (service->candidate->role == ROLE_TAP) { /* marks have times of their own */
        service->tells_clock = true;
        return;
    }
    service->stamp = commonest_stamp(service);
    if (votes->ahead * 2 > votes->timed)
        service->tai_evidence = "its packets are stamped 37 s after the time that their senders give";
    else if (service->stamp && service->stamps_ahead * 2 > service->stamps[service->stamp])
        service->tai_evidence = "the switch's stamps are 37 s ahead of the capture's own times";
    service->tells_clock = service->tai_evidence || votes->timed;
}

static int compare_services(const void *one, const void *other)
{
    const struct service *a = one, *b = other;
    if (a->endpoint.port != b->endpoint.port)
        return a->endpoint.port - b->endpoint.port;
    int order = memcmp(&a->endpoint, &b->endpoint, sizeof a->endpoint);
    return order ? order : b->is_tcp - a->is_tcp;
}

static void conclude(struct survey *survey)
{
    struct service *services = survey->services.items;
    bool is_ahead[STAMP_KINDS] = {0};
    for (size_t i = 0; i < survey->services.count; i++) {
        give_verdicts(&services[i]);
        is_ahead[services[i].stamp] |= services[i].tai_evidence != NULL;
    }
    for (size_t i = 0; i < survey->services.count; i++)
        if (!services[i].tells_clock && is_ahead[services[i].stamp])
            services[i].tai_evidence = "it is stamped in the same way as a stream that is 37 s ahead";
    survey->any.stamp = commonest_stamp(&survey->any);
    if (services)
        qsort(services, survey->services.count, sizeof *services, compare_services);
}

int survey_take(struct survey *survey, const char *const *paths, size_t path_count, struct error *err)
{
    struct recogniser *recogniser = recogniser_create(err);
    struct source *files =
        recogniser ? files_open(paths, path_count, &(struct file_options){.progress = true}, err) : NULL;
    int count = -1;
    if (files) {
        struct surveyor surveyor = {survey, peeler_create(), recogniser};
        slot_table_init(&surveyor.slots, MAX_SERVICES);
        struct packet packets[SOURCE_BURST];
        while ((count = files->receive(files, packets, err)) >= 0)
            for (int i = 0; i < count; i++)
                take_packet(&surveyor, &packets[i]);
        survey->unreadable = peeler_counters(surveyor.peeler)->unknown_link_type;
        peeler_free(surveyor.peeler);
        slot_table_free(&surveyor.slots);
        files->close(files);
        conclude(survey);
    }
    recogniser_free(recogniser);
    return count == SOURCE_ENDED ? 0 : -1;
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->services.count; i++)
        samples_clear(&survey->services.items[i].samples);
    free(survey->services.items);
}
