#include "analyze/discover/tap_paths.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "analyze/discover/stream_text.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"

enum { MAX_TAP_PATHS = 8, MIN_DISTINCT_IDS = 3, CLOCK_SLACK_NS = 10 * NS_PER_US };

static const double least_share = 0.3;   /* of one field's values in another, for the two to be one ID */
static const double filter_share = 0.95; /* a step that fewer messages reach is selective */
static const double most_share = 0.9;

struct step {
    size_t column, from;
    int link; /* the column of the ID that it becomes, or -1 */
    struct join join;
    int64_t after_ns; /* the point that it was found from */
};

struct path {
    size_t count;
    struct step steps[MAX_STEPS];
};

struct finder {
    const struct joins *joins;
    struct stream_plan *plan;
    bool is_used[MAX_JOINED_TYPES]; /* points that some path has */
    size_t path_count;
    bool has_more_paths;
    char path_names[MAX_TAP_PATHS][NAME_BYTES];
};

static const struct join_column *column_at(const struct finder *finder, size_t index)
{
    return &finder->joins->columns[index];
}

static enum traffic_role role_of(const struct finder *finder, size_t column)
{
    return column_at(finder, column)->candidate->role;
}

/* A mark that always has the same ID equals other fields only by chance. */
static bool is_varied(const struct join_column *column)
{
    return column->anchor_count >= MIN_DISTINCT_IDS ||
           (column->anchor_count && column->anchor_count == column->sightings);
}

static bool is_point_id(const struct finder *finder, size_t index)
{
    const struct join_column *column = column_at(finder, index);
    return column->point >= 0 && strcmp(column->field, "id") == 0 && is_varied(column);
}

static int link_of(const struct finder *finder, size_t id)
{
    for (size_t i = 0; i < finder->joins->column_count; i++) {
        const struct join_column *column = column_at(finder, i);
        if (column->point == column_at(finder, id)->point && strcmp(column->field, "link") == 0 && is_varied(column))
            return (int)i;
    }
    return -1;
}

/* Whether two columns hold one ID. The rarer of two points finds most of its values in the other, so both ways count.
 */
static bool relate(const struct finder *finder, size_t from, size_t to, struct step *step)
{
    *step = (struct step){to, from, .link = -1};
    struct join backward;
    joins_get(finder->joins, from, to, &step->join);
    if (joins_get(finder->joins, to, from, &backward) && backward.share > step->join.share) {
        step->join = backward;
        step->join.median_ns = -backward.median_ns;
    }
    step->after_ns = step->join.median_ns;
    if (is_near_tai_lead(llabs(step->after_ns)))
        step->after_ns -= step->after_ns > 0 ? TAI_AHEAD_NS : -TAI_AHEAD_NS;
    return step->join.share >= least_share;
}

/* Counters such as a session's sequence number can equal an order's ID by chance. */
static double merit(const struct finder *finder, const struct step *step)
{
    const char *field = column_at(finder, step->column)->field;
    bool counts = strcasestr(field, "seq") || strcmp(field, "BodyLength") == 0;
    bool unlikely = counts && role_of(finder, step->column) == ROLE_ORDERS;
    return step->join.share - (unlikely ? 0.5 : 0) - (double)llabs(step->after_ns) / NS_PER_S / 2;
}

static bool find_wire_step(const struct finder *finder, size_t from, enum traffic_role role, struct step *best)
{
    bool found = false;
    for (size_t to = 0; to < finder->joins->column_count; to++) {
        struct step step;
        if (role_of(finder, to) == role && relate(finder, from, to, &step) &&
            (!found || merit(finder, &step) > merit(finder, best))) {
            *best = step;
            found = true;
        }
    }
    return found;
}

static bool has_point(const struct finder *finder, const struct path *path, int point)
{
    for (size_t i = 0; i < path->count; i++)
        if (column_at(finder, path->steps[i].column)->point == point)
            return true;
    return false;
}

static int compare_steps(const void *one, const void *other)
{
    const struct step *a = one, *b = other;
    return a->after_ns != b->after_ns ? (a->after_ns > b->after_ns) - (a->after_ns < b->after_ns)
                                      : (int)a->column - (int)b->column;
}

