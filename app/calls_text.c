#include "app/calls_text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "app/table.h"
#include "base/array.h"
#include "base/units.h"

enum { NAME_COLUMNS = 72, DEEPEST_INDENT = 24, SLOWEST_SHOWN = 3 };

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* NAN for null. */
static double number(const cJSON *object, const char *key)
{
    const cJSON *item = member(object, key);
    return cJSON_IsRaw(item) ? strtod(item->valuestring, NULL) : cJSON_GetNumberValue(item);
}

static const char *text(const cJSON *object, const char *key)
{
    const char *value = cJSON_GetStringValue(member(object, key));
    return value ? value : "";
}

static struct short_text duration(double time_ns, const char *plus)
{
    struct short_text out = {"-"};
    if (isnan(time_ns))
        return out;
    plus = time_ns > 0 ? plus : "";
    if (fabs(time_ns) < 100 && time_ns != round(time_ns))
        snprintf(out.text, sizeof out.text, "%s%.1fns", plus, time_ns);
    else
        snprintf(out.text, sizeof out.text, "%s%.40s", plus, format_duration(llround(time_ns)).text);
    return out;
}

static void add_duration(struct buffer *rows, double time_ns)
{
    buffer_printf(rows, "\t%s", duration(time_ns, "").text);
}

static void add_name(struct buffer *rows, const cJSON *row)
{
    double depth = member(row, "depth") ? number(row, "depth") : 0;
    const char *name = text(row, "name");
    int length = (int)strnlen(name, NAME_COLUMNS);
    while ((name[length] & 0xC0) == 0x80)
        length--;
    buffer_printf(rows, "%*s", 2 * (int)fmin(depth, DEEPEST_INDENT), "");
    if (depth > DEEPEST_INDENT)
        buffer_printf(rows, "[%.0f] ", depth);
    buffer_printf(rows, "%.*s%s", length, name, name[length] ? "..." : "");
}

static void finish_table(struct buffer *rows, size_t left_columns, size_t left_out)
{
    table_print(buffer_text(rows), left_columns, "  ");
    if (left_out)
        printf("  and %zu more; see --rows\n", left_out);
    buffer_free(rows);
}

static void print_notes(const cJSON *report)
{
    const cJSON *note;
    if (cJSON_GetArraySize(member(report, "notes")))
        putchar('\n');
    cJSON_ArrayForEach(note, member(report, "notes"))
        puts(note->valuestring);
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
    cJSON_ArrayForEach(row, list) {
        size_t depth = member(row, "depth") ? (size_t)number(row, "depth") : 0;
        double weight = member(row, "depth") ? number(row, "total_ns") : -(double)index;
        weights[path[depth] = index++] = weight;
        while (depth-- && weights[path[depth]] < weight)
            weights[path[depth]] = weight;
    }
    free(path);
    return weights;
}

