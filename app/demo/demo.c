#include "app/demo/demo.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "app/demo/private_network.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"

enum { SIMULATED_PERIODS = 4 };

static const int64_t longest_simulation_ns = 240 * NS_PER_S;
static const char config_text[] =
#include "examples/demo/demo.inc"
    ;

static char *scratch_path(const struct demo *demo, const char *name)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", demo->scratch, name);
    char *copy = must_strdup(buffer_text(&path));
    buffer_free(&path);
    return copy;
}

/* A socket's path must be short, and this one also stands in YAML and in DPDK's arguments. */
static const char *temporary_directory(void)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] == '/' && strlen(chosen) <= 48 && !chosen[strspn(chosen, plain)] ? chosen : "/tmp";
}

static int write_config(const struct demo *demo, struct error *err)
{
    FILE *file = fopen(demo->config, "we");
    if (!file)
        return error_set(err, "cannot write %s: %m", demo->config);
    fprintf(file, "sources:\n  - {name: mirror, dpdk: \"net_memif0,role=server,socket-abstract=no,socket=%s\"}\n\n%s",
            demo->socket, config_text);
    return fclose(file) ? error_set(err, "cannot write %s: %m", demo->config) : 0;
}

static int make_files(struct demo *demo, struct error *err)
{
    if (scratch_create(temporary_directory(), "hopstitch-demo", demo->scratch, err))
        return -1;
    /* Under root, PostgreSQL runs as another user, who must pass through to the data. */
    char *runtime = scratch_path(demo, "run");
    int failure = chmod(demo->scratch, 0711) || mkdir(runtime, 0700);
    setenv("RUNTIME_DIRECTORY", runtime, true); /* DPDK's files */
    free(runtime);
    if (failure)
        return error_set(err, "cannot prepare %s: %m", demo->scratch);
    demo->config = scratch_path(demo, "demo.yaml");
    demo->socket = scratch_path(demo, "run/mirror.sock");
    demo->capture = scratch_path(demo, "simulated.pcapng");
    if (!demo->data_dir)
        demo->data_dir = demo->own_data_dir = scratch_path(demo, "data");
    return write_config(demo, err);
}

/* `words[0]` is one of our programs, and becomes its path. */
static int start_program(struct child *child, const char **words, bool wait_for_line, struct error *err)
{
    static char path[PATH_MAX];
    child->name = words[0];
    if (child_find_program(words[0], path, err))
        return -1;
    words[0] = path;
    return child_start(child, &(struct child_options){words, .own_group = true, .wait_for_line = wait_for_line}, err);
}

static struct short_text decimal(int64_t number)
{
    struct short_text digits;
    snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    return digits;
}

static int simulate(const struct demo *demo, struct error *err)
{
    struct short_text duration = decimal(min_ns(SIMULATED_PERIODS * demo->stall_period_ns, longest_simulation_ns));
    struct short_text period = decimal(demo->stall_period_ns);
    struct child simulator = {0};
    if (start_program(&simulator, (const char *[]){"demo-simulator", demo->capture, duration.text, period.text, NULL},
                      false, err))
        return -1;
    child_wait(&simulator);
    return simulator.status ? error_set(err, "%s %s", simulator.name, child_outcome(&simulator).text) : 0;
}

static int start_appliance(struct demo *demo, struct error *err)
{
    const char *words[12] = {"hopstitch", "run", "-c", demo->config, "--data-dir", demo->data_dir}, **next = words + 6;
    if (demo->listen) {
        *next++ = "--listen";
        *next++ = demo->listen;
    }
    if (demo->simulated) {
        *next++ = "--replay";
        *next = demo->capture;
    }
    return start_program(&demo->parts[DEMO_APPLIANCE], words, true, err);
}

static int start_trading(struct demo *demo, struct error *err)
{
    if (scratch_create("/dev/shm", "hopstitch-demo", demo->rings, err) || private_network_enter(err))
        return -1;
    setenv("HOPTAP_DIR", demo->rings, true);
    unsetenv("HOPTAP_SLOTS");
    struct short_text period = decimal(demo->stall_period_ns);
    const char **commands[DEMO_PARTS] = {
        [DEMO_MIRROR] = (const char *[]){"demo-mirror", demo->socket, NULL},
        /* The mirror stamps with the same system clock, so between the two that clock has no error. */
        [DEMO_FORWARDER] = (const char *[]){"hoptapd", "--to=127.0.0.1", "--host=trade01", "--clock-error=0ns",
                                            "--poll=5ms", "--quiet", "--ready-fd=1", NULL},
        [DEMO_VENUE] = (const char *[]){"demo-venue", NULL},
        [DEMO_TRADER] = (const char *[]){"demo-trader", period.text, NULL},
        [DEMO_PUBLISHER] = (const char *[]){"demo-publisher", NULL},
    };
    for (int part = DEMO_MIRROR; part < DEMO_PARTS; part++)
        if (start_program(&demo->parts[part], commands[part], true, err))
            return -1;
    return 0;
}

int demo_start(struct demo *demo, struct error *err)
{
    char mirror[PATH_MAX];
    struct error obstacle;
    demo->simulated = child_find_program("demo-mirror", mirror, &obstacle) || private_network_check(&obstacle);
    if (demo->simulated)
        log_warning("%s; replaying a simulated capture instead", obstacle.text);
    if (make_files(demo, err) || (demo->simulated && simulate(demo, err)) || start_appliance(demo, err))
        return -1;
    return demo->simulated ? 0 : start_trading(demo, err);
}

int demo_check(struct demo *demo, struct error *err)
{
    /* The appliance first, then a killed one: the others may only have lost their peer. */
    const struct child *ended = NULL;
    for (struct child *part = demo->parts; part < demo->parts + DEMO_PARTS; part++)
        if (part->name && !child_running(part) && (!ended || WIFSIGNALED(part->status)))
            ended = part;
    if (!demo->parts[DEMO_APPLIANCE].pid)
        ended = &demo->parts[DEMO_APPLIANCE];
    return ended ? error_set(err, "%s %s", ended->name, child_outcome(ended).text) : 0;
}

int demo_stop(struct demo *demo, struct error *err)
{
    struct child *appliance = &demo->parts[DEMO_APPLIANCE];
    bool was_running = child_running(appliance);
    for (int part = DEMO_PARTS; part--;) {
        child_stop(&demo->parts[part], (part == DEMO_APPLIANCE ? 60 : 5) * NS_PER_S);
        if (part == DEMO_PUBLISHER && demo->parts[part].name)
            clock_sleep_ns(50 * NS_PER_MS); /* for the last tick's order and its ack */
    }
    scratch_remove(demo->rings);
    scratch_remove(demo->scratch);
    free(demo->own_data_dir);
    free(demo->config);
    free(demo->socket);
    free(demo->capture);
    return was_running && appliance->status ? error_set(err, "the appliance %s", child_outcome(appliance).text) : 0;
}
