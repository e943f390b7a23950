#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "collector/source.h"
#include "evidence/recorder.h"
#include "tap/datagram.h"
#include "tests/support/unit.h"

/* Journey n is two marks in datagrams of their own, `in` at n milliseconds and `out` a little later. */
static const char config[] = "streams: [{name: app, protocol: tap, filter: udp port 7700}]\n"
                             "paths:\n"
                             "- {name: work, timeout: 10ms, steps: [{name: in, stream: app, type: in, id: id},\n"
                             "                                      {name: out, stream: app, type: out, id: id}]}\n";

#define START_NS (1780000000 * NS_PER_S)
#define USUAL_NS (5 * NS_PER_US)

enum { FRAME_BYTES = 500, SIZE = 4000000, JOURNEYS_TO_ROLL_OVER = 5000 };

static struct rig {
    char folder[32];
    struct node *root;
    struct stream_list streams;
    struct path_list paths;
    struct evidence_settings settings;
    struct evidence *evidence;
    size_t recorders;
    int64_t packet_skew_ns;
    struct evidence_result result;
} rig;

static void start(void)
{
    struct error err;
    rig.evidence = evidence_open(&(struct evidence_options){.settings = &rig.settings,
                                                            .data_directory = rig.folder,
                                                            .streams = &rig.streams,
                                                            .lateness_ns = 20 * NS_PER_MS,
                                                            .recorder_count = rig.recorders,
                                                            .wait_for_disk = true},
                                 &err);
    assert_non_null(rig.evidence);
}

static void restart(void)
{
    evidence_close(rig.evidence);
    start();
}

static int set_up(void **state __attribute__((unused)))
{
    struct error err;
    rig = (struct rig){.folder = "/tmp/evidence-XXXXXX", .recorders = 1};
    assert_non_null(mkdtemp(rig.folder));
    assert_non_null(rig.root = document_parse("test", config, strlen(config), &err));
    assert_int_equal(stream_list_read(rig.root, &rig.streams, &err), 0);
    assert_int_equal(path_list_read(rig.root, &rig.paths, &err), 0);
    assert_int_equal(evidence_settings_read(rig.root, &rig.settings, &err), 0);
    rig.settings.size = SIZE;
    start();
    return 0;
}

static const char *file_path(const char *name)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/evidence/%s", rig.folder, name);
    return path;
}

static int64_t bytes_on_disk(bool then_remove)
{
    int64_t bytes = 0;
    DIR *listing = opendir(file_path(""));
    struct stat facts;
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && stat(file_path(entry->d_name), &facts) == 0) {
            bytes += facts.st_size;
            if (then_remove)
                unlink(file_path(entry->d_name));
        }
    if (listing)
        closedir(listing);
    return bytes;
}

static int tear_down(void **state __attribute__((unused)))
{
    evidence_close(rig.evidence);
    evidence_result_free(&rig.result);
    stream_list_free(&rig.streams);
    document_free(rig.root);
    bytes_on_disk(true);
    return rmdir(file_path("")) | rmdir(rig.folder);
}

static uint8_t *put_record(uint8_t *at, enum tap_record_kind kind, const void *body, size_t length)
{
    at[TAP_RECORD_KIND_AT] = kind;
    store_le16(at + TAP_RECORD_LENGTH_AT, TAP_RECORD_HEADER_BYTES + length);
    memcpy(at + TAP_RECORD_HEADER_BYTES, body, length);
    return at + TAP_RECORD_HEADER_BYTES + length;
}

