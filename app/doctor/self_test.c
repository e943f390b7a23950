#include "app/doctor/self_test.h"

#include <net/ethernet.h>
#include <string.h>

#include "app/runtime/cores.h"
#include "app/runtime/live_capture.h"
#include "base/units.h"
#include "collector/live/dpdk/dpdk.h"
#include "collector/net/trailer.h"

#define DEVICE "net_ring0"

/* All the frames together fit the port's ring, so none is lost however late the poller runs. */
enum { PROBES = 400, BEFORE_PORT = 1, AFTER_PORT = 2 };
enum timing { BY_SWITCH, BY_PORT, TIMINGS };

static const int64_t delays_ns[] = {2003, 10007, 100003, 1000003};

/* A probe's number, from 1, is its source port. */
#define STEP(name, stream, port) \
    "{name: " name ", stream: " stream ", id: source_port, where: {destination_port: " port "}}"
#define PATH(name) "{name: " name ", timeout: 1m, steps: [" STEP("before", name, "1") ", " STEP("after", name, "2") "]}"
static const char streams_and_paths[] =
    "lateness: 10s\n"
    "streams: [{name: switch, protocol: raw, timestamps: metamako}, {name: port, protocol: raw}]\n"
    "paths: [" PATH("switch") ", " PATH("port") "]\n";

struct trial {
    int64_t planted_ns[TIMINGS][PROBES]; /* as stamped, and as really sent */
    int64_t measured_ns[TIMINGS][PROBES];
    bool is_measured[TIMINGS][PROBES];
};

static void take_journeys(void *context, const struct journey_batch *batch)
{
    struct trial *trial = context;
    for (size_t i = 0; i < batch->count; i++) {
        uint64_t probe = batch->ids[i * batch->path->id_count].value - 1;
        if (batch->journeys[i].status != STATUS_COMPLETE || probe >= PROBES)
            continue;
        trial->measured_ns[batch->path_index][probe] = journey_times(batch, i)[1] - journey_times(batch, i)[0];
        trial->is_measured[batch->path_index][probe] = true;
    }
}

struct probe_frame {
    size_t length;
    uint8_t bytes[MIN_FRAME_BYTES + STAMP_BYTES];
};

static struct probe_frame make_frame(size_t probe, uint16_t port, int64_t stamp_ns)
{
    enum { IP = ETHER_HDR_LEN, UDP = IP + 20, END = UDP + 12 };
    struct probe_frame frame = {.bytes = {[IP] = 0x45, [IP + 3] = END - IP, [IP + 8] = 1, [IP + 9] = IPPROTO_UDP}};
    store_be16(frame.bytes + IP - 2, ETHERTYPE_IP);
    store_be32(frame.bytes + IP + 12, INADDR_LOOPBACK);
    store_be32(frame.bytes + IP + 16, INADDR_LOOPBACK);
    store_be16(frame.bytes + UDP, probe + 1);
    store_be16(frame.bytes + UDP + 2, port);
    store_be16(frame.bytes + UDP + 4, END - UDP);
    frame.length = append_trailer(frame.bytes, END, stamp_ns);
    return frame;
}

static int send_probe(struct trial *trial, size_t probe, struct error *err)
{
    int64_t delay_ns = delays_ns[probe % COUNT_OF(delays_ns)], stamp_ns = clock_utc_ns();
    struct probe_frame before = make_frame(probe, BEFORE_PORT, stamp_ns);
    struct probe_frame after = make_frame(probe, AFTER_PORT, stamp_ns + delay_ns);
    int64_t began_ns = clock_steady_ns(), now_ns;
    if (dpdk_loop_send(DEVICE, before.bytes, before.length, err))
        return -1;
    while ((now_ns = clock_steady_ns()) < began_ns + delay_ns)
        continue;
    trial->planted_ns[BY_SWITCH][probe] = delay_ns;
    trial->planted_ns[BY_PORT][probe] = now_ns - began_ns;
    return dpdk_loop_send(DEVICE, after.bytes, after.length, err);
}

