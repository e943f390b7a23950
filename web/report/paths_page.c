#include "web/report/paths_page.h"

#include <string.h>

#include "web/report/chart.h"

static bool is_lost_share(const cJSON *objective)
{
    return figure(objective, "limit_share");
}

static void write_hop(struct html *html, const cJSON *row)
{
    const char *hop = figure_text(row, "hop"), *arrow = strstr(hop, "->");
    struct buffer name = {0};
    buffer_printf(&name, "%.*s%s%s", (int)(arrow ? (size_t)(arrow - hop) : strlen(hop)), hop, arrow ? " → " : "",
                  arrow ? arrow + 2 : "");
    html_text(html, buffer_text(&name));
    buffer_free(&name);
    if (cJSON_IsTrue(figure(row, "inferred")))
        HTML(html, " <small>inferred</small>");
}

static void write_error_bar(struct html *html, const cJSON *row)
{
    if (!figure_number(row, "count") && !figure_number(row, "samples"))
        return;
    if (cJSON_IsNull(figure(row, "error_ns")))
        HTML(html, "unknown");
    else if (figure_number(row, "error_ns"))
        HTML(html, "±%s", html_latency(figure_number(row, "error_ns")).text);
    else if (figure(row, "error_ns"))
        HTML(html, "<span class=faint>none</span>");
    if (cJSON_IsTrue(figure(row, "coarse")))
        HTML(html, ", coarse");
}

static void write_metric(struct html *html, const cJSON *objective)
{
    html_text(html, figure_text(objective, "metric"));
    HTML(html, is_lost_share(objective) ? " journeys" : " of ");
    write_hop(html, objective);
}

static void write_limit(struct html *html, const cJSON *objective)
{
    if (is_lost_share(objective))
        HTML(html, "%g%%", 100 * figure(objective, "limit_share")->valuedouble);
    else
        HTML(html, "%s", html_latency(figure_number(objective, "limit_ns")).text);
}

static void write_measured(struct html *html, const cJSON *objective)
{
    const int64_t samples = figure_number(objective, "samples");
    const int64_t least = figure_number(objective, "breaches_at_least");
    const int64_t most = figure_number(objective, "breaches_at_most");
    if (!samples)
        HTML(html, "<span class=faint>–</span>");
    else if (!is_lost_share(objective))
        HTML(html, "%s", html_latency(figure_number(objective, "value_ns")).text);
    else if (least == most)
        HTML(html, "%s", html_share(most, samples).text);
    else
        HTML(html, "%s to %s", html_share(least, samples).text, html_share(most, samples).text);
}

static void write_verdict(struct html *html, const cJSON *objective)
{
    const char *verdict = figure_text(objective, "verdict");
    if (strcmp(verdict, "met") == 0)
        HTML(html, "<b class=good>met</b>");
    else if (strcmp(verdict, "missed") == 0)
        HTML(html, "<b class=bad>MISSED</b>");
    else if (strcmp(verdict, "no_data") == 0)
        HTML(html, "<b class=doubt>no data</b>");
    else if (strcmp(verdict, "too_few") == 0)
        HTML(html, "<b class=doubt>too few</b> <small>needs %s</small>",
             html_count(figure_number(objective, "min_samples")).text);
    else
        HTML(html, "<b class=doubt>uncertain</b> <small>%s</small>",
             is_lost_share(objective)               ? "we may have missed them"
             : figure_number(objective, "negative") ? "negative latencies"
                                                    : "too close to tell");
}

void paths_page_write_objectives(struct html *html, const cJSON *report)
{
    static const struct html_column columns[] = {{"Path", CELL_TEXT, "path"},
                                                 {"Objective", .write = write_metric},
                                                 {"At most", CELL_LATENCY, .write = write_limit},
                                                 {"Measured", CELL_LATENCY, .write = write_measured},
                                                 {"Error bar", CELL_LATENCY, .write = write_error_bar},
                                                 {"Samples", CELL_COUNT, "samples"},
                                                 {"Verdict", .write = write_verdict},
                                                 {NULL}};
    HTML(html, "<h2 id=objectives>Objectives</h2>\n");
    if (!figure_number(figure(report, "objectives"), "total")) {
        HTML(html, "<p>No path in the config has <code>objectives</code>.</p>\n");
        return;
    }
    html_table_head(html, columns);
    for (int wants_met = 0; wants_met < 2; wants_met++)
        EACH_FIGURE(path, report, "paths")
            EACH_FIGURE(objective, path, "objectives")
                if ((strcmp(figure_text(objective, "verdict"), "met") == 0) == wants_met)
                    html_table_row(html, columns, objective);
    HTML(html, "</table>\n");
}