static void record_mark(uint64_t id, size_t step, int64_t time_ns)
{
    uint8_t frame[FRAME_BYTES] = {0x45, [9] = 17, [20] = 1, [22] = 7700 >> 8, 7700 & 255, [28] = 'H', 'T', 'A', 'P'};
    uint8_t *datagram = frame + 28, mark[20] = {0};
    store_le16(datagram + TAP_VERSION_AT, TAP_VERSION);
    store_le16(datagram + TAP_HEADER_LENGTH_AT, TAP_HEADER_BYTES);
    store_le64(datagram + TAP_SEQUENCE_AT, 2 * id + step);
    store_le64(mark + 4, time_ns);
    store_le64(mark + 12, id);
    uint8_t *end = put_record(datagram + TAP_HEADER_BYTES, TAP_RECORD_SENDER, "\1\0\0\0\0\0\0\0\1h\1p\1b", 14);
    end = put_record(end, TAP_RECORD_POINT, step ? "\0\0\0\0\3out\0" : "\0\0\0\0\2in\0", 8 + step);
    end = put_record(end, TAP_RECORD_THREAD, "\1\0\0\0\0\0\0\0\0\0\0\0\1t", 14);
    end = put_record(end, TAP_RECORD_MARK, mark, sizeof mark);
    store_be16(frame + 2, end - frame);
    store_be16(frame + 24, end - frame - 20);
    struct packet packet = {frame, time_ns + rig.packet_skew_ns, sizeof frame, sizeof frame, LINK_RAW};
    recorder_add(evidence_recorder(rig.evidence, step % rig.recorders), &packet, 1, time_ns);
}

static int64_t start_of(uint64_t id)
{
    return START_NS + (int64_t)id * NS_PER_MS;
}

static void record_journey(uint64_t id, int64_t latency_ns)
{
    record_mark(id, 0, start_of(id));
    record_mark(id, 1, start_of(id) + latency_ns);
}

static void record_journeys(uint64_t first, uint64_t count)
{
    for (uint64_t id = first; id < first + count; id++)
        record_journey(id, USUAL_NS);
}

static void report_journey(uint64_t id, int64_t latency_ns)
{
    struct results_sink sink = evidence_sink(rig.evidence);
    sink.journeys(sink.context,
                  &(struct journey_batch){.path = rig.paths.items,
                                          .count = 1,
                                          .journeys = &(struct journey){.kept = true},
                                          .times_ns = (int64_t[]){start_of(id), start_of(id) + latency_ns},
                                          .ids = &(struct journey_id){id, 0, ID_NUMBER}});
}

static void report_journey_and_end_second(uint64_t id, int64_t latency_ns)
{
    struct results_sink sink = evidence_sink(rig.evidence);
    const struct health health = {.time_ns = start_of(id) + NS_PER_S};
    report_journey(id, latency_ns);
    sink.health(sink.context, &health, health.time_ns);
}

static void finish_recorders(void)
{
    for (size_t i = 0; i < rig.recorders; i++)
        recorder_finish(evidence_recorder(rig.evidence, i));
}

static enum evidence_outcome find(uint64_t id, int64_t latency_ns, int64_t margin_ns)
{
    struct evidence_query query = {
        .path = rig.paths.items, .times_ns = {start_of(id), start_of(id) + latency_ns}, .margin_ns = margin_ns};
    query.ids[0].length = text_from_number(query.ids[0].bytes, id);
    finish_recorders();
    evidence_result_free(&rig.result);
    evidence_find(rig.evidence, &query, &rig.result);
    return rig.result.outcome;
}

static void assert_report_has(const char *wanted)
{
    char *text = cJSON_PrintUnformatted(rig.result.report);
    if (!strstr(text, wanted))
        fail_msg("%s lacks %s", text, wanted);
    free(text);
}

static struct evidence_status settled_status(void)
{
    struct evidence_status status;
    finish_recorders();
    do {
        clock_sleep_ns(NS_PER_MS);
        evidence_read_status(rig.evidence, &status);
    } while (status.counters.offered != status.counters.written + status.counters.dropped_disk);
    return status;
}

