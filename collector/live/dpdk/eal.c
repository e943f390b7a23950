#include "collector/live/dpdk/eal.h"

#include <errno.h>
#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/live/dpdk/device.h"
#include "collector/live/dpdk/dpdk.h"

enum { MAX_ARGUMENTS = 128, BASE_MEGABYTES = 64, BUFFER_OVERHEAD_BYTES = 512, MAX_WARNINGS = 100 };

/* DPDK has one log for the whole process, written from any thread. */
static struct {
    pthread_mutex_t lock;
    bool is_held;
    unsigned shown;
    char first_held[256];
} messages = {.lock = PTHREAD_MUTEX_INITIALIZER};

static ssize_t take_message(void *cookie __attribute__((unused)), const char *text, size_t length)
{
    const char *newline = memchr(text, '\n', length);
    int line_length = (int)(newline ? (size_t)(newline - text) : length);
    pthread_mutex_lock(&messages.lock);
    if (messages.is_held && !messages.first_held[0])
        snprintf(messages.first_held, sizeof messages.first_held, "%.*s", line_length, text);
    if (!messages.is_held && line_length && ++messages.shown <= MAX_WARNINGS)
        log_warning("DPDK: %.*s%s", line_length, text, messages.shown == MAX_WARNINGS ? " (no more are shown)" : "");
    pthread_mutex_unlock(&messages.lock);
    return (ssize_t)length;
}

static void set_held(bool is_held)
{
    pthread_mutex_lock(&messages.lock);
    messages.is_held = is_held;
    messages.first_held[0] = '\0';
    pthread_mutex_unlock(&messages.lock);
}

void eal_hold_messages(void)
{
    set_held(true);
}

void eal_show_messages(void)
{
    set_held(false);
}

int eal_fail(struct error *err, const char *what, int code)
{
    pthread_mutex_lock(&messages.lock);
    error_set(err, "%s: %s", what, messages.first_held[0] ? messages.first_held : rte_strerror(abs(code)));
    pthread_mutex_unlock(&messages.lock);
    return -1;
}

struct arguments {
    int count;
    char *items[MAX_ARGUMENTS + 1];
};

static void add(struct arguments *arguments, const char *text)
{
    if (arguments->count < MAX_ARGUMENTS)
        arguments->items[arguments->count++] = must_strdup(text);
}

static bool user_gave(const struct source_list *list, const char *option)
{
    for (size_t i = 0; i < node_item_count(list->eal_arguments); i++) {
        if (strncmp(node_item(list->eal_arguments, i)->text, option, strlen(option)) == 0)
            return true;
    }
    return false;
}

/* DPDK keeps its own threads off the cores that it is told of. */
static void add_cores(struct arguments *arguments, const struct source_list *list, const cpu_set_t *allowed)
{
    struct buffer cores = {0}, option = {0};
    for (const struct source_settings *source = list->items; source < list->items + list->count; source++) {
        for (int64_t i = 0; i < source->queues; i++) {
            if (source->cores[i] >= 0 && CPU_ISSET(source->cores[i], allowed))
                buffer_printf(&cores, ",%d", (int)source->cores[i]);
        }
    }
    if (!cores.length)
        buffer_printf(&cores, ",%d", sched_getcpu());
    buffer_printf(&option, "--lcores=0@(%s)", buffer_text(&cores) + 1);
    add(arguments, buffer_text(&option));
    buffer_free(&cores);
    buffer_free(&option);
}

/* Pages that no packet has touched cost nothing, so the estimate is generous. */
static void add_plain_memory(struct arguments *arguments, const struct source_list *list)
{
    size_t bytes = 0;
    for (const struct source_settings *source = list->items; source < list->items + list->count; source++) {
        if (source->kind == SOURCE_DPDK)
            bytes +=
                source->queues * device_buffer_count(source) * (device_frame_bytes(source) + BUFFER_OVERHEAD_BYTES);
    }
    char option[32];
    snprintf(option, sizeof option, "-m%zu", BASE_MEGABYTES + (2 * bytes >> 20));
    add(arguments, "--no-huge");
    add(arguments, "--no-shconf");
    if (!user_gave(list, "-m"))
        add(arguments, option);
}

static void add_ports_and_memory(struct arguments *arguments, const struct source_list *list)
{
    bool has_pci = false;
    for (const struct source_settings *source = list->items; source < list->items + list->count; source++) {
        if (source->kind == SOURCE_DPDK && device_is_pci(source->device)) {
            has_pci = true;
            add(arguments, "--allow");
            add(arguments, source->device);
        }
    }
    if (!has_pci)
        add(arguments, "--no-pci");
    bool names_hugepages =
        user_gave(list, "--huge") || user_gave(list, "--socket-mem") || user_gave(list, "--in-memory");
    if (user_gave(list, "--no-huge") || (!has_pci && !names_hugepages))
        add_plain_memory(arguments, list);
    else if (!user_gave(list, "--in-memory") && !user_gave(list, "--file-prefix"))
        add(arguments, "--in-memory");
}

static int initialise(const struct source_list *list, const cpu_set_t *allowed)
{
    static struct arguments arguments; /* DPDK may point into them for as long as it runs */
    add(&arguments, "hopstitch");
    add(&arguments, "--log-level=error");
    add(&arguments, "--no-telemetry");
    add_cores(&arguments, list, allowed);
    add_ports_and_memory(&arguments, list);
    for (size_t i = 0; i < node_item_count(list->eal_arguments); i++)
        add(&arguments, node_item(list->eal_arguments, i)->text);
    struct arguments shuffled = arguments;
    return rte_eal_init(shuffled.count, shuffled.items);
}

int dpdk_start(const struct source_list *list, struct error *err)
{
    if (node_item_count(list->eal_arguments) > MAX_ARGUMENTS / 2)
        return node_error(list->eal_arguments, err, "must have at most %d entries", MAX_ARGUMENTS / 2);
    for (const struct source_settings *source = list->items; source < list->items + list->count; source++) {
        if (source->kind == SOURCE_DPDK && device_prepare(source, err) < 0)
            return source_error(source, err);
    }
    rte_openlog_stream(fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_message}));
    if (!user_gave(list, "--log-level"))
        eal_hold_messages();

    /* DPDK pins the calling thread, and every later thread would inherit that. */
    cpu_set_t allowed;
    pthread_getaffinity_np(pthread_self(), sizeof allowed, &allowed);
    int status = initialise(list, &allowed), code = rte_errno;
    pthread_setaffinity_np(pthread_self(), sizeof allowed, &allowed);
    if (status < 0)
        eal_fail(err, code == EACCES ? "cannot start DPDK, which needs hugepages for a PCI port" : "cannot start DPDK",
                 code);
    eal_show_messages();
    return status < 0 ? -1 : 0;
}