static void add_figures(struct buffer *rows, const cJSON *row, double divisor, bool instructions)
{
    double calls = number(row, "calls"), incomplete = number(row, "incomplete");
    add_name(rows, row);
    buffer_printf(rows, "%s\t%.0f", incomplete > 0 ? " *" : "", calls);
    if (divisor > 0)
        buffer_printf(rows, "\t%.4g", calls / divisor);
    bool timed = !isnan(number(row, "p50_ns"));
    add_duration(rows, timed ? number(row, "total_ns") / fmax(divisor, 1) : NAN);
    add_duration(rows, timed ? number(row, "self_ns") / fmax(divisor, 1) : NAN);
    add_duration(rows, number(row, "p50_ns"));
    add_duration(rows, number(row, "p99_ns"));
    add_duration(rows, number(row, "max_ns"));
    if (instructions)
        buffer_printf(rows, "\t%.0f", number(row, "instructions") / fmax(divisor, 1));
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
    bool instructions = member(list->child, "instructions");
    struct buffer rows = {0};
    buffer_printf(&rows, "%s\tcalls%s\ttotal\tself\tp50\tp99\tmax%s\n", title, divisor > 0 ? "\teach" : "",
                  instructions ? "\tinstructions" : "");
    const cJSON *row;
    cJSON_ArrayForEach(row, list) {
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
    cJSON_ArrayForEach(call, member(invocation, "calls")) {
        size_t depth = (size_t)number(call, "depth");
        while (depth && rows->items[at].depth >= depth) /* back to the caller */
            at--;
        for (at = depth ? at + 1 : 0; at < rows->count && rows->items[at].depth >= depth; at++)
            if (rows->items[at].depth == depth && strcmp(text(rows->items[at].first_call, "name"), text(call, "name")) == 0)
                break;
        if (at == rows->count || rows->items[at].depth < depth)
            *ARRAY_INSERT(*rows, at) = (struct compared_row){call, depth};
        rows->items[at].total_ns[column] += number(call, "total_ns");
        rows->items[at].calls[column]++;
    }
}

static void print_invocations(const cJSON *report, size_t limit)
{
    compared_rows compared = {0};
    struct buffer rows = {0};
    size_t columns = 1;
    add_invocation(&compared, member(report, "typical"), 0);
    buffer_printf(&rows, "single invocations\ttypical");
    for (const cJSON *slow = member(report, "slowest")->child; slow && columns <= SLOWEST_SHOWN; slow = slow->next) {
        buffer_printf(&rows, "\tslowest %zu", columns);
        add_invocation(&compared, slow, columns++);
    }
    for (size_t i = 0; i < compared.count && i < limit; i++) {
        const struct compared_row *row = &compared.items[i];
        buffer_printf(&rows, "\n");
        add_name(&rows, row->first_call);
        for (size_t column = 0; column < columns; column++) {
            buffer_printf(&rows, row->calls[column] > 1 ? "\t(%u calls) " : "\t", row->calls[column]);
            buffer_printf(&rows, "%s", duration(row->calls[column] ? row->total_ns[column] : NAN, "").text);
        }
    }
    buffer_printf(&rows, "\n");
    putchar('\n');
    finish_table(&rows, 1, compared.count > limit ? compared.count - limit : 0);
    free(compared.items);
}

void print_profile(const cJSON *report, const char *callers_of, size_t rows)
{
    double invocations = fmax(number(report, "invocations"), 0);
    int64_t span_ns = strtoll(text(report, "end"), NULL, 10) - strtoll(text(report, "begin"), NULL, 10);
    printf("%s trace%s%s: %.0f events from %.0f thread%s in %s\n", text(report, "input"), *text(report, "build") ? " of build " : "",
           text(report, "build"), number(report, "events"), number(report, "threads"), number(report, "threads") == 1 ? "" : "s",
           format_duration(span_ns).text);
    if (invocations > 0)
        printf("%.0f invocations of %s. Total and self are means for one invocation; p50, p99 and max are of one call.\n",
               invocations, text(report, "root"));
    if (callers_of) {
        printf("\nThe calls of %s, by caller:", callers_of);
        print_figures("caller", member(report, "callers"), invocations, rows);
    } else {
        print_figures("call path", member(report, "tree"), invocations, rows);
        print_figures("function", member(report, "functions"), invocations, rows);
    }
    if (member(report, "typical") && !callers_of)
        print_invocations(report, rows);
    print_notes(report);
}

static void add_difference(struct buffer *rows, const cJSON *row)
{
    buffer_printf(rows, "%s\t[%s, %s]", duration(number(row, "delta_ns"), "+").text, duration(number(row, "low_ns"), "+").text,
                  duration(number(row, "high_ns"), "+").text);
}

static void add_words(struct buffer *rows, const char *name)
{
    for (; *name; name++)
        *buffer_extend(rows, 1) = *name == '_' ? ' ' : *name;
}

static void add_counts(struct buffer *rows, const cJSON *row)
{
    buffer_printf(rows, "\t%.5g -> %.5g", number(row, "calls_before"), number(row, "calls_after"));
    if (member(row, "self_instructions_before"))
        buffer_printf(rows, "\t%.6g -> %.6g", number(row, "self_instructions_before"), number(row, "self_instructions_after"));
}

static void print_changes(const char *title, const cJSON *list, size_t limit)
{
    size_t count = (size_t)cJSON_GetArraySize(list), shown = 0;
    if (!count)
        return;
    printf("\n%s\n", title);
    struct buffer rows = {0};
    buffer_printf(&rows, "change\tinterval\tcalls%s\tcause\tcall path\n",
                  member(list->child, "self_instructions_before") ? "\town instructions" : "");
    for (const cJSON *row = list->child; row && shown < limit; row = row->next, shown++) {
        add_difference(&rows, row);
        add_counts(&rows, row);
        buffer_printf(&rows, "\t");
        add_words(&rows, text(row, "cause"));
        for (const cJSON *first = member(row, "path")->child, *name = first; name; name = name->next)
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
    cJSON_ArrayForEach(row, list) {
        if (!cJSON_IsTrue(member(row, "significant")) || shown++ >= limit)
            continue;
        if (shown == 1)
            buffer_printf(&rows, "own time\tinterval\tcalls%s\twith callees\tpaths\tfunction\n",
                          member(row, "self_instructions_before") ? "\town instructions" : "");
        add_difference(&rows, row);
        add_counts(&rows, row);
        buffer_printf(&rows, "\t%s\t%.0f\t%s\n", duration(number(row, "total_delta_ns"), "+").text, number(row, "paths"), text(row, "name"));
    }
    if (shown)
        puts("\nBy function, over all its paths:");
    finish_table(&rows, SIZE_MAX, shown > limit ? shown - limit : 0);
}

void print_call_diff(const cJSON *report, size_t rows)
{
    const cJSON *total = member(report, "total"), *before = member(report, "before"), *after = member(report, "after");
    bool rooted = *text(report, "root");
    printf("%s: %s takes %s, against %s before", text(report, "verdict"), rooted ? text(report, "root") : "the trace",
           duration(number(total, "after_ns"), "").text, duration(number(total, "before_ns"), "").text);
    if (number(total, "before_ns") > 0)
        printf(" (%+.1f%%)", 100 * number(total, "delta_ns") / number(total, "before_ns"));
    printf("\nBeyond the noise: %s. Threshold: %s. Runs: %.0f and %.0f.", duration(number(report, "significant_ns"), "+").text,
           duration(number(report, "threshold_ns"), "").text, number(before, "runs"), number(after, "runs"));
    if (rooted)
        printf(" Invocations: %.0f and %.0f.", number(before, "invocations"), number(after, "invocations"));
    putchar('\n');
    print_changes(rooted ? "Changes for each invocation, with 99% intervals:" : "Changes, with 99% intervals:", member(report, "changes"), rows);
    print_function_changes(member(report, "functions"), rows);
    if (!member(report, "changes")->child)
        print_changes("The largest differences, all within the noise:", member(report, "within_noise"), rows < 5 ? rows : 5);
    print_notes(report);
}

static void add_hop_rows(struct buffer *rows, const cJSON *hop)
{
    for (const char *const *metric = (const char *const[]){"p50", "p99", NULL}; *metric; metric++) {
        const cJSON *figure = member(hop, *metric);
        if (cJSON_IsTrue(member(hop, "total")))
            buffer_printf(rows, "total");
        else
            buffer_printf(rows, "%s > %s", text(hop, "from"), text(hop, "to"));
        buffer_printf(rows, "\t%s\t%.0f\t%.0f", *metric, number(hop, "count_before"), number(hop, "count_after"));
        if (cJSON_IsObject(figure)) {
            add_duration(rows, number(figure, "before_ns"));
            add_duration(rows, number(figure, "after_ns"));
            buffer_printf(rows, "\t");
            add_difference(rows, figure);
            buffer_printf(rows, "\t");
            add_words(rows, text(figure, "verdict"));
        }
        buffer_printf(rows, "\n");
    }
}

void print_hop_diff(const cJSON *report)
{
    const cJSON *path, *hop;
    puts(text(report, "verdict"));
    cJSON_ArrayForEach(path, member(report, "paths")) {
        struct buffer rows = {0};
        printf("\n%s\n", text(path, "name"));
        buffer_printf(&rows, "hop\t\tcount before\tcount after\tbefore\tafter\tchange\t99%% interval\tverdict\n");
        cJSON_ArrayForEach(hop, member(path, "hops"))
            add_hop_rows(&rows, hop);
        finish_table(&rows, 2, 0);
    }
    print_notes(report);
}

void print_report_json(const cJSON *report)
{
    char *printed = cJSON_Print(report);
    puts(printed);
    cJSON_free(printed);
}
