#include "web/report/page.h"

#include <string.h>

#include "base/period_text.h"
#include "web/report/paths_page.h"
#include "web/report/style.h"

enum { OFFSET_AT = sizeof "2026-05-28 09:30:00.123456789" - 1 };

#define APPLIANCE_COLUMN                         \
    {                                            \
        "Appliance", CELL_APPLIANCE, "appliance" \
    }
#define PERIOD_COLUMNS                                    \
    {"From", CELL_TIME, "from"}, {"To", CELL_TIME, "to"}, \
    {                                                     \
        "Length", CELL_SPAN, "length_ns"                  \
    }

static void write_names(struct html *html, const cJSON *names)
{
    for (const cJSON *name = names->child; name; name = name->next) {
        html_text(html, name->valuestring);
        HTML(html, "%s", name->next ? ", " : "");
    }
}

static void write_head(struct html *html, const cJSON *report, const char *zone_name)
{
    const cJSON *period = figure(report, "period");
    const int64_t from_ns = figure_number(period, "from"), to_ns = figure_number(period, "to");
    const struct short_text from = format_local_instant(from_ns, html->zone);
    const struct short_text to = format_local_instant(to_ns, html->zone);
    const struct short_text last = format_local_instant(to_ns - 1, html->zone);
    html->shows_dates = strncmp(from.text, last.text, DATE_BYTES) != 0;
    html->shows_offsets = strcmp(from.text + OFFSET_AT, last.text + OFFSET_AT) != 0;
    html->shows_appliances = cJSON_GetArraySize(figure(report, "appliances")) > 1;
    char title[64];
    snprintf(title, sizeof title, "Latency report, %.*s%s%.*s", DATE_BYTES, from.text, html->shows_dates ? " to " : "",
             html->shows_dates ? DATE_BYTES : 0, last.text);
    HTML(html,
         "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
         "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
         "<meta name=viewport "
         "content=\"width=device-width\"><title>%s</title>\n<style>\n%s</style>\n<h1>%s</h1>\n<p><b>",
         title, report_style, title);
    write_names(html, figure(report, "appliances"));
    HTML(html, "</b>%s%.19s to %.19s (%s), ", figure(report, "appliances")->child ? " · " : "", from.text, to.text,
         html_span(to_ns - from_ns).text);
    html_text(html, zone_name ?: "local time");
    HTML(html, " (%s%s%s)</p>\n", from.text + OFFSET_AT, html->shows_offsets ? ", then " : "",
         html->shows_offsets ? last.text + OFFSET_AT : "");
}

static void write_notes(struct html *html, const cJSON *report)
{
    const cJSON *period = figure(report, "period");
    if (cJSON_IsTrue(figure(period, "unfinished")))
        HTML(html, "<p class=note>The period is not over. This covers it up to %s.</p>\n",
             html_time(html, figure_number(period, "to")).text);
    if (figure_number(period, "details_from"))
        HTML(html,
             "<p class=note>Retention has dropped the seconds before %.19s. There, the period is widened to the "
             "histograms that remain, and feed health, clocks and own drops may be missing from this report.</p>\n",
             format_local_instant(figure_number(period, "details_from"), html->zone).text);
    if (figure(report, "other_paths")->child) {
        HTML(html, "<p class=note>Stored, but not in the config and so not in this report: ");
        write_names(html, figure(report, "other_paths"));
        HTML(html, ".</p>\n");
    }
}

static void write_tiles(struct html *html, const cJSON *report)
{
    const cJSON *verdicts = figure(report, "objectives"), *clocks = figure(report, "clocks");
    const int64_t total = figure_number(verdicts, "total"), met = figure_number(verdicts, "met");
    const int64_t missed = figure_number(verdicts, "missed");
    HTML(html, "<div class=tiles><a href=#objectives class=%s>Objectives",
         missed                  ? "bad"
         : total && met == total ? "good"
                                 : "doubt");
    if (total)
        HTML(html, "<b>%s of %s met</b><small>%s missed, %s not judged</small>", html_count(met).text,
             html_count(total).text, html_count(missed).text, html_count(total - met - missed).text);
    else
        HTML(html, "<b>none stated</b>");
    const int64_t blind_ns = figure_number(figure(report, "blind"), "blind_ns");
    const int64_t length_ns = figure_number(figure(report, "period"), "length_ns");
    HTML(html, "</a><a href=#blind class=%s>Blind<b>%s</b><small>%s of %s</small></a>", blind_ns ? "doubt" : "good",
         html_share(blind_ns, length_ns).text, html_span(blind_ns).text, html_span(length_ns).text);
    const int64_t firings = figure_number(figure(figure(report, "alerts"), "firings"), "total");
    HTML(html, "<a href=#alerts class=%s>Alerts<b>%s fired</b></a>", firings ? "doubt" : "faint",
         html_count(firings).text);
    int count = 0, outside = 0, unknown = 0;
    EACH_FIGURE(clock, clocks, "items") {
        const bool is_outside = figure_number(clock, "proven_outside_ns") || figure_number(clock, "claimed_outside_ns");
        count++;
        outside += is_outside;
        unknown += !is_outside && figure_number(clock, "unknown_ns");
    }
    HTML(html, "<a href=#clocks class=%s>Clocks within %s",
         outside             ? "bad"
         : unknown || !count ? "doubt"
                             : "good",
         html_latency(figure_number(clocks, "limit_ns")).text);
    if (count)
        HTML(html, "<b>%d of %d</b><small>by proof or claim; at times %d outside, %d unknown</small>",
             count - outside - unknown, count, outside, unknown);
    else
        HTML(html, "<b>unknown</b>");
    HTML(html, "</a></div>\n");
}

