#include "app/import/comparison.h"

#include "base/clock.h"
#include "collector/files/files.h"

/* Packets may be a little out of order, so a file's first sample is looked for among this many on either side. */
enum { NEIGHBOURS = 2, PACKETS_PAST_THE_END = 4 };

/* A sample at which the file may begin to repeat a stored one. */
struct entrance {
    uint64_t hash;
    size_t file, sample;
};

struct stored_file {
    sample_list samples;
    bool is_entered;
};

/* A stored file that this one has been repeating so far. */
struct match {
    struct stored_stretch stretch;
    size_t next;           /* the sample that is due */
    uint64_t number_shift; /* from its packets' numbers and sums to ours */
    uint32_t sum_shift;
};

struct scan {
    struct comparison *comparison;
    struct catalog *catalog;
    const struct stored_captures *stored;
    struct stored_file *files;
    ARRAY_OF(struct entrance) entrances; /* by their hashes */
    ARRAY_OF(struct match) matches;
    struct packet_tally tally;
    int64_t before_ns; /* the tally's last_ns before the packet in hand */
    size_t followed;   /* the stored stretches that know their `after_ns` */
};

static int load_samples(struct scan *scan, size_t file, struct error *err)
{
    struct buffer packed = {0};
    const int failed = !scan->files[file].samples.count &&
                       (catalog_read_samples(scan->catalog, &scan->stored->files.items[file], &packed, err) ||
                        samples_unpack(&scan->files[file].samples, &packed, err));
    buffer_free(&packed);
    return failed ? -1 : 0;
}