/* The poller spins on the highest spare core, if that leaves one for the sender. */
static struct config *make_config(const struct config *patient, struct error *err)
{
    cpu_set_t allowed, named = cores_named(patient);
    int spare_count = 0, highest = 0;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, &named))
            CPU_CLR(core, &allowed);
        spare_count += CPU_ISSET(core, &allowed);
        highest = CPU_ISSET(core, &allowed) ? core : highest;
    }
    if (spare_count)
        sched_setaffinity(0, sizeof allowed, &allowed);
    struct buffer text = {0};
    buffer_printf(&text, "%ssources:\n- name: loop\n  dpdk: " DEVICE "\n  ring: 1024\n", streams_and_paths);
    if (spare_count > 1)
        buffer_printf(&text, "  cores: %d\n", highest);
    struct config *config = config_parse("self-test", buffer_text(&text), text.length, err);
    buffer_free(&text);
    return config;
}

static int run_trial(const struct config *patient, struct trial *trial, struct error *err)
{
    const struct results_sink sink = {trial, .journeys = take_journeys};
    struct config *config = make_config(patient, err);
    struct live_capture *capture = NULL;
    bool failed =
        !config || cores_step_aside(config, err) ||
        !(capture = live_capture_start(config, &sink, 1, NULL, NULL, &(struct snapshot){.is_loading = true}, err));
    clock_sleep_ns(failed ? 0 : 50 * NS_PER_MS); /* for its threads to start */
    for (size_t probe = 0; probe < PROBES && !failed; probe++) {
        failed = send_probe(trial, probe, err);
        clock_sleep_ns(200 * NS_PER_US);
    }
    live_capture_stop(capture);
    live_capture_free(capture);
    config_free(config);
    return failed ? -1 : 0;
}

struct accuracy {
    size_t measured;
    int64_t p50_ns, p99_ns, max_ns; /* of the errors' magnitudes */
};

static int compare_ns(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static struct accuracy accuracy_of(const struct trial *trial, enum timing timing)
{
    int64_t errors_ns[PROBES];
    size_t count = 0;
    for (size_t probe = 0; probe < PROBES; probe++)
        if (trial->is_measured[timing][probe])
            errors_ns[count++] = llabs(trial->measured_ns[timing][probe] - trial->planted_ns[timing][probe]);
    if (!count)
        return (struct accuracy){0};
    qsort(errors_ns, count, sizeof *errors_ns, compare_ns);
    return (struct accuracy){count, errors_ns[(count - 1) / 2], errors_ns[(count * 99 - 1) / 100],
                             errors_ns[count - 1]};
}

static void report_timing(const struct trial *trial, enum timing timing, struct checkup *checkup, cJSON *parent)
{
    struct accuracy accuracy = accuracy_of(trial, timing);
    cJSON *item = json_add_object(parent, timing == BY_SWITCH ? "switch_timestamps" : "coarse_timestamps");
    json_add_count(item, "measured", accuracy.measured);
    json_add_integer(item, "p50_error_ns", accuracy.p50_ns);
    json_add_integer(item, "p99_error_ns", accuracy.p99_ns);
    json_add_integer(item, "max_error_ns", accuracy.max_ns);

    bool is_wrong = accuracy.measured < PROBES || (timing == BY_SWITCH && accuracy.max_ns);
    bool is_noisy = accuracy.p99_ns > 50 * NS_PER_US;
    checkup_note(checkup,
                 is_wrong   ? GRADE_FAULT
                 : is_noisy ? GRADE_WARNING
                            : GRADE_OK,
                 "with %s, %zu of %d planted delays came back; error p50 %s, p99 %s, max %s",
                 timing == BY_SWITCH ? "a switch's timestamps" : "coarse timestamps", accuracy.measured, PROBES,
                 format_duration(accuracy.p50_ns).text, format_duration(accuracy.p99_ns).text,
                 format_duration(accuracy.max_ns).text);
    if (is_wrong)
        checkup_advise(checkup, "unless the clock was stepped meanwhile, this is a bug in hopstitch: please report it");
    else if (is_noisy)
        checkup_advise(checkup,
                       "the poller was kept waiting: use isolated cores, and a NIC's or a switch's timestamps");
}

void self_test_run(const struct patient *patient, struct checkup *checkup, cJSON *report)
{
    struct trial trial = {0};
    struct error err;
    if (run_trial(patient->config, &trial, &err)) {
        checkup_note(checkup, GRADE_FAULT, "cannot run: %s", err.text);
        checkup_advise(checkup,
                       "it needs a build with DPDK, and DPDK's drivers librte-net-ring and librte-mempool-ring");
        return;
    }
    cJSON *figures = json_add_object(report, "self_test");
    json_add_count(figures, "planted", PROBES);
    report_timing(&trial, BY_SWITCH, checkup, figures);
    report_timing(&trial, BY_PORT, checkup, figures);
}
