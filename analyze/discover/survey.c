#include "analyze/discover/survey.h"

#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "collector/files/files.h"

enum { JUDGED_PACKETS = 300, TCP_FLAGS_OFFSET = 13, TCP_SYN = 0x02, TCP_ACK = 0x10 };

struct surveyor {
    struct survey *survey;
    struct peeler *peeler;
    struct recogniser *recogniser;
};

bool is_near_tai_lead(int64_t difference_ns)
{
    return difference_ns > TAI_AHEAD_NS - NS_PER_S && difference_ns < TAI_AHEAD_NS + 2 * NS_PER_S;
}

static struct endpoint endpoint_of(const struct layers *layers, bool destination)
{
    struct endpoint endpoint = {.address_bytes = layers->address_bytes,
                                .ip_protocol = layers->ip_protocol,
                                .port = destination ? layers->destination_port : layers->source_port};
    memcpy(endpoint.address, layers->addresses + destination * layers->address_bytes, layers->address_bytes);
    return endpoint;
}

static int compare_endpoints(const struct endpoint *one, const struct endpoint *other)
{
    if (one->port != other->port)
        return one->port - other->port;
    return memcmp(one, other, sizeof *one);
}

/* NULL if there is none; `place` is then where it belongs. */
static struct service *find_service(const struct survey *survey, const struct endpoint *endpoint, size_t *place)
{
    size_t low = 0, high = survey->service_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare_endpoints(endpoint, &survey->services[middle]->endpoint);
        if (!order)
            return survey->services[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    *place = low;
    return NULL;
}

/* With no handshake to go by, the server is taken to have the lower port. */
static bool goes_to_server(const struct layers *layers)
{
    if (layers->ip_protocol != IPPROTO_TCP)
        return true;
    uint8_t flags = layers->transport[TCP_FLAGS_OFFSET];
    return flags & TCP_SYN ? !(flags & TCP_ACK) : layers->destination_port <= layers->source_port;
}

static struct service *service_of(struct survey *survey, const struct layers *layers)
{
    bool to_server = goes_to_server(layers);
    struct endpoint server = endpoint_of(layers, to_server), other = endpoint_of(layers, !to_server);
    size_t place = 0, unused;
    struct service *service = find_service(survey, &server, &place);
    if (!service && layers->ip_protocol == IPPROTO_TCP)
        service = find_service(survey, &other, &unused);
    if (service || survey->service_count == MAX_SERVICES)
        return service;
    memmove(&survey->services[place + 1], &survey->services[place], (survey->service_count++ - place) * sizeof(void *));
    service = survey->services[place] = must_calloc(1, sizeof *service);
    service->endpoint = server;
    return service;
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
        for (size_t print = 0; print < seen.print_count && service->print_count < SERVICE_PRINTS; print++)
            service->prints[service->print_count++] = seen.prints[print];
        says_something |= seen.score > SCORE_FRAMED;
    }
    service->judged++;
    service->telling += says_something;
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
    struct service *service = service_of(survey, &layers);
    survey->snapped += layers.payload_missing > 0;
    if (!service) {
        survey->unlisted++;
        return;
    }
    service->packets++;
    /* A feed may open with hours of heartbeats, which tell little. */
    if (layers.payload_length && service->telling < JUDGED_PACKETS && service->judged < 100 * JUDGED_PACKETS)
        judge(surveyor, service, packet, &layers);
}

int survey_take(struct survey *survey, const char *const *paths, size_t path_count, struct error *err)
{
    struct recogniser *recogniser = recogniser_create(err);
    struct source *files =
        recogniser ? files_open(paths, path_count, &(struct file_options){.progress = true}, err) : NULL;
    int count = -1;
    if (files) {
        struct surveyor surveyor = {survey, peeler_create(), recogniser};
        struct packet packets[SOURCE_BURST];
        while ((count = files->receive(files, packets, err)) >= 0)
            for (int i = 0; i < count; i++)
                take_packet(&surveyor, &packets[i]);
        survey->unreadable = peeler_counters(surveyor.peeler)->unknown_link_type;
        peeler_free(surveyor.peeler);
        files->close(files);
    }
    recogniser_free(recogniser);
    return count == SOURCE_ENDED ? 0 : -1;
}

void survey_free(struct survey *survey)
{
    while (survey->service_count)
        free(survey->services[--survey->service_count]);
}

int service_protocol(const struct service *service)
{
    int best = 0;
    for (int i = 1; i < CANDIDATE_COUNT; i++)
        if (service->votes[i].score > service->votes[best].score)
            best = i;
    /* A TCP segment need not start with a message, so fewer of them are asked to. */
    uint32_t packets = service->votes[best].packets, one_in = service->endpoint.ip_protocol == IPPROTO_TCP ? 5 : 2;
    return packets && packets * one_in >= service->judged ? best : -1;
}

enum switch_stamp service_stamp(const struct service *service)
{
    enum switch_stamp best = SWITCH_STAMP_NONE;
    for (enum switch_stamp kind = best + 1; kind <= SWITCH_STAMP_ERSPAN; kind++)
        if (service->stamps[kind] > service->stamps[best])
            best = kind;
    return best;
}

bool services_carry_same_feed(const struct service *one, const struct service *other)
{
    size_t shared = 0, fewer = one->print_count < other->print_count ? one->print_count : other->print_count;
    for (size_t i = 0; i < one->print_count; i++)
        shared += memmem(other->prints, other->print_count * sizeof *other->prints, &one->prints[i],
                         sizeof *one->prints) != NULL;
    return shared && shared * 3 >= fewer;
}
