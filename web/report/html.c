#include "web/report/html.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/period_text.h"
#include "base/text.h"

void html_text(struct html *html, const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, text, strlen(text));
    for (const char *letter = buffer_text(&printable); *letter; letter++) {
        if (strchr("<>&\"'", *letter))
            HTML(html, "&#%d;", *letter);
        else
            buffer_append(html->out, letter, 1);
    }
    buffer_free(&printable);
}

struct short_text html_count(int64_t count)
{
    struct short_text out = {""};
    char digits[DECIMAL_BYTES + 2], *at = out.text;
    const int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

struct short_text html_latency(int64_t latency_ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    double size = fabs((double)latency_ns);
    size_t unit = 0;
    for (; size >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s%.*f %s", latency_ns < 0 ? "−" : "",
             unit ? (size < 99.95) + (size < 9.995) : 0, size, units[unit]);
    return out;
}

struct short_text html_span(int64_t span_ns)
{
    const int64_t seconds = span_ns / NS_PER_S;
    if (span_ns % NS_PER_S && seconds < 60)
        return html_latency(span_ns);
    const int64_t amounts[] = {seconds / 3600, seconds / 60 % 60, seconds % 60};
    static const char *const units[] = {"h", "min", "s"};
    struct short_text out = {"0"};
    for (size_t i = 0, length = 0; i < COUNT_OF(units); i++)
        if (amounts[i] || (i == 1 && amounts[0] && amounts[2]))
            length += snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64 " %s", length ? " " : "",
                               amounts[i], units[i]);
    return out;
}

struct short_text html_share(int64_t part, int64_t whole)
{
    const double percent = 100.0 * (double)part / (double)max_ns(whole, 1);
    struct short_text out;
    if (part > 0 && percent < 0.0001)
        return (struct short_text){"&lt;0.0001%"};
    if (part < whole && percent > 99.9)
        return (struct short_text){"&gt;99.9%"};
    snprintf(out.text, sizeof out.text, "%.3g%%", percent);
    return out;
}

struct short_text html_time(const struct html *html, int64_t time_ns)
{
    enum { DATE = sizeof "2026-05-28 " - 1, TIME = sizeof "09:30:00" - 1, FRACTION = sizeof ".123456789" - 1 };
    const struct short_text full = format_local_instant(time_ns, html->zone);
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*s%.*s%.6s", html->shows_dates ? DATE : 0, full.text, TIME, full.text + DATE,
             html->shows_offsets ? full.text + DATE + TIME + FRACTION : "");
    return out;
}

static bool is_shown(const struct html *html, const struct html_column *column)
{
    return column->cell != CELL_APPLIANCE || html->shows_appliances;
}

static const char *class_of(const struct html_column *column)
{
    return column->cell >= CELL_COUNT ? " class=n" : column->cell == CELL_TIME ? " class=t" : "";
}

static void write_figure(struct html *html, const struct html_column *column, const cJSON *row)
{
    const char *text = figure_text(row, column->key);
    const int64_t number = figure_number(row, column->key);
    const size_t start = html->out->length;
    if (!figure(row, column->key) || cJSON_IsNull(figure(row, column->key)))
        HTML(html, "<span class=faint>–</span>");
    else if (column->cell <= CELL_APPLIANCE)
        html_text(html, text);
    else if (column->cell == CELL_TIME)
        HTML(html, "%s", html_time(html, number).text);
    else if (column->cell == CELL_LATENCY)
        HTML(html, "%s", html_latency(number).text);
    else if (!number)
        HTML(html, "<span class=faint>0</span>");
    else
        HTML(html, column->cell == CELL_TROUBLE ? "<b>%s</b>" : "%s",
             (column->cell == CELL_SPAN ? html_span : html_count)(number).text);
    /* Only the first word is ours: a source's name may follow it. */
    for (size_t i = start; column->cell == CELL_WORDS && i < html->out->length && html->out->data[i] != ' '; i++)
        if (html->out->data[i] == '_')
            html->out->data[i] = ' ';
}

void html_table_head(struct html *html, const struct html_column *columns)
{
    HTML(html, "<table><thead><tr>");
    for (const struct html_column *column = columns; column->title; column++)
        if (is_shown(html, column))
            HTML(html, "<th%s>%s", class_of(column), column->title);
    HTML(html, "</thead>\n");
}

void html_table_row(struct html *html, const struct html_column *columns, const cJSON *row)
{
    HTML(html, "<tr>");
    for (const struct html_column *column = columns; column->title; column++) {
        if (!is_shown(html, column))
            continue;
        HTML(html, "<td%s>", class_of(column));
        if (column->write)
            column->write(html, row);
        else
            write_figure(html, column, row);
    }
    HTML(html, "\n");
}

void html_table(struct html *html, const struct html_column *columns, const cJSON *rows)
{
    if (!rows || !rows->child)
        return;
    html_table_head(html, columns);
    for (const cJSON *row = rows->child; row; row = row->next)
        html_table_row(html, columns, row);
    HTML(html, "</table>\n");
}

void html_list(struct html *html, const char *heading, const struct html_column *columns, const cJSON *list)
{
    const int64_t shown = cJSON_GetArraySize(figure(list, "items")), total = figure_number(list, "total");
    if (!total)
        return;
    HTML(html, "<div class=list><h4>");
    html_text(html, heading);
    if (shown < total)
        HTML(html, " <small>%s of %s</small>", html_count(shown).text, html_count(total).text);
    HTML(html, "</h4>");
    html_table(html, columns, figure(list, "items"));
    HTML(html, "</div>\n");
}