TEST(a_journey_has_its_own_packets_and_a_margin_adds_the_neighbours)
{
    record_journeys(0, 1000);
    assert_int_equal(find(500, USUAL_NS, 0), EVIDENCE_FOUND);
    assert_report_has("\"packets\":2,");
    assert_report_has("\"id\":\"500\"");
    assert_int_equal(find(500, USUAL_NS, NS_PER_MS - USUAL_NS - 1), EVIDENCE_FOUND);
    assert_report_has("\"packets\":2,");
    assert_int_equal(find(500, USUAL_NS, 300 * NS_PER_MS), EVIDENCE_FOUND);
    assert_report_has("\"packets\":1202,");
    assert_report_has("\"frames\":[601]");
    assert_int_equal(find(500, USUAL_NS + 1, 0), EVIDENCE_PARTIAL);
    assert_report_has("The packets of out were not found");
    assert_int_equal(find(90000, USUAL_NS, 0), EVIDENCE_NOT_FOUND);
    assert_report_has("nothing from that time");
}

TEST(packets_are_found_across_recorders_whatever_their_own_clock)
{
    rig.recorders = 2;
    rig.packet_skew_ns = -3600 * NS_PER_S;
    restart();
    record_journeys(0, 1000);
    assert_int_equal(find(700, USUAL_NS, 2 * NS_PER_MS), EVIDENCE_FOUND);
    assert_report_has("\"packets\":10,");
    assert_report_has("\"frames\":[5]");
    assert_report_has("\"frames\":[6]");
}

/* Limit: the rolling capture */
TEST(the_size_holds_and_each_journey_is_found_or_said_to_have_aged_out)
{
    record_journeys(0, 2 * JOURNEYS_TO_ROLL_OVER);
    struct evidence_status status = settled_status();
    assert_int_equal(status.counters.written, 4 * JOURNEYS_TO_ROLL_OVER);
    assert_in_range(bytes_on_disk(false), SIZE / 2, status.bytes);
    assert_true(status.bytes <= SIZE * 3 / 4);
    uint64_t edge = (status.oldest_ns - START_NS) / NS_PER_MS;
    for (uint64_t id = edge - 2; id <= edge + 2; id++) {
        enum evidence_outcome outcome = find(id, USUAL_NS, 0);
        assert_true(id == edge || outcome == (id < edge ? EVIDENCE_AGED_OUT : EVIDENCE_FOUND));
    }
    assert_int_equal(find(0, USUAL_NS, 0), EVIDENCE_AGED_OUT);
    assert_report_has("have aged out: the rolling capture reaches back to 2026-05-28T");
    assert_int_equal(find(edge + 5, USUAL_NS, NS_PER_S), EVIDENCE_FOUND);
    assert_report_has("The margin reaches past");
}

TEST(pins_outlast_the_rolling_and_a_restart)
{
    record_journeys(0, 300);
    record_journey(300, 800 * NS_PER_US);
    record_journeys(301, 300);
    report_journey_and_end_second(300, 800 * NS_PER_US);
    evidence_pin(rig.evidence, start_of(100), start_of(110));
    evidence_pin(rig.evidence, start_of(100), start_of(110));
    record_journeys(601, JOURNEYS_TO_ROLL_OVER);
    struct evidence_status status = settled_status();
    assert_int_equal(status.counters.pinned_alerts, 2);
    assert_int_equal(status.counters.pinned_outliers, 1);
    assert_true(status.pinned_bytes < 125000);
    restart();
    assert_int_equal(find(105, USUAL_NS, 0), EVIDENCE_FOUND);
    assert_int_equal(find(300, 800 * NS_PER_US, NS_PER_MS), EVIDENCE_FOUND);
    assert_report_has("\"packets\":6,");
    assert_int_equal(find(200, USUAL_NS, 0), EVIDENCE_AGED_OUT);
    assert_int_equal(find(5500, USUAL_NS, 0), EVIDENCE_FOUND);
}

