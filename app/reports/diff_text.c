#include <stdio.h>

#include "app/reports/report_text.h"

static void add_difference(struct buffer *rows, const cJSON *row)
{
    buffer_printf(rows, "%s\t[%s, %s]", duration_cell(json_number(row, "delta_ns"), "+").text,
                  duration_cell(json_number(row, "low_ns"), "+").text,
                  duration_cell(json_number(row, "high_ns"), "+").text);
}

static void add_words(struct buffer *rows, const char *name)
{
    for (; *name; name++)
        *buffer_extend(rows, 1) = *name == '_' ? ' ' : *name;
}

static void add_counts(struct buffer *rows, const cJSON *row)
{
    buffer_printf(rows, "\t%.5g -> %.5g", json_number(row, "calls_before"), json_number(row, "calls_after"));
    if (json_member(row, "self_instructions_before"))
        buffer_printf(rows, "\t%.6g -> %.6g", json_number(row, "self_instructions_before"),
                      json_number(row, "self_instructions_after"));
}

static void print_changes(const char *title, const cJSON *list, size_t limit)
{
    size_t count = (size_t)cJSON_GetArraySize(list), shown = 0;
    if (!count)
        return;
    printf("\n%s\n", title);
    struct buffer rows = {0};
    buffer_printf(&rows, "change\tinterval\tcalls%s\tcause\tcall path\n",
                  json_member(list->child, "self_instructions_before") ? "\town instructions" : "");
    for (const cJSON *row = list->child; row && shown < limit; row = row->next, shown++) {
        add_difference(&rows, row);
        add_counts(&rows, row);
        buffer_printf(&rows, "\t");
        add_words(&rows, json_string(row, "cause"));
        for (const cJSON *first = json_member(row, "path")->child, *name = first; name; name = name->next)
            buffer_printf(&rows, "%s%s", name == first ? "\t" : " > ", name->valuestring);
        buffer_printf(&rows, "\n");
    }
    finish_table(&rows, SIZE_MAX, count - shown);
}

static void print_function_changes(const cJSON *list, size_t limit)
{
    struct buffer rows = {0};
    size_t shown = 0;
    const cJSON *row;
    cJSON_ArrayForEach(row, list)
    {
        if (!cJSON_IsTrue(json_member(row, "significant")) || shown++ >= limit)
            continue;
        if (shown == 1)
            buffer_printf(&rows, "own time\tinterval\tcalls%s\twith callees\tpaths\tfunction\n",
                          json_member(row, "self_instructions_before") ? "\town instructions" : "");
        add_difference(&rows, row);
        add_counts(&rows, row);
        buffer_printf(&rows, "\t%s\t%.0f\t%s\n", duration_cell(json_number(row, "total_delta_ns"), "+").text,
                      json_number(row, "paths"), json_string(row, "name"));
    }
    if (shown)
        puts("\nBy function, over all its paths:");
    finish_table(&rows, SIZE_MAX, shown > limit ? shown - limit : 0);
}

void print_call_diff(const cJSON *report, size_t rows)
{
    const cJSON *total = json_member(report, "total"), *before = json_member(report, "before"),
                *after = json_member(report, "after");
    bool rooted = *json_string(report, "root");
    printf("%s: %s takes %s, against %s before", json_string(report, "verdict"),
           rooted ? json_string(report, "root") : "the trace", duration_cell(json_number(total, "after_ns"), "").text,
           duration_cell(json_number(total, "before_ns"), "").text);
    if (json_number(total, "before_ns") > 0)
        printf(" (%+.1f%%)", 100 * json_number(total, "delta_ns") / json_number(total, "before_ns"));
    printf("\nBeyond the noise: %s. Threshold: %s. Runs: %.0f and %.0f.",
           duration_cell(json_number(report, "significant_ns"), "+").text,
           duration_cell(json_number(report, "threshold_ns"), "").text, json_number(before, "runs"),
           json_number(after, "runs"));
    if (rooted)
        printf(" Invocations: %.0f and %.0f.", json_number(before, "invocations"), json_number(after, "invocations"));
    putchar('\n');
    print_changes(rooted ? "Changes for each invocation, with 99% intervals:" : "Changes, with 99% intervals:",
                  json_member(report, "changes"), rows);
    print_function_changes(json_member(report, "functions"), rows);
    if (!json_member(report, "changes")->child)
        print_changes("The largest differences, all within the noise:", json_member(report, "within_noise"),
                      rows < 5 ? rows : 5);
    print_notes(report);
}

static void add_hop_rows(struct buffer *rows, const cJSON *hop)
{
    for (const char *const *metric = (const char *const[]){"p50", "p99", NULL}; *metric; metric++) {
        const cJSON *figure = json_member(hop, *metric);
        if (cJSON_IsTrue(json_member(hop, "total")))
            buffer_printf(rows, "total");
        else
            buffer_printf(rows, "%s > %s", json_string(hop, "from"), json_string(hop, "to"));
        buffer_printf(rows, "\t%s\t%.0f\t%.0f", *metric, json_number(hop, "count_before"),
                      json_number(hop, "count_after"));
        if (cJSON_IsObject(figure)) {
            add_duration_cell(rows, json_number(figure, "before_ns"));
            add_duration_cell(rows, json_number(figure, "after_ns"));
            buffer_printf(rows, "\t");
            add_difference(rows, figure);
            buffer_printf(rows, "\t");
            add_words(rows, json_string(figure, "verdict"));
        }
        buffer_printf(rows, "\n");
    }
}

void print_hop_diff(const cJSON *report)
{
    const cJSON *path, *hop;
    puts(json_string(report, "verdict"));
    cJSON_ArrayForEach(path, json_member(report, "paths"))
    {
        struct buffer rows = {0};
        printf("\n%s\n", json_string(path, "name"));
        buffer_printf(&rows, "hop\t\tcount before\tcount after\tbefore\tafter\tchange\t99%% interval\tverdict\n");
        cJSON_ArrayForEach(hop, json_member(path, "hops")) add_hop_rows(&rows, hop);
        finish_table(&rows, 2, 0);
    }
    print_notes(report);
}