static void write_blind(struct html *html, const cJSON *blind)
{
    static const struct html_column causes[] = {APPLIANCE_COLUMN,
                                                {"Cause", CELL_WORDS, "cause"},
                                                {"Periods", CELL_COUNT, "periods"},
                                                {"Blind for", CELL_SPAN, "blind_ns"},
                                                {NULL}};
    static const struct html_column periods[] = {
        APPLIANCE_COLUMN, {"Cause", CELL_WORDS, "cause"}, PERIOD_COLUMNS, {NULL}};
    HTML(html, "<h2 id=blind>Blind time</h2>\n");
    if (figure_number(blind, "blind_ns"))
        HTML(html,
             "<p>For %s, %s was not running, had no capture, or was losing packets or results. Overlaps count once. "
             "The other figures are only of what was seen.</p>\n",
             html_span(figure_number(blind, "blind_ns")).text,
             html->shows_appliances ? "at least one appliance" : "hopstitch");
    else
        HTML(html, "<p>Runs or captures cover the whole period, and no blind time is stored.</p>\n");
    if (figure_number(blind, "dropped_journeys"))
        HTML(html, "<p>%s journeys were dropped in gaps that reach into the period.</p>\n",
             html_count(figure_number(blind, "dropped_journeys")).text);
    html_table(html, causes, figure(blind, "causes"));
    html_list(html, "Longest periods", periods, figure(blind, "periods"));
}

static void write_alert_end(struct html *html, const cJSON *firing)
{
    HTML(html, "%s", figure_number(firing, "to") ? html_time(html, figure_number(firing, "to")).text : "not yet");
}

static void write_alerts(struct html *html, const cJSON *alerts)
{
    static const struct html_column rules[] = {{"Alert", CELL_TEXT, "name"},
                                               {"Kind", CELL_WORDS, "kind"},
                                               {"Severity", CELL_TEXT, "severity"},
                                               {"Firings", CELL_COUNT, "firings"},
                                               {"Subjects", CELL_COUNT, "subjects"},
                                               {"Firing for", CELL_SPAN, "firing_ns"},
                                               {NULL}};
    static const struct html_column firings[] = {APPLIANCE_COLUMN,
                                                 {"Alert", CELL_TEXT, "name"},
                                                 {"Subject", CELL_TEXT, "subject"},
                                                 {"Fired", CELL_TIME, "from"},
                                                 {"Resolved", CELL_TIME, .write = write_alert_end},
                                                 {"Summary", CELL_TEXT, "summary"},
                                                 {NULL}};
    HTML(html, "<h2 id=alerts>Alerts</h2>\n");
    if (!figure(alerts, "rules")->child)
        HTML(html, "<p>No alert of this period is stored.</p>\n");
    html_table(html, rules, figure(alerts, "rules"));
    /* One may have fired on an earlier day. */
    struct html dated = *html;
    dated.shows_dates = true;
    html_list(&dated, "Gravest, then longest", firings, figure(alerts, "firings"));
}

static void write_win_rate(struct html *html, const cJSON *line)
{
    HTML(html, "%s", html_share(figure_number(line, "first"), figure_number(line, "of_numbers")).text);
}

#define SEQUENCE_COLUMNS                                                                                        \
    {"Messages", CELL_COUNT, "messages"}, {"Gaps", CELL_TROUBLE, "gaps"}, {"Missing", CELL_TROUBLE, "missing"}, \
        {"Missed by us", CELL_TROUBLE, "own_missing"},                                                          \
    {                                                                                                           \
        "Restarts", CELL_TROUBLE, "restarts"                                                                    \
    }

