#include "web/report/chart.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 900, HEIGHT = 130, LEFT = 52, TOP = 8, BOTTOM = 112, MOST_LABELS = 5 };

/* Latency is drawn in powers of ten. */
struct frame {
    int64_t from_ns, to_ns, step_ns;
    int low, high;
};

static double x_of(const struct frame *frame, int64_t time_ns)
{
    time_ns = max_ns(frame->from_ns, min_ns(time_ns, frame->to_ns));
    return LEFT + (double)(WIDTH - LEFT) * (double)(time_ns - frame->from_ns) / (double)(frame->to_ns - frame->from_ns);
}

static double power_of(int64_t latency_ns)
{
    return log10((double)max_ns(latency_ns, 1));
}

static double y_of(const struct frame *frame, double power)
{
    return BOTTOM - (BOTTOM - TOP) * (power - frame->low) / (frame->high - frame->low);
}

static struct frame frame_of(const cJSON *report, const cJSON *path)
{
    const cJSON *blind = figure(report, "blind");
    struct frame frame = {figure_number(blind, "first_seen") ?: INT64_MAX, figure_number(blind, "last_seen"),
                          figure_number(figure(report, "period"), "step_ns"), INT32_MAX, 0};
    EACH_FIGURE(point, path, "series") {
        frame.from_ns = min_ns(frame.from_ns, figure_number(point, "time"));
        frame.to_ns = max_ns(frame.to_ns, figure_number(point, "time") + frame.step_ns);
        frame.low = (int)min_ns(frame.low, (int)power_of(figure_number(point, "p50_ns")));
        frame.high = (int)max_ns(frame.high, (int)power_of(figure_number(point, "max_ns")) + 1);
    }
    return frame;
}

static void write_axes(struct html *html, const struct frame *frame)
{
    static const int64_t ticks_s[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400};
    for (int power = frame->low; power <= frame->high; power++) {
        const double y = y_of(frame, power);
        HTML(html, "<path class=grid d=\"M%d %.1fH%d\"/><text x=%d y=%.1f text-anchor=end>%g %s</text>", LEFT, y, WIDTH,
             LEFT - 6, y + 4, pow(10, power < 9 ? power % 3 : power - 9),
             power < 6 ? (power < 3 ? "ns" : "µs") : (power < 9 ? "ms" : "s"));
    }
    const int64_t least_ns = (frame->to_ns - frame->from_ns) / (html->shows_dates ? MOST_LABELS : 2 * MOST_LABELS);
    int64_t tick_ns = 0;
    for (size_t i = 0; tick_ns < max_ns(least_ns, 1); i++)
        tick_ns = i < COUNT_OF(ticks_s) ? ticks_s[i] * NS_PER_S : 2 * tick_ns;
    for (int64_t time_ns = (frame->from_ns + tick_ns - 1) / tick_ns * tick_ns; time_ns < frame->to_ns - tick_ns * 3 / 4;
         time_ns += tick_ns)
        HTML(html, "<path class=grid d=\"M%.1f %dV%d\"/><text x=%.1f y=%d>%s</text>", x_of(frame, time_ns), TOP, HEIGHT,
             x_of(frame, time_ns) + 3, HEIGHT - 2, html_time(html, time_ns).text);
}

/* A step for each moment, and no line across those with no latency. */
static void write_line(struct html *html, const struct frame *frame, const cJSON *path, const char *key,
                       const char *class)
{
    int64_t next_ns = TIME_NONE;
    HTML(html, "<path class=%s d=\"", class);
    EACH_FIGURE(point, path, "series") {
        const int64_t time_ns = figure_number(point, "time");
        if (time_ns == next_ns)
            HTML(html, "V");
        else
            HTML(html, "M%.1f ", x_of(frame, time_ns));
        next_ns = time_ns + frame->step_ns;
        HTML(html, "%.1fH%.1f", y_of(frame, power_of(figure_number(point, key))), x_of(frame, next_ns));
    }
    HTML(html, "\"/>");
}

void chart_write(struct html *html, const cJSON *report, const cJSON *path)
{
    if (!figure(path, "series")->child)
        return;
    const struct frame frame = frame_of(report, path);
    HTML(html, "<figure><svg viewBox=\"0 0 %d %d\" role=img aria-label=\"The total over time\">", WIDTH, HEIGHT);
    write_axes(html, &frame);
    write_line(html, &frame, path, "max_ns", "max");
    write_line(html, &frame, path, "p50_ns", "p50");
    write_line(html, &frame, path, "p99_ns", "p99");
    HTML(html,
         "</svg><figcaption>The total, in steps of %s: <i class=max></i> max <i class=p99></i> p99 "
         "<i class=p50></i> p50</figcaption></figure>\n",
         html_span(frame.step_ns).text);
}