static int by_hash(const void *left, const void *right)
{
    const struct entrance *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static int list_entrances(struct scan *scan, int64_t first_ns, struct error *err)
{
    for (size_t i = 0; i < scan->stored->files.count; i++) {
        const struct capture_file *file = &scan->stored->files.items[i];
        if (file->last_ns < first_ns)
            continue;
        *ARRAY_PUSH(scan->entrances) = (struct entrance){file->first_hash, i, 0};
        if (file->first_ns > first_ns)
            continue;
        if (load_samples(scan, i, err))
            return -1;
        const sample_list *samples = &scan->files[i].samples;
        size_t at = 0;
        while (at + 1 < samples->count && samples->items[at].time_ns < first_ns)
            at++;
        for (size_t n = at > NEIGHBOURS ? at - NEIGHBOURS : 1; n <= at + NEIGHBOURS && n < samples->count; n++)
            *ARRAY_PUSH(scan->entrances) = (struct entrance){samples->items[n].hash, i, n};
    }
    if (scan->entrances.count)
        qsort(scan->entrances.items, scan->entrances.count, ITEM_BYTES(scan->entrances), by_hash);
    return 0;
}

static int enter(struct scan *scan, const struct entrance *entrance, struct error *err)
{
    struct stored_file *file = &scan->files[entrance->file];
    if (file->is_entered || load_samples(scan, entrance->file, err))
        return file->is_entered ? 0 : -1;
    const struct packet_sample *ours = &scan->tally.latest, *sample = &file->samples.items[entrance->sample];
    /* A file that begins between two samples has fewer packets before the second than lie between them. */
    if (entrance->sample && ours->number >= sample->number - sample[-1].number)
        return 0;
    file->is_entered = true;
    const bool at_start = !entrance->sample;
    const struct stretch packets = {at_start ? ours->number : 0, 0, at_start ? ours->time_ns : scan->tally.first_ns};
    *ARRAY_PUSH(scan->matches) = (struct match){{packets, scan->before_ns, 0, entrance->file, at_start},
                                                entrance->sample,
                                                ours->number - sample->number,
                                                ours->sum - sample->sum};
    return 0;
}

static int try_entrances(struct scan *scan, struct error *err)
{
    const struct entrance key = {scan->tally.latest.hash}, *all = scan->entrances.items;
    const struct entrance *found = all ? bsearch(&key, all, scan->entrances.count, sizeof key, by_hash) : NULL;
    while (found && found > all && found[-1].hash == key.hash)
        found--;
    for (; found && found < all + scan->entrances.count && found->hash == key.hash; found++)
        if (enter(scan, found, err))
            return -1;
    return 0;
}

static void add_stored(struct scan *scan, struct stored_stretch stretch)
{
    stretch.packets.end = scan->tally.count;
    stretch.packets.last_ns = scan->tally.last_ns;
    *ARRAY_PUSH(scan->comparison->stored) = stretch;
}

static void check_matches(struct scan *scan)
{
    const struct packet_sample *ours = &scan->tally.latest;
    for (size_t i = scan->matches.count; i--;) {
        struct match *match = &scan->matches.items[i];
        const sample_list *samples = &scan->files[match->stretch.file].samples;
        const struct packet_sample *due = &samples->items[match->next];
        if (due->number + match->number_shift != ours->number)
            continue;
        const bool agrees = due->hash == ours->hash && due->sum + match->sum_shift == ours->sum;
        if (agrees && ++match->next < samples->count)
            continue;
        if (agrees)
            add_stored(scan, match->stretch);
        ARRAY_REMOVE(scan->matches, i, 1);
    }
}

static int take_packet(struct scan *scan, const struct packet *packet, struct error *err)
{
    struct comparison *comparison = scan->comparison;
    scan->before_ns = scan->tally.last_ns;
    packet_tally_add(&scan->tally, packet);
    if (scan->tally.count == 1)
        comparison->first_hash = scan->tally.latest.hash;
    while (scan->followed < comparison->stored.count)
        comparison->stored.items[scan->followed++].after_ns = scan->tally.latest.time_ns;
    if (try_entrances(scan, err))
        return -1;
    check_matches(scan);
    return 0;
}

/* A few packets must be past the end, since one may be wild. */
static int read_through(struct scan *scan, struct source *source, int64_t until_ns, struct error *err)
{
    struct packet packets[SOURCE_BURST];
    struct stretch *all = &scan->comparison->all;
    int count = 0;
    while (scan->tally.count < all->end + PACKETS_PAST_THE_END &&
           (count = source->receive(source, packets, err)) >= 0) {
        for (int i = 0; i < count && scan->tally.count < all->end + PACKETS_PAST_THE_END; i++) {
            if (take_packet(scan, &packets[i], err))
                return -1;
            if (scan->tally.latest.time_ns <= until_ns)
                *all =
                    (struct stretch){0, scan->tally.count, scan->tally.first_ns, min_ns(scan->tally.last_ns, until_ns)};
        }
    }
    for (size_t i = 0; i < scan->matches.count; i++) {
        scan->matches.items[i].stretch.is_whole = false;
        add_stored(scan, scan->matches.items[i].stretch);
    }
    return count == -1 ? -1 : 0;
}

static int by_first(const void *left, const void *right)
{
    const struct stored_stretch *a = left, *b = right;
    return (a->packets.first > b->packets.first) - (a->packets.first < b->packets.first);
}

static void list_the_rest(struct comparison *comparison)
{
    if (comparison->stored.count)
        qsort(comparison->stored.items, comparison->stored.count, ITEM_BYTES(comparison->stored), by_first);
    while (comparison->stored.count &&
           comparison->stored.items[comparison->stored.count - 1].packets.first >= comparison->all.end)
        comparison->stored.count--;
    struct stretch rest = comparison->all;
    for (size_t i = 0; i < comparison->stored.count; i++) {
        const struct stored_stretch *stored = &comparison->stored.items[i];
        if (stored->packets.first > rest.first)
            *ARRAY_PUSH(comparison->fresh) =
                (struct stretch){rest.first, stored->packets.first, rest.first_ns, stored->before_ns};
        if (stored->packets.end > rest.first) {
            rest.first = stored->packets.end;
            rest.first_ns = stored->after_ns;
        }
    }
    if (rest.first < rest.end)
        *ARRAY_PUSH(comparison->fresh) = rest;
}

int comparison_make(struct comparison *comparison, const char *path, int64_t first_ns, int64_t until_ns,
                    struct catalog *catalog, const struct stored_captures *stored, struct error *err)
{
    struct scan scan = {comparison, catalog, stored, must_calloc(stored->files.count + 1, sizeof *scan.files)};
    struct source *source = files_open(&path, 1, &(struct file_options){.progress = true, .quiet = true}, err);
    const int failed = !source || list_entrances(&scan, first_ns, err) || read_through(&scan, source, until_ns, err);
    list_the_rest(comparison);
    if (source)
        source->close(source);
    for (size_t i = 0; i < stored->files.count; i++)
        free(scan.files[i].samples.items);
    free(scan.files);
    free(scan.entrances.items);
    free(scan.matches.items);
    return failed ? -1 : 0;
}

void comparison_free(struct comparison *comparison)
{
    free(comparison->stored.items);
    free(comparison->fresh.items);
    *comparison = (struct comparison){0};
}