static void write_feeds(struct html *html, const cJSON *feeds, const cJSON *period)
{
    static const struct html_column streams[] = {APPLIANCE_COLUMN,
                                                 {"Stream", CELL_TEXT, "stream"},
                                                 SEQUENCE_COLUMNS,
                                                 {"Stale seconds", CELL_TROUBLE, "stale_seconds"},
                                                 {"TCP resent", CELL_TROUBLE, "tcp_retransmissions"},
                                                 {"TCP resets", CELL_TROUBLE, "tcp_resets"},
                                                 {"Bytes not mirrored", CELL_TROUBLE, "tcp_mirror_lost_bytes"},
                                                 {NULL}};
    static const struct html_column lines[] = {APPLIANCE_COLUMN,
                                               {"Stream", CELL_TEXT, "stream"},
                                               {"Line", CELL_TEXT, "line"},
                                               {"Came first", CELL_COUNT, .write = write_win_rate},
                                               {"Gaps", CELL_TROUBLE, "gaps"},
                                               {"Missing", CELL_TROUBLE, "missing"},
                                               {NULL}};
    static const struct html_column channels[] = {APPLIANCE_COLUMN,
                                                  {"Stream", CELL_TEXT, "stream"},
                                                  {"Channel", CELL_TEXT, "channel"},
                                                  SEQUENCE_COLUMNS,
                                                  {"Silences", CELL_TROUBLE, "stale_periods"},
                                                  {NULL}};
    HTML(html, "<h2 id=feeds>Feed health</h2>\n<p class=faint>A stream's gaps are those that no line filled.</p>\n");
    html_table(html, streams, figure(feeds, "streams"));
    if (figure(feeds, "silent_streams")->child) {
        HTML(html, "<p class=note>Nothing of this period is stored for: ");
        write_names(html, figure(feeds, "silent_streams"));
        HTML(html, ".</p>\n");
    }
    html_table(html, lines, figure(feeds, "lines"));
    html_list(html, "Channels with trouble", channels, figure(feeds, "troubled_channels"));
    if (!figure_number(feeds, "channel_count"))
        return;
    HTML(html, "<p>%s of %s channels had a gap that no line filled, a restart or a silence.",
         html_count(figure_number(figure(feeds, "troubled_channels"), "total")).text,
         html_count(figure_number(feeds, "channel_count")).text);
    const int64_t from_ns = figure_number(feeds, "channels_from"), to_ns = figure_number(feeds, "channels_to");
    if (from_ns < figure_number(period, "from") || to_ns > figure_number(period, "to"))
        HTML(html, " Channels are stored in wider steps, so their counts are from %s to %s.",
             html_time(html, from_ns).text, html_time(html, to_ns).text);
    HTML(html, "</p>\n");
}

static void write_clock_name(struct html *html, const cJSON *clock)
{
    HTML(html, "<span class=faint>");
    html_text(html, figure_text(clock, "kind"));
    HTML(html, "</span>&nbsp;");
    html_text(html, figure_text(clock, "name"));
}

static void write_clocks(struct html *html, const cJSON *clocks)
{
    static const struct html_column items[] = {APPLIANCE_COLUMN,
                                               {"Clock", .write = write_clock_name},
                                               {"Worst claim", CELL_LATENCY, "claimed_ns"},
                                               {"Widest proven bound", CELL_LATENCY, "proven_at_most_ns"},
                                               {"Proven off by", CELL_LATENCY, "proven_at_least_ns"},
                                               {"Proven within", CELL_SPAN, "proven_within_ns"},
                                               {"Only claimed within", CELL_SPAN, "claimed_within_ns"},
                                               {"Claimed outside", CELL_SPAN, "claimed_outside_ns"},
                                               {"Proven outside", CELL_SPAN, "proven_outside_ns"},
                                               {"Unknown", CELL_SPAN, "unknown_ns"},
                                               {NULL}};
    static const struct html_column periods[] = {
        APPLIANCE_COLUMN, {"Clock", .write = write_clock_name}, {"State", CELL_WORDS, "state"}, PERIOD_COLUMNS, {NULL}};
    HTML(
        html,
        "<h2 id=clocks>Clocks against %s</h2>\n<p class=faint>A claim is against UTC: the clock's own, or the config's "
        "for a stream. A proof is against the wire's clock: a mark cannot come before the packet that caused it, nor "
        "after the one that it caused. So only hosts have proofs. Nothing is known of the time in which hopstitch was "
        "not running, and it is left out here.</p>\n",
        html_latency(figure_number(clocks, "limit_ns")).text);
    if (!figure(clocks, "items")->child)
        HTML(html, "<p>Nothing is stored of any clock in this period.</p>\n");
    html_table(html, items, figure(clocks, "items"));
    html_list(html, "Periods outside the limit, then unknown", periods, figure(clocks, "periods"));
}

void report_write_page(struct buffer *out, const cJSON *report, const struct report_request *request)
{
    struct html html = {out, request->zone};
    write_head(&html, report, request->zone_name);
    write_notes(&html, report);
    write_tiles(&html, report);
    paths_page_write_objectives(&html, report);
    write_blind(&html, figure(report, "blind"));
    write_alerts(&html, figure(report, "alerts"));
    write_feeds(&html, figure(report, "feeds"), figure(report, "period"));
    write_clocks(&html, figure(report, "clocks"));
    paths_page_write_paths(&html, report);
    HTML(&html, "<p class=faint>Made by %s.</p>\n</html>\n", PACKAGE_STRING);
}
