#include "collector/files/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

#define FIRST_DRAW_NS (500 * NS_PER_MS)
#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_LINE "\033[K"

void progress_start(struct progress *progress, bool wanted)
{
    int64_t now_ns = clock_steady_ns();
    *progress = (struct progress){
        .enabled = wanted && isatty(STDERR_FILENO),
        .started_ns = now_ns,
        .due_ns = now_ns + FIRST_DRAW_NS,
    };
}

static bool is_due(struct progress *progress)
{
    int64_t now_ns = clock_steady_ns();
    if (!progress->enabled || now_ns < progress->due_ns)
        return false;
    progress->due_ns = now_ns + REDRAW_NS;
    progress->drawn = true;
    return true;
}

/* The cursor is left at the start of the line, so that a warning from elsewhere writes over the bar. */
static void draw_bar(const struct progress *progress, double share, const char *remark)
{
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1;
    double seconds_left = (double)(clock_steady_ns() - progress->started_ns) / NS_PER_S * (1 - share) / share;
    fprintf(stderr, ERASE_LINE "[%-*.*s] %3d%%%s, %.0fs left\r", width, (int)(share * width), bar, (int)(share * 100),
            remark, seconds_left);
}

void progress_show(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes)
{
    if (!is_due(progress))
        return;
    char remark[64];
    snprintf(remark, sizeof remark, " of %s", format_size((int64_t)total_bytes).text);
    if (!done_bytes || done_bytes > total_bytes)
        fprintf(stderr, ERASE_LINE "%s read\r", format_size((int64_t)done_bytes).text);
    else
        draw_bar(progress, (double)done_bytes / (double)total_bytes, remark);
}

void progress_show_share(struct progress *progress, double share, uint64_t count, const char *things)
{
    if (!is_due(progress))
        return;
    char remark[64];
    snprintf(remark, sizeof remark, ", %ju %s", (uintmax_t)count, things);
    if (share > 0)
        draw_bar(progress, share, remark);
    else
        fprintf(stderr, ERASE_LINE "%ju %s\r", (uintmax_t)count, things);
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
