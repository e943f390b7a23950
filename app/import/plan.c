#include "app/import/plan.h"

#include <inttypes.h>

#include "app/runtime/file_bias.h"
#include "base/json.h"

/* Stored results are known only to the second, and two devices never begin and end at the same instant. */
#define ROUGHLY_NS (2 * NS_PER_S)

/* What this import has of one stored capture. */
struct relation {
    int64_t first_ns; /* of the capture */
    size_t files, whole_files;
    const char *shared_path; /* a file of ours that has some of its packets */
    bool overlaps, is_replaced;
};

struct planner {
    struct import_plan *plan;
    struct reading *reading;
    const struct config *config;
    const struct import_choices *choices;
    struct stored_captures stored;
    struct relation *relations;     /* for each stored capture */
    size_t *capture_of;             /* for each stored file */
    struct comparison *comparisons; /* for each file of ours */
    struct stretch all, fresh;      /* the periods of all our packets and of the new ones, with the biases */
    bool has_uncompared;
};

static void add_hash(cJSON *parent, const char *key, uint64_t hash)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIx64, hash);
    json_add_text(parent, key, text);
}

static uint64_t hash_of_item(const struct config *config, const char *key, size_t index)
{
    return node_fingerprint(node_item(node_get(config->root, key), index));
}

/* Objectives change nothing that is stored. */
static uint64_t hash_of_path(const struct config *config, size_t index)
{
    const struct node *path = node_item(node_get(config->root, "paths"), index);
    struct node rest = {.kind = NODE_MAP, .items = must_calloc(path->count, sizeof *rest.items)};
    for (size_t i = 0; i < path->count; i++)
        if (strcmp(path->items[i].key, "objectives") != 0)
            rest.items[rest.count++] = path->items[i];
    const uint64_t hash = node_fingerprint(&rest);
    free(rest.items);
    return hash;
}

struct config_hashes plan_hash_config(const struct config *config)
{
    cJSON *paths = cJSON_CreateObject(), *streams = cJSON_CreateObject();
    for (size_t i = 0; i < config->streams.count; i++)
        add_hash(streams, config->streams.items[i].name, hash_of_item(config, "streams", i));
    for (size_t i = 0; i < config->paths.count; i++) {
        const struct path_settings *path = &config->paths.items[i];
        uint64_t definition = hash_of_path(config, i);
        for (size_t step = 0; step < path->step_count; step++)
            EACH_STREAM(stream, &path->steps[step].match.streams)
                definition += hash_of_item(config, "streams", stream);
        cJSON *json = json_add_object(paths, path->name);
        add_hash(json, "definition", definition);
        add_hash(json, "shape", path_fingerprint(path));
    }
    const struct config_hashes hashes = {cJSON_PrintUnformatted(paths), cJSON_PrintUnformatted(streams)};
    cJSON_Delete(paths);
    cJSON_Delete(streams);
    return hashes;
}

static void widen(struct stretch *period, const struct stretch *packets, int64_t bias_ns)
{
    period->first_ns = min_ns(period->first_ns, packets->first_ns + bias_ns);
    period->last_ns = max_ns(period->last_ns, packets->last_ns + bias_ns);
    period->end += packets->end - packets->first;
}

/* Packets may be out of order by `lateness`, so files that follow one another may seem to overlap by that much. */
static bool overlaps(const struct planner *planner, const struct stretch *ours, int64_t bias_ns,
                     const struct capture_file *file)
{
    const int64_t first_ns = ours->first_ns + bias_ns, last_ns = ours->last_ns + bias_ns;
    const int64_t since_ns = file->first_ns + file->bias_ns, until_ns = file->last_ns + file->bias_ns;
    const int64_t shared_ns = min_ns(last_ns, until_ns) - max_ns(first_ns, since_ns);
    const int64_t slack_ns =
        min_ns(planner->config->lateness_ns, (max_ns(last_ns, until_ns) - min_ns(first_ns, since_ns)) / 2);
    return shared_ns > slack_ns || (first_ns > since_ns && last_ns < until_ns - slack_ns);
}

static void relate_files(struct planner *planner)
{
    const struct stored_captures *stored = &planner->stored;
    planner->relations = must_calloc(stored->captures.count + 1, sizeof *planner->relations);
    planner->capture_of = must_calloc(stored->files.count + 1, sizeof *planner->capture_of);
    /* Both lists are in about the same order. */
    for (size_t i = 0, at = 0; i < stored->files.count; i++) {
        const struct capture_file *file = &stored->files.items[i];
        while (stored->captures.items[at].id != file->capture)
            at = at + 1 < stored->captures.count ? at + 1 : 0;
        struct relation *relation = &planner->relations[planner->capture_of[i] = at];
        relation->first_ns = min_ns(relation->files++ ? relation->first_ns : INT64_MAX, file->first_ns + file->bias_ns);
    }
}

