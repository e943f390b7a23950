#include "collector/sources/progress.h"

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

/* The cursor is left at the start of the line, so that a warning from elsewhere writes over the bar. */
void progress_show(struct progress *progress, uint64_t done_bytes, uint64_t total_bytes)
{
    static const char bar[] = "##############################";
    const int width = sizeof bar - 1;
    int64_t now_ns = clock_steady_ns();
    if (!progress->enabled || now_ns < progress->due_ns)
        return;
    progress->due_ns = now_ns + REDRAW_NS;
    progress->drawn = true;
    if (!done_bytes || done_bytes > total_bytes) {
        fprintf(stderr, ERASE_LINE "%s read\r", format_size((int64_t)done_bytes).text);
        return;
    }
    double share = (double)done_bytes / (double)total_bytes;
    double seconds_left = (double)(now_ns - progress->started_ns) / NS_PER_S * (1 - share) / share;
    fprintf(stderr, ERASE_LINE "[%-*.*s] %3d%% of %s, %.0fs left\r", width, (int)(share * width), bar,
            (int)(share * 100), format_size((int64_t)total_bytes).text, seconds_left);
}

void progress_erase(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, stderr);
    progress->drawn = false;
}