TEST(a_long_alert_keeps_its_end_and_new_alerts_push_out_the_oldest)
{
    for (uint64_t round = 0; round < 8; round++) {
        record_journeys(1000 * round, 1000);
        evidence_pin(rig.evidence, start_of(1000 * round), start_of(1000 * round + 900));
    }
    record_journeys(8000, JOURNEYS_TO_ROLL_OVER);
    struct evidence_status status = settled_status();
    assert_int_equal(status.counters.pins_cut, 8);
    assert_true(status.pinned_bytes <= SIZE / 8);
    assert_int_equal(find(7895, USUAL_NS, 0), EVIDENCE_FOUND);
    assert_int_equal(find(7100, USUAL_NS, 0), EVIDENCE_AGED_OUT);
    assert_int_equal(find(895, USUAL_NS, 0), EVIDENCE_AGED_OUT);
}

/* Limit: pins waiting */
TEST(pins_past_those_that_wait_are_counted)
{
    /* The first waits a second for packets that never come, and holds up the rest. */
    for (size_t i = 0; i < 512 + 7; i++)
        evidence_pin(rig.evidence, start_of(100), start_of(110));
    struct evidence_status status;
    evidence_read_status(rig.evidence, &status);
    assert_true(status.counters.pins_missed >= 7);
}

TEST(the_worst_outliers_stay_when_there_are_too_many)
{
    enum { COUNT = 150 };
    rig.settings.pin_margin_ns = 0;
    for (uint64_t i = 0; i < COUNT; i++) {
        int64_t latency_ns = USUAL_NS * (1 + (int64_t)(i * 37 % COUNT));
        record_journey(i, latency_ns);
        report_journey_and_end_second(i, latency_ns);
    }
    record_journeys(COUNT, JOURNEYS_TO_ROLL_OVER);
    restart();
    for (uint64_t i = 0; i < COUNT; i++) {
        uint64_t place = i * 37 % COUNT;
        assert_int_equal(find(i, USUAL_NS * (1 + (int64_t)place), 0),
                         place >= COUNT - 64 ? EVIDENCE_FOUND : EVIDENCE_AGED_OUT);
    }
}

TEST(late_journeys_of_many_old_seconds_cost_one_pin)
{
    const uint64_t a_second = NS_PER_S / (start_of(1) - start_of(0)), present = 1000 * a_second;
    for (uint64_t i = 0; i <= 1000; i++)
        record_journey(i * a_second, USUAL_NS + (int64_t)(i % 1000));
    report_journey(present, USUAL_NS);
    for (uint64_t i = 0; i < 1000; i++)
        report_journey(i * a_second, USUAL_NS + (int64_t)i);
    report_journey_and_end_second(present, USUAL_NS);
    record_journeys(present + 1, JOURNEYS_TO_ROLL_OVER);
    struct evidence_status status = settled_status();
    assert_int_equal(status.counters.pinned_outliers + status.counters.pins_missed, 1);
    assert_int_equal(find(999 * a_second, USUAL_NS + 999, 0), EVIDENCE_FOUND);
}

TEST(a_second_replay_does_not_double_the_packets)
{
    record_journeys(0, 100);
    restart();
    record_journeys(0, 30);
    assert_int_equal(find(20, USUAL_NS, 0), EVIDENCE_FOUND);
    assert_report_has("\"packets\":2,");
    assert_int_equal(find(80, USUAL_NS, 0), EVIDENCE_FOUND);
}

static void overwrite(const char *name, off_t offset, const void *bytes, size_t length)
{
    int descriptor = open(file_path(name), O_WRONLY | O_CREAT, 0600);
    assert_int_equal(pwrite(descriptor, bytes, length, offset), length);
    close(descriptor);
}

TEST(damage_is_reported_and_a_newer_format_is_left_alone)
{
    record_journeys(0, 1000);
    settled_status();
    overwrite("rolling-1", sizeof(struct file_header) + sizeof(struct chunk_header) + 100, "x", 1);
    overwrite("rolling-5", offsetof(struct file_header, version), &(uint32_t){EVIDENCE_VERSION + 1}, 4);
    overwrite("rolling-999", 0, "", 0);
    restart();
    assert_int_equal(access(file_path("rolling-999"), F_OK), -1);
    assert_int_equal(find(0, USUAL_NS, 0), EVIDENCE_NOT_FOUND);
    assert_report_has("damaged");
    assert_int_equal(find(900, USUAL_NS, 0), EVIDENCE_FOUND);
    record_journeys(1000, JOURNEYS_TO_ROLL_OVER);
    settled_status();
    assert_int_equal(access(file_path("rolling-5"), F_OK), 0);
    assert_int_equal(access(file_path("rolling-6"), F_OK), -1);
}

