#include "web/metrics/value_metrics.h"

#include <pthread.h>
#include <string.h>
#include <xxhash.h>

#include "analyze/alerts/selection.h"
#include "base/slot_table.h"
#include "web/metrics/exposition.h"

/* Values past the bound are told apart, to be counted, until there are this many in all. */
enum { MOST_KNOWN_VALUES = 131072 };

static int read_dimension(const struct node *root, const struct node *map, const struct path_list *paths,
                          struct labelled_dimension *dimension, struct error *err)
{
    struct keys {
        const char *path, *by;
        int64_t max_values;
    } keys = {.max_values = 100};
    static const struct setting table[] = {
        {"path", SETTING_NAME, offsetof(struct keys, path), .required = true},
        {"by", SETTING_TEXT, offsetof(struct keys, by), .required = true},
        {"max_values", SETTING_INTEGER, offsetof(struct keys, max_values), .min = 1, .max = MAX_LABELLED_VALUES},
        {0},
    };
    int path, index;
    if (settings_read(map, table, &keys, err) ||
        (path = settings_find_named(node_get(root, "paths"), node_get(map, "path"), err)) < 0 ||
        (index = selection_find_dimension(node_get(map, "by"), keys.by, &paths->items[path], err)) < 0)
        return -1;
    if (strlen(keys.by) >= NAME_BYTES)
        return node_error(node_get(map, "by"), err, "must be at most %d bytes long", NAME_BYTES - 1);
    *dimension =
        (struct labelled_dimension){.path_index = (size_t)path, .index = (size_t)index, .most_values = keys.max_values};
    snprintf(dimension->path, NAME_BYTES, "%s", keys.path);
    snprintf(dimension->name, NAME_BYTES, "%s", keys.by);
    return 0;
}

static bool is_same_dimension(const struct labelled_dimension *a, const struct labelled_dimension *b)
{
    return strcmp(a->path, b->path) == 0 && strcmp(a->name, b->name) == 0;
}

int metric_labels_read(const struct node *root, const struct path_list *paths, struct metric_labels *labels,
                       struct error *err)
{
    const struct node *list = node_get(root, "metrics");
    if (list && list->count > MAX_LABELLED_DIMENSIONS)
        return node_error(list, err, "must be a list of up to %d dimensions", MAX_LABELLED_DIMENSIONS);
    for (labels->count = 0; list && labels->count < list->count; labels->count++) {
        struct labelled_dimension *dimension = &labels->items[labels->count];
        if (read_dimension(root, &list->items[labels->count], paths, dimension, err))
            return -1;
        for (const struct labelled_dimension *earlier = labels->items; earlier < dimension; earlier++)
            if (is_same_dimension(earlier, dimension))
                return node_error(&list->items[labels->count], err, "%s of the path %s is listed twice",
                                  dimension->name, dimension->path);
    }
    return 0;
}

struct value_totals {
    char *label;
    uint64_t statuses[STATUSES];
    struct hop_totals latency;
};

/* A value keeps its series for good, and so does the sum of the others: each of them only ever rises. */
struct dimension_totals {
    struct labelled_dimension settings;
    struct slot_table slots; /* by a hash of the label, in order of coming */
    ARRAY_OF(struct value_totals) values;
    struct value_totals others, absent;
};

struct value_metrics {
    pthread_mutex_t lock;
    size_t count;
    struct dimension_totals *dimensions[MAX_LABELLED_DIMENSIONS];
};

static void dimension_free(struct dimension_totals *dimension)
{
    if (!dimension)
        return;
    for (size_t i = 0; i < dimension->values.count; i++)
        free(dimension->values.items[i].label);
    free(dimension->values.items);
    slot_table_free(&dimension->slots);
    free(dimension);
}

static struct dimension_totals *take_dimension(struct value_metrics *metrics, const struct labelled_dimension *settings)
{
    for (size_t i = 0; i < metrics->count; i++) {
        struct dimension_totals *old = metrics->dimensions[i];
        if (old && is_same_dimension(&old->settings, settings) && old->settings.most_values == settings->most_values) {
            metrics->dimensions[i] = NULL;
            return old;
        }
    }
    struct dimension_totals *dimension = must_calloc(1, sizeof *dimension);
    slot_table_init(&dimension->slots, MOST_KNOWN_VALUES);
    return dimension;
}

void value_metrics_follow(struct value_metrics *metrics, const struct metric_labels *labels)
{
    struct dimension_totals *next[MAX_LABELLED_DIMENSIONS] = {0};
    pthread_mutex_lock(&metrics->lock);
    for (size_t i = 0; i < labels->count; i++) {
        next[i] = take_dimension(metrics, &labels->items[i]);
        next[i]->settings = labels->items[i];
    }
    for (size_t i = 0; i < metrics->count; i++)
        dimension_free(metrics->dimensions[i]);
    memcpy(metrics->dimensions, next, sizeof next);
    metrics->count = labels->count;
    pthread_mutex_unlock(&metrics->lock);
}

struct value_metrics *value_metrics_create(const struct metric_labels *labels)
{
    struct value_metrics *metrics = must_calloc(1, sizeof *metrics);
    pthread_mutex_init(&metrics->lock, NULL);
    value_metrics_follow(metrics, labels);
    return metrics;
}