/* The other points whose ID is that of `from`, in order of time. */
static size_t find_points(const struct finder *finder, const struct path *path, size_t from,
                          struct step found[MAX_ANCHORED])
{
    size_t count = 0;
    for (size_t to = 0; to < finder->joins->column_count && count < MAX_ANCHORED; to++) {
        int point = column_at(finder, to)->point;
        count += is_point_id(finder, to) && point != column_at(finder, from)->point &&
                 !has_point(finder, path, point) && relate(finder, from, to, &found[count]);
    }
    qsort(found, count, sizeof *found, compare_steps);
    return count;
}

static void add_step(struct path *path, const struct step *step)
{
    if (path->count < MAX_STEPS)
        path->steps[path->count++] = *step;
}

/* Adds the points that carry the ID on, and those of the IDs that it becomes. Returns the column of the last ID. */
static size_t follow(const struct finder *finder, struct path *path, size_t from, bool only_later)
{
    struct step found[MAX_ANCHORED];
    size_t count = find_points(finder, path, from, found);
    for (size_t i = 0; i < count && path->count < MAX_STEPS - 1; i++) {
        if (only_later && found[i].after_ns < 0)
            continue;
        found[i].link = link_of(finder, found[i].column);
        add_step(path, &found[i]);
        if (found[i].link >= 0)
            return follow(finder, path, found[i].link, false);
    }
    return from;
}

/* A point that has an order's ID only after the order has left handles the venue's answer. */
static bool build_answer_path(const struct finder *finder, const struct step *own, struct path *path)
{
    struct step order;
    if (own->link >= 0 || !find_wire_step(finder, own->column, ROLE_ORDERS, &order) || order.after_ns > -CLOCK_SLACK_NS)
        return false;
    add_step(path, &order);
    add_step(path, own);
    follow(finder, path, own->column, true);
    return true;
}

static void end_at_order(const struct finder *finder, size_t last_id, struct path *path)
{
    struct step order;
    if (!find_wire_step(finder, last_id, ROLE_ORDERS, &order))
        return;
    /* If even the mark that made the ID is later than the order, the clocks disagree and the order of times says
     * little. */
    while (order.after_ns >= 0 && path->steps[path->count - 1].link < 0 &&
           path->steps[path->count - 1].after_ns > order.after_ns)
        path->count--;
    add_step(path, &order);
}

static void build_path(const struct finder *finder, size_t id, struct path *path)
{
    struct step tick, earlier[MAX_ANCHORED], own = {.column = id, .link = link_of(finder, id)};
    if (build_answer_path(finder, &own, path))
        return;
    if (find_wire_step(finder, id, ROLE_FEED, &tick))
        add_step(path, &tick);
    size_t count = find_points(finder, path, id, earlier);
    for (size_t i = 0; i < count && earlier[i].after_ns < 0 && path->count < MAX_STEPS - 2; i++)
        add_step(path, &earlier[i]);
    add_step(path, &own);
    end_at_order(finder, own.link >= 0 ? follow(finder, path, own.link, false) : follow(finder, path, id, true), path);
}

/* Writing */

static void write_quoted(struct buffer *out, const char *text)
{
    buffer_printf(out, "\"");
    for (; *text; text++)
        buffer_printf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    buffer_printf(out, "\"");
}

static void name_step(const struct finder *finder, const struct step *step, char name[NAME_BYTES])
{
    int point = column_at(finder, step->column)->point;
    const char *wire_name = role_of(finder, step->column) == ROLE_FEED ? "tick" : "order";
    snprintf(name, NAME_BYTES, "%.24s", point >= 0 ? finder->joins->types[point].name : wire_name);
    for (; *name; name++)
        if (!isalnum((unsigned char)*name) && !strchr("._-", *name))
            *name = '_';
}

static void name_steps(const struct finder *finder, const struct path *path, char names[][NAME_BYTES])
{
    for (size_t i = 0; i < path->count; i++) {
        name_step(finder, &path->steps[i], names[i]);
        bool is_taken = strcmp(names[i], "total") == 0;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_taken |= strcmp(names[earlier], names[i]) == 0;
        if (is_taken)
            snprintf(names[i] + strlen(names[i]), NAME_BYTES / 2, "_%zu", i + 1);
    }
}