TEST(files_cut_or_scribbled_on_never_give_wrong_packets)
{
    uint64_t seed = 5;
    record_journeys(0, 1000);
    settled_status();
    for (int i = 1; i <= 20; i++) {
        char name[32];
        snprintf(name, sizeof name, "rolling-%d", i);
        uint64_t noise = random_next(&seed);
        if (i % 4)
            overwrite(name, (off_t)(12 + random_below(&seed, 160)), &noise, sizeof noise);
        else
            assert_int_equal(truncate(file_path(name), (off_t)random_below(&seed, 40000)), 0);
    }
    restart();
    for (uint64_t id = 10; id < 1000; id += 40)
        if (find(id, USUAL_NS, 0) == EVIDENCE_FOUND)
            assert_report_has("\"packets\":2,");
    record_journeys(1000, 100);
    assert_int_equal(find(1050, USUAL_NS, 0), EVIDENCE_FOUND);
}

TEST(refused_writes_are_counted_and_named_and_recording_resumes)
{
    record_journeys(0, 100);
    settled_status();
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max});
    record_journeys(100, 100);
    struct evidence_status status = settled_status();
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(status.failing);
    assert_int_equal(status.counters.dropped_disk, 200);
    record_journeys(200, 100);
    assert_false(settled_status().failing);
    assert_int_equal(find(150, USUAL_NS, 0), EVIDENCE_NOT_FOUND);
    assert_report_has("200 packets were left out");
    assert_int_equal(find(250, USUAL_NS, 0), EVIDENCE_FOUND);
}

TEST(a_live_recorder_never_waits_for_the_disk)
{
    static uint8_t frame[MAX_RECORDED_BYTES + 9];
    struct recorder recorder;
    recorder_init(&recorder, 0, 4096, false);
    for (int i = 0; i < 1000; i++)
        recorder_add(&recorder, &(struct packet){frame, START_NS, sizeof frame, sizeof frame}, 1, START_NS);
    uint64_t kept = 0;
    for (struct chunk *chunk; (chunk = queue_pop(&recorder.filled)); queue_push(&recorder.empty, chunk))
        kept += chunk->packets;
    assert_int_equal(kept, 128);
    assert_int_equal(recorder.dropped_lagging, 1000 - kept);
    recorder_add(&recorder, &(struct packet){frame, START_NS, 1, 1}, 1, START_NS);
    assert_int_equal(recorder.open->header.dropped, 1000 - kept);
    recorder_free(&recorder);
}

#define WITH_RIG(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RIG(a_journey_has_its_own_packets_and_a_margin_adds_the_neighbours),
        WITH_RIG(packets_are_found_across_recorders_whatever_their_own_clock),
        WITH_RIG(the_size_holds_and_each_journey_is_found_or_said_to_have_aged_out),
        WITH_RIG(pins_outlast_the_rolling_and_a_restart),
        WITH_RIG(a_long_alert_keeps_its_end_and_new_alerts_push_out_the_oldest),
        WITH_RIG(pins_past_those_that_wait_are_counted),
        WITH_RIG(the_worst_outliers_stay_when_there_are_too_many),
        WITH_RIG(late_journeys_of_many_old_seconds_cost_one_pin),
        WITH_RIG(a_second_replay_does_not_double_the_packets),
        WITH_RIG(damage_is_reported_and_a_newer_format_is_left_alone),
        WITH_RIG(files_cut_or_scribbled_on_never_give_wrong_packets),
        WITH_RIG(refused_writes_are_counted_and_named_and_recording_resumes),
        cmocka_unit_test(a_live_recorder_never_waits_for_the_disk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