static int compare_files(struct planner *planner, struct catalog *catalog, struct error *err)
{
    bool *is_whole = must_calloc(planner->stored.files.count + 1, sizeof *is_whole);
    int failed = 0;
    for (size_t i = 0; i < planner->reading->count && !failed; i++) {
        struct file_reading *file = &planner->reading->files[i];
        struct comparison *comparison = &planner->comparisons[i];
        const int64_t until_ns = planner->choices->until_ns ? planner->choices->until_ns - file->bias_ns : INT64_MAX;
        failed = comparison_make(comparison, file->path, file->first_ns, until_ns, catalog, &planner->stored, err);
        file->end = comparison->all.end;
        if (!comparison->all.first_ns)
            continue;
        widen(&planner->all, &comparison->all, file->bias_ns);
        for (size_t n = 0; n < comparison->fresh.count; n++)
            widen(&planner->fresh, &comparison->fresh.items[n], file->bias_ns);
        for (size_t n = 0; n < comparison->stored.count; n++) {
            const struct stored_stretch *stretch = &comparison->stored.items[n];
            struct relation *relation = &planner->relations[planner->capture_of[stretch->file]];
            relation->shared_path = file->path;
            relation->whole_files += stretch->is_whole && !is_whole[stretch->file];
            is_whole[stretch->file] |= stretch->is_whole;
        }
        for (size_t n = 0; n < planner->stored.files.count; n++)
            planner->relations[planner->capture_of[n]].overlaps |=
                overlaps(planner, &comparison->all, file->bias_ns, &planner->stored.files.items[n]);
    }
    free(is_whole);
    return failed;
}

/* The latest capture that ends where the new packets begin, or before. Among those about as late, one with a snapshot.
 */
static const struct stored_capture *find_earlier(const struct planner *planner)
{
    const int64_t slack_ns = planner->config->lateness_ns;
    const struct stored_capture *latest = NULL;
    for (size_t i = planner->stored.captures.count; i--;) {
        const struct stored_capture *capture = &planner->stored.captures.items[i];
        if (planner->relations[i].is_replaced || capture->last_ns > planner->fresh.first_ns + slack_ns ||
            planner->relations[i].first_ns > planner->fresh.last_ns)
            continue;
        latest = latest ?: capture;
        if (capture->last_ns < latest->last_ns - slack_ns)
            break;
        if (capture->has_snapshot)
            return capture;
    }
    return NULL;
}

/* Whether all that is stored comes before all that is new, so that the earlier capture's snapshot stands for it. */
static bool only_goes_on(const struct planner *planner)
{
    for (size_t i = 0; i < planner->stored.captures.count; i++) {
        const struct stored_capture *capture = &planner->stored.captures.items[i];
        if (planner->relations[i].shared_path &&
            (!capture->has_our_paths || capture->last_ns > planner->fresh.first_ns + planner->config->lateness_ns))
            return false;
    }
    for (size_t i = 0; i < planner->reading->count; i++) {
        const struct comparison *file = &planner->comparisons[i];
        if (file->fresh.count > 1 || (file->fresh.count && file->fresh.items[0].end < file->all.end))
            return false;
    }
    return find_earlier(planner) != NULL;
}

/* A journey that spans two captures is stored with the later, so neither can go alone. Returns one that had to stay. */
static const struct stored_capture *spare_neighbours(struct planner *planner)
{
    const struct stored_capture *captures = planner->stored.captures.items, *spared = NULL;
    const size_t count = planner->stored.captures.count;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t later = 0; later < count; later++) {
            if (!captures[later].follows)
                continue;
            size_t earlier = later, steps = 0;
            while (steps < count && captures[earlier].id != captures[later].follows)
                earlier = (later + count - ++steps) % count;
            struct relation *a = steps < count ? &planner->relations[earlier] : &(struct relation){0};
            struct relation *b = &planner->relations[later];
            if (a->is_replaced == b->is_replaced)
                continue;
            spared = spared ?: &captures[a->is_replaced ? earlier : later];
            a->is_replaced = b->is_replaced = false;
            changed = true;
        }
    }
    return spared;
}