static bool has_type(const struct finder *finder, const struct step *step, size_t type)
{
    int point = column_at(finder, step->column)->point;
    return point >= 0 ? type == (size_t)point : step->join.types[type];
}

static bool has_colliding_ids(const struct step *step)
{
    return step->join.place && step->join.shared_share > 1 - most_share;
}

/* Channels and sessions may all count alike. If no mark repeats an ID, the marks can be about only one of them. */
static bool is_tied_to_place(const struct finder *finder, const struct step *step)
{
    return has_colliding_ids(step) && step->join.place_share >= most_share && !column_at(finder, step->from)->repeats;
}

static uint64_t event_count(const struct finder *finder, const struct step *step)
{
    const struct join_place *place = is_tied_to_place(finder, step) ? step->join.place : NULL;
    uint64_t count = 0;
    for (size_t type = 0; type < finder->joins->type_count; type++)
        count += has_type(finder, step, type) ? joins_count(finder->joins, type, place) : 0;
    return count;
}

static double share_reaching(const struct finder *finder, const struct step *before, const struct step *step)
{
    if (role_of(finder, before->column) != ROLE_TAP)
        return (double)event_count(finder, step) / (double)event_count(finder, before);
    struct join join;
    joins_get(finder->joins, before->link >= 0 ? (size_t)before->link : before->column, step->column, &join);
    return join.share;
}

static void write_place(const struct finder *finder, const struct step *step, struct buffer *out)
{
    const struct join_place *place = step->join.place;
    if (!is_tied_to_place(finder, step))
        return;
    char source[ENDPOINT_TEXT_BYTES], destination[ENDPOINT_TEXT_BYTES];
    const struct message_route *route = &place->route;
    if (*place->channel) {
        buffer_printf(out, ", where: {channel: \"%s\"}", place->channel);
        return;
    }
    endpoint_spell_address(&route->source, source);
    endpoint_spell_address(&route->destination, destination);
    buffer_printf(out, ", where: {src_ip: \"%s\", dst_ip: \"%s\", %s: %u}", source, destination,
                  route->source.port ? "src_port" : "dst_port", route->source.port + route->destination.port);
}

static void write_step(const struct finder *finder, const struct path *path, size_t index, const char *name,
                       struct buffer *out)
{
    const struct step *step = &path->steps[index];
    const struct join_column *column = column_at(finder, step->column);
    size_t type_count = 0, written = 0;
    for (size_t type = 0; type < finder->joins->type_count; type++)
        type_count += has_type(finder, step, type);
    buffer_printf(out, "      - {name: %s, stream: ", name);
    stream_text_write_names(finder->plan, column->candidate, out);
    buffer_printf(out, ", type: %s", type_count > 1 ? "[" : "");
    for (size_t type = 0; type < finder->joins->type_count; type++) {
        if (has_type(finder, step, type)) {
            buffer_printf(out, "%s", written++ ? ", " : "");
            write_quoted(out, finder->joins->types[type].name);
        }
    }
    buffer_printf(out, "%s", type_count > 1 ? "]" : "");
    write_place(finder, step, out);
    buffer_printf(out, ", id: %s", column->field);
    if (step->link >= 0 && index + 1 < path->count)
        buffer_printf(out, ", becomes: link, fanout: true");
    double share = index ? share_reaching(finder, step - 1, step) : 1;
    if (share < filter_share)
        buffer_printf(out, ", selective: true} # about %.2g%% get this far\n", 100 * share);
    else
        buffer_printf(out, "}\n");
    if (has_colliding_ids(step) && !is_tied_to_place(finder, step))
        buffer_printf(out, "      # Several channels or sessions use these IDs at once, so a mark may be joined to "
                           "another's message.\n");
}