static void write_outcomes(struct html *html, const cJSON *journeys)
{
    static const char *const statuses[] = {"complete", "partial", "filtered", "lost"};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        HTML(html, "%s%s %s", i ? ", " : "<p>Journeys: ", html_count(figure_number(journeys, statuses[i])).text,
             statuses[i]);
    const char *before = ". Why lost or partial: ";
    EACH_FIGURE(reason, journeys, "reasons") {
        HTML(html, "%s%s ", before, html_count(figure_number(reason, "count")).text);
        html_text(html, figure_text(reason, "reason"));
        before = ", ";
    }
    HTML(html, ".</p>\n");
}

static void write_value(struct html *html, const cJSON *row)
{
    if (figure_text(row, "value")[0])
        html_text(html, figure_text(row, "value"));
    else
        HTML(html, "<i class=faint>%s</i>", cJSON_IsNull(figure(row, "value")) ? "no value" : "empty");
}

#define SUMMARY_COLUMNS                                                                               \
    {"Count", CELL_COUNT, "count"}, {"p50", CELL_LATENCY, "p50_ns"}, {"p99", CELL_LATENCY, "p99_ns"}, \
    {                                                                                                 \
        "Max", CELL_LATENCY, "max_ns"                                                                 \
    }

static void write_worst(struct html *html, const cJSON *path)
{
    static const struct html_column values[] = {{"Value", .write = write_value}, SUMMARY_COLUMNS, {NULL}};
    static const struct html_column moments[] = {{"From", CELL_TIME, "time"}, SUMMARY_COLUMNS, {NULL}};
    static const struct html_column losses[] = {
        {"From", CELL_TIME, "time"}, {"Lost", CELL_COUNT, "lost"}, {"Of", CELL_COUNT, "judged"}, {NULL}};
    HTML(html, "<div class=lists>");
    EACH_FIGURE(worst, path, "worst_values") {
        struct buffer heading = {0};
        buffer_printf(&heading, "Slowest by %s", figure_text(worst, "dimension"));
        html_list(html, buffer_text(&heading), values, worst);
        buffer_free(&heading);
    }
    html_list(html, "Slowest moments", moments, figure(path, "worst_moments"));
    html_list(html, "Moments that lost most", losses, figure(figure(path, "journeys"), "most_lost"));
    HTML(html, "</div>");
}

static void write_path(struct html *html, const cJSON *report, const cJSON *path)
{
    static const struct html_column columns[] = {{"Hop", .write = write_hop},
                                                 {"Count", CELL_COUNT, "count"},
                                                 {"Min", CELL_LATENCY, "min_ns"},
                                                 {"p50", CELL_LATENCY, "p50_ns"},
                                                 {"p90", CELL_LATENCY, "p90_ns"},
                                                 {"p99", CELL_LATENCY, "p99_ns"},
                                                 {"p99.9", CELL_LATENCY, "p999_ns"},
                                                 {"Max", CELL_LATENCY, "max_ns"},
                                                 {"Error bar", CELL_LATENCY, .write = write_error_bar},
                                                 {NULL}};
    const cJSON *journeys = figure(path, "journeys");
    HTML(html, "<article><h3>");
    html_text(html, figure_text(path, "name"));
    HTML(html, "</h3>\n");
    if (figure_number(journeys, "judged") || figure_number(journeys, "filtered") || figure_number(journeys, "lost") ||
        figure_number(journeys, "partial")) {
        write_outcomes(html, journeys);
        html_table(html, columns, figure(path, "hops"));
        chart_write(html, report, path);
        write_worst(html, path);
    } else {
        HTML(html, "<p>No journey of this period is stored.</p>");
    }
    HTML(html, "</article>\n");
}

void paths_page_write_paths(struct html *html, const cJSON *report)
{
    HTML(html,
         "<h2 id=paths>Paths</h2>\n<p class=faint>The slowest are ranked by the p99 of the total. A moment is %s long. "
         "Percentiles are within 0.4%%. An inferred hop ties an event to the latest before it, with no shared "
         "mark to prove that one caused the other.</p>\n",
         html_span(figure_number(figure(report, "period"), "step_ns")).text);
    EACH_FIGURE(path, report, "paths")
        write_path(html, report, path);
}