/* A capture whose every packet we have, with more around it, is best stored afresh: that leaves no seam. */
static void replace_what_is_contained(struct planner *planner)
{
    for (size_t i = 0; i < planner->stored.captures.count; i++) {
        const struct stored_capture *capture = &planner->stored.captures.items[i];
        planner->relations[i].is_replaced = planner->relations[i].whole_files == planner->relations[i].files &&
                                            capture->has_only_ours && !capture->changed_path[0] && capture->is_intact;
    }
    spare_neighbours(planner);
}

static int replace_what_overlaps(struct planner *planner, struct error *err)
{
    const char *name = planner->config->name;
    if (planner->has_uncompared)
        return error_set(err,
                         "'%s' has results of this period that cannot be replaced, since no import of a file by this "
                         "release stored them. Add --fill to leave those, or give another 'name' in the config",
                         name);
    for (size_t i = 0; i < planner->stored.captures.count; i++) {
        struct relation *relation = &planner->relations[i];
        const int64_t last_ns = planner->stored.captures.items[i].last_ns;
        relation->is_replaced = relation->overlaps || relation->shared_path;
        if (relation->is_replaced &&
            (relation->first_ns < planner->all.first_ns - ROUGHLY_NS || last_ns > planner->all.last_ns + ROUGHLY_NS))
            return error_set(err,
                             "an import is replaced only as a whole, and '%s' has one from %s to %s. Name captures "
                             "for all of that period",
                             name, format_instant(relation->first_ns).text, format_instant(last_ns).text);
    }
    const struct stored_capture *spared = spare_neighbours(planner);
    return !spared ? 0
                   : error_set(err,
                               "imports that continue one another are replaced only together, and the one of '%s' "
                               "that ends at %s has such a neighbour. Name the captures of the whole series",
                               name, format_instant(spared->last_ns).text);
}

/* New packets in a stored period may be the same traffic with other stamps, or other traffic: nothing can tell. */
static int check_periods(struct planner *planner, struct error *err)
{
    for (size_t i = 0; i < planner->reading->count; i++) {
        const struct file_reading *ours = &planner->reading->files[i];
        for (size_t part = 0; part < planner->comparisons[i].fresh.count; part++) {
            const struct stretch *fresh = &planner->comparisons[i].fresh.items[part];
            for (size_t n = 0; n < planner->stored.files.count; n++) {
                const struct capture_file *file = &planner->stored.files.items[n];
                if (planner->relations[planner->capture_of[n]].is_replaced ||
                    !overlaps(planner, fresh, ours->bias_ns, file))
                    continue;
                planner->plan->refused_path = ours->path;
                return error_set(err,
                                 "%s: '%s' has other packets from %s to %s, and these may be the same traffic. Name "
                                 "all the captures of that period in one command, with --replace; or give --fill to "
                                 "store only the seconds that have nothing; or another 'name' in the config to keep "
                                 "both",
                                 ours->path, planner->config->name, format_instant(file->first_ns).text,
                                 format_instant(file->last_ns).text);
            }
        }
    }
    return 0;
}

/* Sets `repeats` if a packet that is to be decoded is one of a capture that stays. */
static int check_repeats(struct planner *planner, bool *repeats, struct error *err)
{
    for (size_t i = 0; i < planner->reading->count; i++) {
        const struct file_reading *ours = &planner->reading->files[i];
        const struct comparison *comparison = &planner->comparisons[i];
        for (size_t n = 0; n < comparison->stored.count; n++) {
            const struct stored_stretch *stretch = &comparison->stored.items[n];
            const size_t index = planner->capture_of[stretch->file];
            const struct stored_capture *capture = &planner->stored.captures.items[index];
            if (planner->relations[index].is_replaced || stretch->packets.end <= ours->first ||
                ours->first == ours->end)
                continue;
            *repeats = true;
            if (stretch->packets.last_ns + ours->bias_ns >= planner->all.last_ns)
                planner->plan->may_be_continued = false;
            if (!capture->changed_path[0] || planner->choices->fills)
                continue;
            planner->plan->refused_path = ours->path;
            return error_set(err,
                             "%s: '%s' has these packets from a config in which the path %s was otherwise. Give "
                             "--replace to store them afresh, or another 'name' in the config to keep both",
                             ours->path, planner->config->name, capture->changed_path);
        }
    }
    return 0;
}

static void pass_over_beginnings(struct planner *planner)
{
    for (size_t i = 0; i < planner->reading->count; i++) {
        const struct comparison *comparison = &planner->comparisons[i];
        planner->reading->files[i].first =
            comparison->fresh.count ? comparison->fresh.items[0].first : comparison->all.end;
    }
}

