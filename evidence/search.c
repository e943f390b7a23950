#include "evidence/search.h"

enum { MAX_RUNS_TRIED = 4 };

struct quest {
    struct archive *archive;
    const struct evidence_options *options;
    const struct evidence_query *query;
};

struct window search_window(const struct evidence_query *query)
{
    struct window window = NO_WINDOW;
    for (size_t step = 0; step < query->path->step_count; step++)
        if (query->times_ns[step] != TIME_NONE)
            window_include(&window, uncorrected_time_ns(query, step));
    return window;
}

void finding_free(struct finding *finding)
{
    excerpt_free(&finding->excerpt);
    located_free(&finding->located);
    free(finding->packets);
    free(finding->roles);
    *finding = (struct finding){0};
}

static struct wanted around_steps(const struct quest *quest, int64_t reach_ns)
{
    struct wanted wanted = {.streams = quest->options->streams};
    for (size_t step = 0; step < quest->query->path->step_count; step++) {
        if (quest->query->times_ns[step] == TIME_NONE)
            continue;
        int64_t time_ns = uncorrected_time_ns(quest->query, step);
        /* The step's streams may have different offsets. */
        struct window packet_times = NO_WINDOW;
        EACH_STREAM(stream, &quest->query->path->steps[step].match.streams) {
            const struct window near =
                window_around(time_ns - quest->options->streams->items[stream].offset_ns, reach_ns);
            window_include(&packet_times, near.begin_ns);
            window_include(&packet_times, near.end_ns);
        }
        wanted.extents[wanted.count++] = (struct extent){window_around(time_ns, reach_ns), packet_times};
    }
    return wanted;
}

static int steps_found(const struct finding *finding)
{
    return __builtin_popcount(finding->located.steps);
}

/* Replaces `best` unless that had more steps. False if there was too much to load. */
static bool attempt(struct finding *best, const struct quest *quest, const struct wanted *wanted, uint64_t run)
{
    struct finding finding = {.run = run, .wanted = *wanted};
    if (!excerpt_load(&finding.excerpt, quest->archive, wanted, run))
        return false;
    size_t count = finding.excerpt.count;
    finding.packets = must_calloc(count + 1, sizeof *finding.packets);
    finding.roles = must_calloc(count + 1, sizeof *finding.roles);
    for (size_t i = 0; i < count; i++)
        finding.packets[i] = excerpt_packet(&finding.excerpt, i);
    finding.failed = locate(&finding.located, quest->options, quest->query, finding.packets, count, &finding.err) < 0;
    if (steps_found(&finding) < steps_found(best)) {
        finding_free(&finding);
        return true;
    }
    finding.decodes_alone = !finding.located.steps || roles_assign(finding.roles, quest->options, quest->query,
                                                                   finding.packets, count, &finding.located);
    struct finding worse = *best;
    *best = finding;
    finding_free(&worse);
    return true;
}

static bool is_over(const struct finding *finding, const struct quest *quest)
{
    return finding->failed || finding->located.steps == steps_seen(quest->query);
}

/* A TCP message's first bytes can precede its time by a retransmission or two. */
static int64_t widest_reach_ns(const struct quest *quest)
{
    return quest->options->lateness_ns + NS_PER_S;
}

static void search_run(struct finding *best, const struct quest *quest, uint64_t run)
{
    for (int64_t reach_ns = NEAR_NS;; reach_ns = min_ns(11 * reach_ns, widest_reach_ns(quest))) {
        struct wanted wanted = around_steps(quest, reach_ns);
        bool loaded = attempt(best, quest, &wanted, run);
        best->overwhelmed |= !loaded;
        if (!loaded || is_over(best, quest) || reach_ns == widest_reach_ns(quest))
            return;
    }
}

/* One window over the journey's packets; more only if their sources' clocks are far apart. */
static struct wanted margins_of(const struct finding *finding, const struct quest *quest)
{
    struct window journey = search_window(quest->query);
    int64_t same_clock_ns = journey.end_ns - journey.begin_ns + 2 * widest_reach_ns(quest);
    struct wanted margins = {0};
    for (size_t i = 0; i < finding->excerpt.count; i++) {
        int64_t time_ns = finding->packets[i].time_ns;
        if (!(finding->roles[i] & ROLE_STEPS) || time_ns == TIME_NONE)
            continue;
        size_t at = 0;
        while (at < margins.count &&
               !windows_overlap(margins.extents[at].packets, window_around(time_ns, same_clock_ns)))
            at++;
        if (at == margins.count && at < MAX_STEPS)
            margins.extents[margins.count++] = (struct extent){NO_WINDOW, NO_WINDOW};
        if (at < margins.count)
            margins.extents[at].packets =
                window_union(margins.extents[at].packets, window_around(time_ns, quest->query->margin_ns));
    }
    return margins;
}

static bool covers(const struct wanted *wanted, struct window packets)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (wanted->extents[i].packets.begin_ns <= packets.begin_ns &&
            wanted->extents[i].packets.end_ns >= packets.end_ns)
            return true;
    return false;
}

static void add_margin(struct finding *finding, const struct quest *quest)
{
    struct wanted margins = margins_of(finding, quest), wanted = finding->wanted;
    size_t loaded_count = wanted.count;
    for (size_t i = 0; i < margins.count; i++)
        if (!covers(&wanted, margins.extents[i].packets))
            wanted.extents[wanted.count++] = margins.extents[i];
    bool loaded = wanted.count == loaded_count || attempt(finding, quest, &wanted, finding->run);
    size_t bytes = 0;
    for (size_t i = 0; loaded && i < finding->excerpt.count; i++) {
        if (covers(&margins, window_around(finding->packets[i].time_ns, 0)))
            finding->roles[i] |= ROLE_MARGIN;
        bytes += finding->roles[i] ? record_bytes(finding->packets[i].length) : 0;
    }
    finding->margins = margins;
    finding->too_large = !loaded || bytes > MAX_EXPORT_BYTES;
}

void search(struct finding *finding, struct archive *archive, const struct evidence_options *options,
            const struct evidence_query *query)
{
    struct quest quest = {archive, options, query};
    struct wanted widest = around_steps(&quest, widest_reach_ns(&quest));
    *finding = (struct finding){0};
    uint64_t run = UINT64_MAX;
    for (int i = 0; i < MAX_RUNS_TRIED && !is_over(finding, &quest); i++) {
        if (!(run = excerpt_find_run(archive, &widest, run)))
            break;
        search_run(finding, &quest, run);
    }
    if (query->margin_ns > 0 && finding->located.steps)
        add_margin(finding, &quest);
}
