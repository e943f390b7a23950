#include "app/import/importer.h"

#include "app/import/seam.h"
#include "base/log.h"

/* Fewer packets than this say too little of how long the traffic's silences are. */
enum { FEW_PACKETS = 1000 };

struct importer {
    const struct config *config;
    const char *const *paths;
    struct import_choices choices;
    struct config_hashes hashes;
    struct reading reading;
    struct import_plan plan;
    struct replay *replay;
    struct store *store;
    struct alerts *alerts;
};

struct importer *importer_open(const struct config *config, const struct replay_options *options,
                               const struct import_choices *choices, struct error *err)
{
    struct importer *importer = must_calloc(1, sizeof *importer);
    *importer = (struct importer){config, options->paths, *choices, plan_hash_config(config)};
    reading_init(&importer->reading, options->paths, options->path_count);
    struct replay_options sifted = *options;
    sifted.sieve = &importer->reading.sieve;
    if ((importer->replay = replay_open(config, &sifted, err)))
        return importer;
    importer_free(importer);
    return NULL;
}

void importer_free(struct importer *importer)
{
    if (!importer)
        return;
    replay_free(importer->replay);
    plan_free(&importer->plan);
    reading_free(&importer->reading);
    free((char *)importer->hashes.paths);
    free((char *)importer->hashes.streams);
    free(importer);
}

/* Gets its snapshot, or else sets the plan to continue nothing. */
static int fetch_earlier(struct importer *importer, struct snapshot *snapshot, bool *is_blind, struct error *err)
{
    struct import_plan *plan = &importer->plan;
    struct buffer packed = {0};
    if (catalog_read_snapshot(store_catalog(importer->store), plan->earlier.id, &packed, err))
        return -1;
    struct error why;
    const bool is_sound = snapshot_unpack(snapshot, packed.data, packed.length, &why) == 0;
    buffer_free(&packed);
    const enum seam seam =
        is_sound ? seam_judge(importer->config, plan, &importer->reading, importer->paths, snapshot) : SEAM_APART;
    const int64_t gap_ns = plan->first_ns - plan->earlier.last_ns;
    if (!is_sound) {
        log_warning("the earlier capture is not continued, because its state cannot be read: %s", why.text);
        snapshot->bytes.length = 0;
    } else if (seam != SEAM_UNBROKEN && gap_ns < 3600 * NS_PER_S) {
        log_note("packets may be missing in the %s after %s, so nobody is blamed for what was lost in that time",
                 format_duration(gap_ns).text, format_instant(plan->earlier.last_ns).text);
    }
    *is_blind = seam == SEAM_BLIND;
    plan->earlier.id = seam == SEAM_APART ? 0 : plan->earlier.id;
    return 0;
}

static int begin(struct importer *importer, struct error *err)
{
    struct import_plan *plan = &importer->plan;
    struct catalog *catalog = store_catalog(importer->store);
    struct snapshot snapshot = {0};
    bool is_blind = false;
    int failed =
        plan_make(plan, &importer->reading, importer->config, &importer->hashes, &importer->choices, catalog, err) ||
        (plan->earlier.id && fetch_earlier(importer, &snapshot, &is_blind, err)) ||
        catalog_begin(catalog, &importer->hashes, plan->replaced.items, plan->replaced.count, &plan->earlier.id,
                      is_blind, err);
    store_set_terms(importer->store, &plan->terms);
    if (failed)
        error_prefix(err, "nothing was stored");
    else if (plan->replaced.count)
        log_note("this takes the place of %zu earlier import%s", plan->replaced.count,
                 plan->replaced.count == 1 ? "" : "s");
    if (!failed && plan->earlier.id) {
        snapshot_rewind(&snapshot, RESUME_NEXT_FILE);
        alerts_carry(importer->alerts, &snapshot);
        store_snapshot(importer->store, &snapshot);
        snapshot_rewind(&snapshot, is_blind ? RESUME_RESTART : RESUME_NEXT_FILE);
        failed = replay_restore(importer->replay, &snapshot, err);
    }
    /* An order may stay open for days, so it goes on however long the break. */
    if (!failed && snapshot.bytes.length) {
        snapshot_rewind(&snapshot, plan->earlier.id && !is_blind ? RESUME_NEXT_FILE : RESUME_RESTART);
        store_carry_orders(importer->store, &snapshot);
    }
    snapshot_free(&snapshot);
    return failed ? -1 : 0;
}

static int record_files(struct importer *importer, struct error *err)
{
    const struct reading *reading = &importer->reading;
    const struct stored_capture *earlier = &importer->plan.earlier;
    const int64_t silence_ns =
        max_ns(reading->silence_ns, earlier->id && reading->taken < FEW_PACKETS ? earlier->silence_ns : 0);
    int failed = 0;
    for (size_t i = 0; i < reading->count && !failed; i++) {
        struct file_reading *file = &reading->files[i];
        if (!file->taken.first_ns)
            continue;
        struct buffer samples = {0};
        samples_pack(&file->samples, &file->taken, &samples);
        const struct capture_file record = {0,
                                            (int)i,
                                            file->taken.first_ns,
                                            max_ns(file->taken.first_ns, file->taken.last_ns),
                                            file->bias_ns,
                                            file->samples.items[0].hash};
        failed = catalog_add_file(store_catalog(importer->store), &record, &samples, silence_ns, err);
        buffer_free(&samples);
    }
    return failed;
}

static int pause_for_next_file(struct importer *importer, struct error *err)
{
    struct snapshot snapshot = {0};
    struct buffer packed = {0};
    alerts_expect_pause(importer->alerts);
    store_expect_pause(importer->store);
    replay_pause(importer->replay, &snapshot);
    alerts_carry(importer->alerts, &snapshot);
    store_snapshot(importer->store, &snapshot);
    store_carry_orders(importer->store, &snapshot);
    snapshot_pack(&snapshot, &packed);
    const int failed =
        store_begin_tail(importer->store, &packed, err) || replay_go_on(importer->replay, &snapshot, err);
    buffer_free(&packed);
    snapshot_free(&snapshot);
    return failed ? -1 : 0;
}

int importer_run(struct importer *importer, struct store *store, struct alerts *alerts, struct error *err)
{
    importer->store = store;
    importer->alerts = alerts;
    const struct import_plan *plan = &importer->plan;
    if (begin(importer, err) || replay_read(importer->replay, err) ||
        (plan->terms.is_compared && record_files(importer, err)) ||
        (plan->may_be_continued && pause_for_next_file(importer, err))) {
        store_give_up(store);
        return -1;
    }
    if (!store_has_failed(store))
        replay_end(importer->replay);
    alerts_finish(alerts);
    return 0;
}

const char *importer_refused_path(const struct importer *importer)
{
    return importer->plan.refused_path;
}

uint64_t importer_passed_packets(const struct importer *importer)
{
    uint64_t count = 0;
    for (size_t i = 0; i < importer->reading.count; i++)
        count += importer->reading.files[i].first;
    return count;
}
