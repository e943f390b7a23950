#include <math.h>
#include <stdio.h>
#include <string.h>

#include "app/reports/report_text.h"
#include "base/array.h"

enum { NAME_COLUMNS = 72, DEEPEST_INDENT = 24, SLOWEST_SHOWN = 3 };

static void add_name(struct buffer *rows, const cJSON *row)
{
    double depth = json_member(row, "depth") ? json_number(row, "depth") : 0;
    const char *name = json_string(row, "name");
    int length = (int)strnlen(name, NAME_COLUMNS);
    while ((name[length] & 0xC0) == 0x80)
        length--;
    buffer_printf(rows, "%*s", 2 * (int)fmin(depth, DEEPEST_INDENT), "");
    if (depth > DEEPEST_INDENT)
        buffer_printf(rows, "[%.0f] ", depth);
    buffer_printf(rows, "%.*s%s", length, name, name[length] ? "..." : "");
}

static int descending(const void *a, const void *b)
{
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* Each row's weight is the most that it or any row beneath it took, so that a row which is shown has its parents. */
static double *weigh_rows(const cJSON *list, size_t count)
{
    double *weights = must_calloc(count + 1, sizeof *weights);
    size_t *path = must_calloc(count + 1, sizeof *path), index = 0;
    const cJSON *row;
    cJSON_ArrayForEach(row, list)
    {
        size_t depth = json_member(row, "depth") ? (size_t)json_number(row, "depth") : 0;
        double weight = json_member(row, "depth") ? json_number(row, "total_ns") : -(double)index;
        weights[path[depth] = index++] = weight;
        while (depth-- && weights[path[depth]] < weight)
            weights[path[depth]] = weight;
    }
    free(path);
    return weights;
}

static void add_figures(struct buffer *rows, const cJSON *row, double divisor, bool instructions)
{
    double calls = json_number(row, "calls"), incomplete = json_number(row, "incomplete");
    add_name(rows, row);
    buffer_printf(rows, "%s\t%.0f", incomplete > 0 ? " *" : "", calls);
    if (divisor > 0)
        buffer_printf(rows, "\t%.4g", calls / divisor);
    /* The sums are of the timed calls alone, so for a mean those stand in for the rest. */
    double timed = json_number(row, "timed_calls"), share = !timed ? NAN : divisor > 0 ? calls / timed / divisor : 1;
    add_duration_cell(rows, json_number(row, "total_ns") * share);
    add_duration_cell(rows, json_number(row, "self_ns") * share);
    add_duration_cell(rows, json_number(row, "p50_ns"));
    add_duration_cell(rows, json_number(row, "p99_ns"));
    add_duration_cell(rows, json_number(row, "max_ns"));
    if (instructions)
        buffer_printf(rows, timed ? "\t%.0f" : "\t-", json_number(row, "instructions") * share);
    buffer_printf(rows, "\n");
}

static void print_figures(const char *title, const cJSON *list, double divisor, size_t limit)
{
    size_t count = (size_t)cJSON_GetArraySize(list), index = 0, shown = 0;
    double *weights = weigh_rows(list, count), *sorted = weigh_rows(list, count);
    qsort(sorted, count, sizeof *sorted, descending);
    size_t heavier = 0;
    double least = limit < count ? sorted[limit - 1] : -INFINITY;
    while (heavier < count && sorted[heavier] > least)
        heavier++;
    bool instructions = json_member(list->child, "instructions");
    struct buffer rows = {0};
    buffer_printf(&rows, "%s\tcalls%s\ttotal\tself\tp50\tp99\tmax%s\n", title, divisor > 0 ? "\teach" : "",
                  instructions ? "\tinstructions" : "");
    const cJSON *row;
    cJSON_ArrayForEach(row, list)
    {
        double weight = weights[index++];
        if (weight > least || (weight == least && heavier++ < limit)) {
            add_figures(&rows, row, divisor, instructions);
            shown++;
        }
    }
    putchar('\n');
    finish_table(&rows, 1, count - shown);
    free(weights);
    free(sorted);
}

/* One call path of the invocations that are shown side by side. */
struct compared_row {
    const cJSON *first_call;
    size_t depth;
    double total_ns[1 + SLOWEST_SHOWN];
    unsigned calls[1 + SLOWEST_SHOWN];
};

typedef ARRAY_OF(struct compared_row) compared_rows;

/* The rows stay in the order of a walk through the tree. */
static void add_invocation(compared_rows *rows, const cJSON *invocation, size_t column)
{
    size_t at = 0;
    const cJSON *call;
    cJSON_ArrayForEach(call, json_member(invocation, "calls"))
    {
        size_t depth = (size_t)json_number(call, "depth");
        while (at && rows->items[at].depth >= depth) /* back to the caller */
            at--;
        for (at = depth ? at + 1 : 0; at < rows->count && rows->items[at].depth >= depth; at++)
            if (rows->items[at].depth == depth &&
                strcmp(json_string(rows->items[at].first_call, "name"), json_string(call, "name")) == 0)
                break;
        if (at >= rows->count || rows->items[at].depth < depth)
            *ARRAY_INSERT(*rows, at) = (struct compared_row){call, depth};
        rows->items[at].total_ns[column] += json_number(call, "total_ns");
        rows->items[at].calls[column]++;
    }
}

static void print_invocations(const cJSON *report, size_t limit)
{
    compared_rows compared = {0};
    struct buffer rows = {0};
    size_t columns = 1;
    add_invocation(&compared, json_member(report, "typical"), 0);
    buffer_printf(&rows, "single invocations\ttypical");
    for (const cJSON *slow = json_member(report, "slowest")->child; slow && columns <= SLOWEST_SHOWN;
         slow = slow->next) {
        buffer_printf(&rows, "\tslowest %zu", columns);
        add_invocation(&compared, slow, columns++);
    }
    for (size_t i = 0; i < compared.count && i < limit; i++) {
        const struct compared_row *row = &compared.items[i];
        buffer_printf(&rows, "\n");
        add_name(&rows, row->first_call);
        for (size_t column = 0; column < columns; column++) {
            buffer_printf(&rows, row->calls[column] > 1 ? "\t(%u calls) " : "\t", row->calls[column]);
            buffer_printf(&rows, "%s", duration_cell(row->calls[column] ? row->total_ns[column] : NAN, "").text);
        }
    }
    buffer_printf(&rows, "\n");
    putchar('\n');
    finish_table(&rows, 1, compared.count > limit ? compared.count - limit : 0);
    free(compared.items);
}

void print_profile(const cJSON *report, const char *callers_of, size_t rows)
{
    double invocations = fmax(json_number(report, "invocations"), 0);
    int64_t span_ns = strtoll(json_string(report, "end"), NULL, 10) - strtoll(json_string(report, "begin"), NULL, 10);
    printf("%s trace%s%s: %.0f events from %.0f thread%s in %s\n", json_string(report, "input"),
           *json_string(report, "build") ? " of build " : "", json_string(report, "build"),
           json_number(report, "events"), json_number(report, "threads"),
           json_number(report, "threads") == 1 ? "" : "s", format_duration(span_ns).text);
    if (invocations > 0)
        printf(
            "%.0f invocations of %s. Total and self are means for one invocation; p50, p99 and max are of one call.\n",
            invocations, json_string(report, "root"));
    if (callers_of) {
        printf("\nThe calls of %s, by caller:", callers_of);
        print_figures("caller", json_member(report, "callers"), invocations, rows);
    } else {
        print_figures("call path", json_member(report, "tree"), invocations, rows);
        print_figures("function", json_member(report, "functions"), invocations, rows);
    }
    if (json_member(report, "typical") && !callers_of)
        print_invocations(report, rows);
    print_notes(report);
}
