/* The config's `metrics`: series in /metrics for each value of chosen dimensions. Thread-safe. */
#pragma once

#include "base/settings.h"
#include "correlate/results/results.h"

enum { MAX_LABELLED_DIMENSIONS = 64, MAX_LABELLED_VALUES = 10000 };

struct labelled_dimension {
    char path[NAME_BYTES], name[NAME_BYTES];
    size_t path_index, index;
    int64_t most_values;
};

struct metric_labels {
    size_t count;
    struct labelled_dimension items[MAX_LABELLED_DIMENSIONS];
};

/* `root` is the whole config. */
int metric_labels_read(const struct node *root, const struct path_list *paths, struct metric_labels *labels,
                       struct error *err);

struct exposition;
struct value_metrics;

struct value_metrics *value_metrics_create(const struct metric_labels *labels);
/* Takes NULL. */
void value_metrics_free(struct value_metrics *metrics);
struct results_sink value_metrics_sink(struct value_metrics *metrics);
/* Between calls of the sink. Dimensions that stay, with the same bound, go on counting. */
void value_metrics_follow(struct value_metrics *metrics, const struct metric_labels *labels);
void value_metrics_add(struct value_metrics *metrics, struct exposition *page);
