#include <string.h>

#include "app/doctor/checks.h"
#include "app/doctor/system_files.h"
#include "app/runtime/cores.h"
#include "base/units.h"
#include "collector/live/nic_clock.h"

#define CPUS "/sys/devices/system/cpu"
#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0"
#define GOOD_CLOCK_ERROR_NS (100 * NS_PER_US) /* the tightest limit that MiFID II sets for business clocks */

static struct system_text list_of(const cpu_set_t *cores)
{
    struct system_text list = {""};
    for (size_t core = 0, length = 0; core < CPU_SETSIZE && length < sizeof list.text - 8; core++)
        if (CPU_ISSET(core, cores))
            length += snprintf(list.text + length, sizeof list.text - length, "%s%zu", length ? "," : "", core);
    return list;
}

static cpu_set_t without(const cpu_set_t *cores, cpu_set_t taken)
{
    CPU_AND(&taken, &taken, cores);
    CPU_XOR(&taken, &taken, cores);
    return taken;
}

static cpu_set_t with_siblings(const struct patient *patient, const cpu_set_t *cores)
{
    cpu_set_t all = *cores;
    for (int core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, cores))
            continue;
        cpu_set_t siblings = system_cores(patient->root, CPUS "/cpu%d/topology/thread_siblings_list", core);
        CPU_OR(&all, &all, &siblings);
    }
    return all;
}

static void check_isolation(const struct patient *patient, const cpu_set_t *named, struct checkup *checkup)
{
    cpu_set_t isolated = system_cores(patient->root, CPUS "/isolated"), wanted = with_siblings(patient, named);
    cpu_set_t shared = without(named, isolated), busy_siblings = without(&wanted, isolated);
    if (!CPU_COUNT(&busy_siblings)) {
        checkup_note(checkup, GRADE_OK, "the config's cores are isolated: %s", list_of(named).text);
        return;
    }
    if (CPU_COUNT(&shared))
        checkup_note(checkup, GRADE_WARNING, "other programs may run on the config's cores: %s", list_of(&shared).text);
    else
        checkup_note(checkup, GRADE_WARNING, "other programs may run on hyperthreads of the config's cores: %s",
                     list_of(&busy_siblings).text);
    CPU_OR(&wanted, &wanted, &isolated);
    struct system_text list = list_of(&wanted);
    checkup_advise(checkup, "add `isolcpus=%s nohz_full=%s` to the kernel's command line, and reboot", list.text,
                   list.text);
}

static void check_nearness(const struct patient *patient, const struct source_settings *source, struct checkup *checkup)
{
    int node = source_numa_node(patient, source);
    cpu_set_t near = system_cores(patient->root, "/sys/devices/system/node/node%d/cpulist", node);
    for (int64_t queue = 0; queue < source->queues && CPU_COUNT(&near); queue++) {
        if (source->cores[queue] < 0 || CPU_ISSET(source->cores[queue], &near))
            continue;
        checkup_note(checkup, GRADE_WARNING, "source %s: core %d is not on its NIC's NUMA node, %d", source->name,
                     (int)source->cores[queue], node);
        checkup_advise(checkup, "choose its 'cores' from %s", list_of(&near).text);
    }
}

void check_cores(const struct patient *patient, struct checkup *checkup)
{
    cpu_set_t named = cores_named(patient->config), online = system_cores(patient->root, CPUS "/online");
    cpu_set_t absent = without(&named, online), rest = without(&online, named);
    if (!CPU_COUNT(&named)) {
        struct system_text isolated = system_line(patient->root, CPUS "/isolated");
        checkup_note(checkup, GRADE_WARNING, "capture has no core of its own, so bursts may be dropped; isolated: %s",
                     isolated.text[0] ? isolated.text : "none");
        checkup_advise(checkup, "isolate cores with the kernel's `isolcpus`, and name them in each source's 'cores'");
    } else if (CPU_COUNT(&absent)) {
        checkup_note(checkup, GRADE_FAULT, "the config names cores that are not online: %s", list_of(&absent).text);
        checkup_advise(checkup, "choose from %s", system_line(patient->root, CPUS "/online").text);
    } else if (!CPU_COUNT(&rest)) {
        checkup_note(checkup, GRADE_WARNING, "the config leaves no core for the database and the dashboard");
        checkup_advise(checkup, "name fewer cores in 'cores' and 'correlators'");
    } else {
        check_isolation(patient, &named, checkup);
        for (size_t i = 0; i < patient->config->sources.count; i++)
            check_nearness(patient, &patient->config->sources.items[i], checkup);
    }
}

void check_tsc(const struct patient *patient, struct checkup *checkup)
{
    const char *root = patient->root;
    struct system_text source = system_line(root, CLOCK_SOURCES "/current_clocksource");
    if (strcmp(source.text, "arch_sys_counter") == 0) {
        checkup_note(checkup, GRADE_OK, "the kernel's clock source is Arm's fixed-rate counter");
    } else if (!system_cpu_has_flag(root, "constant_tsc") || !system_cpu_has_flag(root, "nonstop_tsc")) {
        checkup_note(checkup, GRADE_WARNING, "the CPU has no invariant TSC, so reading the time is slower");
        checkup_advise(checkup, "in a virtual machine, pass the CPU flag `invtsc` through; otherwise use a newer CPU");
    } else if (strcmp(source.text, "tsc") == 0) {
        checkup_note(checkup, GRADE_OK, "the TSC is invariant, and is the kernel's clock source");
    } else if (strstr(system_line(root, CLOCK_SOURCES "/available_clocksource").text, "tsc")) {
        checkup_note(checkup, GRADE_WARNING, "the TSC is invariant, but the kernel's clock source is %s", source.text);
        checkup_advise(checkup, "add `clocksource=tsc` to the kernel's command line, and reboot");
    } else {
        checkup_note(checkup, GRADE_WARNING, "the kernel has given up on the TSC, and uses %s", source.text);
        checkup_advise(checkup, "`dmesg | grep -i tsc` says why; a firmware update often cures it");
    }
}

void check_clock_sync(const struct patient *patient __attribute__((unused)), struct checkup *checkup)
{
    int64_t error_ns = system_clock_error_ns();
    if (error_ns == ERROR_UNKNOWN) {
        checkup_note(checkup, GRADE_WARNING,
                     "the kernel calls the clock unsynchronised, so hops to other hosts have no error bar");
        checkup_advise(checkup, "run ptp4l and phc2sys (from linuxptp), or chrony with `rtcsync`");
        return;
    }
    bool is_good = error_ns <= GOOD_CLOCK_ERROR_NS;
    checkup_note(checkup, is_good ? GRADE_OK : GRADE_WARNING, "the clock is synchronised, with a claimed error of %s",
                 format_duration(error_ns).text);
    if (!is_good)
        checkup_advise(checkup, "use PTP (linuxptp), or chrony with a nearby server and `hwtimestamp`");
}