void value_metrics_free(struct value_metrics *metrics)
{
    if (!metrics)
        return;
    for (size_t i = 0; i < metrics->count; i++)
        dimension_free(metrics->dimensions[i]);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics);
}

/* A bracket at its start is escaped, so that no value from the wire can pass for (other) or (none). */
static int slot_of_label(struct dimension_totals *dimension, const char *text, size_t length)
{
    struct buffer label = {0};
    const size_t skipped = length && text[0] == '(';
    buffer_printf(&label, "%s", skipped ? "\\x28" : "");
    text_append_printable(&label, text + skipped, length - skipped);
    const uint64_t key = XXH3_64bits(buffer_text(&label), label.length);
    int slot = slot_table_find(&dimension->slots, key);
    if (slot == NO_SLOT && dimension->slots.count < MOST_KNOWN_VALUES) {
        bool reused;
        slot = slot_table_claim(&dimension->slots, key, &reused);
        if (slot < dimension->settings.most_values)
            *ARRAY_PUSH(dimension->values) = (struct value_totals){must_strdup(buffer_text(&label))};
    }
    buffer_free(&label);
    return slot;
}

static struct value_totals *totals_of(struct dimension_totals *dimension, const char *text, size_t length)
{
    if (!text)
        return &dimension->absent;
    int slot = slot_table_find(&dimension->slots, XXH3_64bits(text, length)); /* most values are their own label */
    slot = slot == NO_SLOT ? slot_of_label(dimension, text, length) : slot;
    return slot != NO_SLOT && (size_t)slot < dimension->values.count ? &dimension->values.items[slot]
                                                                     : &dimension->others;
}

static void count_journeys(struct dimension_totals *dimension, const struct journey_batch *batch)
{
    const size_t last = batch->path->step_count - 1;
    for (size_t i = 0; i < batch->count; i++) {
        size_t length;
        const char *text = journey_value_text(batch, i, dimension->settings.index, &length);
        struct value_totals *totals = totals_of(dimension, text, length);
        const int64_t *times = journey_times(batch, i);
        totals->statuses[batch->journeys[i].status]++;
        if (times[last] < 0 || batch->journeys[i].first_own_step > last)
            continue;
        totals->latency.count++;
        totals->latency.sum_ns += (double)(times[last] - times[0]);
        totals->latency.octaves[octave_of(histogram_bucket(times[last] - times[0]))]++;
    }
}

/* Only the thread that has the sink changes the list, so it needs the lock only to count. */
static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct value_metrics *metrics = context;
    for (size_t i = 0; i < metrics->count; i++) {
        if (metrics->dimensions[i]->settings.path_index != batch->path_index)
            continue;
        pthread_mutex_lock(&metrics->lock);
        count_journeys(metrics->dimensions[i], batch);
        pthread_mutex_unlock(&metrics->lock);
    }
}

struct results_sink value_metrics_sink(struct value_metrics *metrics)
{
    return (struct results_sink){.context = metrics, .journeys = take_journeys};
}

static void add_value(struct exposition *page, const struct labelled_dimension *dimension, const char *label,
                      const struct value_totals *totals)
{
    static const struct metric_kind kind = {"value_latency_seconds", "histogram",
                                            "Total latencies since the start, by a dimension's value"};
    for (int status = 0; status < STATUSES; status++) {
        exposition_labels(page, "path", dimension->path, "dimension", dimension->name, "value", label, "status",
                          journey_status_name(status), NULL);
        exposition_counter(page, "value_journeys_total", "Journeys that ended, by a dimension's value",
                           totals->statuses[status]);
    }
    exposition_labels(page, "path", dimension->path, "dimension", dimension->name, "value", label, NULL);
    exposition_histogram(page, kind, &totals->latency);
}

/* From a copy, so that a scrape does not hold the results up. Labels stay: a reload waits for requests. */
static void add_dimension(struct value_metrics *metrics, size_t index, struct exposition *page)
{
    pthread_mutex_lock(&metrics->lock);
    const struct dimension_totals copy = *metrics->dimensions[index];
    struct value_totals *values = must_calloc(copy.values.count + 1, sizeof *values);
    for (size_t i = 0; i < copy.values.count; i++)
        values[i] = copy.values.items[i];
    pthread_mutex_unlock(&metrics->lock);
    for (size_t i = 0; i < copy.values.count; i++)
        add_value(page, &copy.settings, values[i].label, &values[i]);
    free(values);
    add_value(page, &copy.settings, "(other)", &copy.others);
    add_value(page, &copy.settings, "(none)", &copy.absent);
    exposition_labels(page, "path", copy.settings.path, "dimension", copy.settings.name, NULL);
    exposition_gauge(page, "values_labelled", "Values that have series of their own", (int64_t)copy.values.count);
    exposition_gauge(page, "values_unlabelled", "Values past max_values, which are summed as (other)",
                     (int64_t)(copy.slots.count - copy.values.count));
}

void value_metrics_add(struct value_metrics *metrics, struct exposition *page)
{
    for (size_t i = 0; i < metrics->count; i++)
        add_dimension(metrics, i, page);
}