static int fit_in(struct planner *planner, struct error *err)
{
    struct import_plan *plan = planner->plan;
    const struct import_choices *choices = planner->choices;
    const bool has_fresh = planner->fresh.end > 0;
    const bool skips = !choices->replaces && has_fresh && (choices->only_new || only_goes_on(planner));
    if (skips)
        pass_over_beginnings(planner);
    else if (choices->replaces && replace_what_overlaps(planner, err))
        return -1;
    else if (!choices->replaces && has_fresh && !planner->has_uncompared)
        replace_what_is_contained(planner);
    for (size_t i = 0; i < planner->stored.captures.count; i++)
        if (planner->relations[i].is_replaced)
            *ARRAY_PUSH(plan->replaced) = planner->stored.captures.items[i].id;
    if (check_periods(planner, err)) {
        *plan = choices->fills ? (struct import_plan){{.fills = true}, plan->replaced} : *plan;
        return choices->fills ? 0 : -1;
    }
    bool repeats = false;
    if (check_repeats(planner, &repeats, err))
        return -1;
    plan->terms.is_repeat = repeats && !has_fresh;
    /* A refusal on the way would leave the earlier capture without its tail. */
    const bool begins_afresh = skips || (has_fresh && planner->fresh.first_ns == planner->all.first_ns);
    const struct stored_capture *earlier = begins_afresh && !planner->has_uncompared ? find_earlier(planner) : NULL;
    plan->earlier = earlier ? *earlier : plan->earlier;
    plan->terms.apart_until_ns = !repeats ? INT64_MAX : earlier ? earlier->last_ns : 0;
    return 0;
}

static int plan_with_stored(struct planner *planner, const struct config_hashes *hashes, struct catalog *catalog,
                            int64_t first_ns, struct error *err)
{
    struct import_plan *plan = planner->plan;
    const struct stored_captures *stored = &planner->stored;
    bool can_compare = true;
    for (size_t i = 0; i < planner->reading->count; i++)
        can_compare &= planner->reading->files[i].can_read_again;
    const int64_t last_ns = stored->captures.count ? stored->captures.items[stored->captures.count - 1].last_ns : 0;
    const bool comes_last = last_ns < first_ns + (can_compare ? 0 : planner->config->lateness_ns) &&
                            stored->last_ns < first_ns + ROUGHLY_NS;
    if (planner->reading->has_traces || (!comes_last && !can_compare))
        return planner->choices->replaces ? error_set(err, "--replace needs capture files, not a pipe or a trace") : 0;
    plan->terms.is_compared = plan->may_be_continued = true;
    relate_files(planner);
    if (comes_last && !planner->choices->until_ns) {
        planner->fresh = (struct stretch){.first_ns = plan->first_ns = first_ns, INT64_MAX};
        const struct stored_capture *earlier = find_earlier(planner);
        plan->earlier = earlier ? *earlier : plan->earlier;
        plan->terms.apart_until_ns = INT64_MAX;
        return 0;
    }
    if (compare_files(planner, catalog, err) ||
        (planner->all.end && !planner->choices->fills &&
         catalog_has_uncompared(catalog, hashes, planner->all.first_ns, planner->all.last_ns, &planner->has_uncompared,
                                err)))
        return -1;
    plan->first_ns = planner->fresh.first_ns;
    return fit_in(planner, err);
}

int plan_make(struct import_plan *plan, struct reading *reading, const struct config *config,
              const struct config_hashes *hashes, const struct import_choices *choices, struct catalog *catalog,
              struct error *err)
{
    const struct stretch none = {.first_ns = INT64_MAX};
    struct planner planner = {plan, reading, config, choices, .all = none, .fresh = none};
    int64_t first_ns = INT64_MAX;
    for (struct file_reading *file = reading->files; file < reading->files + reading->count; file++) {
        file->bias_ns = file_bias(config, file->path);
        first_ns = file->first_ns == TIME_NONE ? first_ns : min_ns(first_ns, file->first_ns + file->bias_ns);
    }
    plan->terms.fills = choices->fills;
    if (first_ns == INT64_MAX)
        return 0;
    planner.comparisons = must_calloc(reading->count, sizeof *planner.comparisons);
    const int failed = catalog_list(catalog, hashes, first_ns - config->lateness_ns, &planner.stored, err) ||
                       plan_with_stored(&planner, hashes, catalog, first_ns, err);
    for (size_t i = 0; i < reading->count; i++)
        comparison_free(&planner.comparisons[i]);
    free(planner.comparisons);
    free(planner.relations);
    free(planner.capture_of);
    stored_captures_free(&planner.stored);
    return failed ? -1 : 0;
}

void plan_free(struct import_plan *plan)
{
    free(plan->replaced.items);
}