static int64_t timeout_ns(const struct path *path)
{
    int64_t longest_ns = 0, timeout = 100 * NS_PER_MS;
    for (size_t i = 0; i < path->count; i++)
        longest_ns = max_ns(longest_ns, path->steps[i].join.longest_ns);
    while (timeout < 20 * longest_ns && timeout < 10 * NS_PER_S)
        timeout *= 10;
    return timeout;
}

/* The evidence holds for all streams of the protocol that are stamped like this one. */
static void note_tai(struct stream_plan *plan, size_t index, const char *evidence)
{
    const struct planned_stream *seen = &plan->streams.items[index];
    for (struct planned_stream *stream = plan->streams.items; stream < plan->streams.items + plan->streams.count;
         stream++)
        if (stream->candidate == seen->candidate && stream->stamps[0] == seen->stamps[0])
            stream->tai_evidence = evidence;
}

static void note_clocks(struct finder *finder, const struct path *path, size_t tap_stream)
{
    for (const struct step *step = path->steps; step < path->steps + path->count; step++) {
        if (step->join.place && is_near_tai_lead(step->join.median_ns))
            note_tai(finder->plan, step->join.place->stream,
                     "its messages show 37 s after the tap marks that have their IDs");
        else if (step->join.place && is_near_tai_lead(-step->join.median_ns))
            note_tai(finder->plan, tap_stream, "its marks show 37 s after the messages that have their IDs");
    }
}

static void write_path_name(struct finder *finder, const char *first, const char *last, struct buffer *out)
{
    char *name = finder->path_names[finder->path_count];
    snprintf(name, NAME_BYTES, "%.28s_to_%.28s", first, last);
    bool is_taken = strcmp(last, "ack") == 0; /* as the round trips end */
    for (size_t i = 0; i < finder->path_count; i++)
        is_taken |= strcmp(finder->path_names[i], name) == 0;
    finder->path_count++;
    buffer_printf(out, "  - name: %s", name);
    if (is_taken)
        buffer_printf(out, "_%zu", finder->path_count);
}

static void propose(struct finder *finder, size_t id, struct buffer *out)
{
    struct path path = {0};
    build_path(finder, id, &path);
    finder->has_more_paths |= path.count >= 2 && finder->path_count == MAX_TAP_PATHS;
    if (path.count < 2 || finder->path_count == MAX_TAP_PATHS)
        return;
    note_clocks(finder, &path, finder->joins->types[column_at(finder, id)->point].stream);
    char names[MAX_STEPS][NAME_BYTES];
    name_steps(finder, &path, names);
    write_path_name(finder, names[0], names[path.count - 1], out);
    buffer_printf(out, " # found by matching the IDs and links of tap marks\n    timeout: %s\n    steps:\n",
                  format_duration(timeout_ns(&path)).text);
    for (size_t i = 0; i < path.count; i++) {
        int point = column_at(finder, path.steps[i].column)->point;
        if (point >= 0)
            finder->is_used[point] = true;
        write_step(finder, &path, i, names[i], out);
    }
}

static bool follows_a_link(const struct finder *finder, size_t id)
{
    struct step step;
    for (size_t other = 0; other < finder->joins->column_count; other++) {
        int link = other != id && is_point_id(finder, other) ? link_of(finder, other) : -1;
        if (link >= 0 && relate(finder, link, id, &step) && step.after_ns >= 0)
            return true;
    }
    return false;
}

void tap_paths_write(const struct joins *joins, struct stream_plan *plan, struct buffer *out)
{
    struct finder finder = {.joins = joins, .plan = plan};
    /* Paths grow outwards from the first point that has a link; then from any point that is left. */
    for (int any = 0; any <= 1; any++)
        for (size_t id = 0; id < joins->column_count; id++)
            if (is_point_id(&finder, id) && !finder.is_used[joins->columns[id].point] &&
                (any || (link_of(&finder, id) >= 0 && !follows_a_link(&finder, id))))
                propose(&finder, id, out);
    if (finder.has_more_paths)
        log_warning("the tap's marks make more than %d paths, and only the first are proposed", MAX_TAP_PATHS);
    if (joins->overflowed && joins->column_count)
        log_warning("there are too many points, types or fields to compare them all, so some paths of marks may be "
                    "missing; filter the capture first");
}
