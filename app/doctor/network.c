#include <glob.h>
#include <linux/ethtool.h>
#include <linux/net_tstamp.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "app/doctor/checks.h"
#include "app/doctor/system_files.h"
#include "base/units.h"

#define PCI "/sys/bus/pci/devices/"

enum { DPDK_OWN_BYTES = 64 << 20, SPARE_BUFFERS = 2048, BUFFER_OVERHEAD_BYTES = 640, HUGEPAGE_BYTES = 2 << 20 };

#define EACH_SOURCE(source, patient)                                                \
    for (const struct source_settings *(source) = (patient)->config->sources.items; \
         (source) < (patient)->config->sources.items + (patient)->config->sources.count; (source)++)

/* As /sys spells it; empty for any other kind of source. */
static struct short_text pci_address(const struct source_settings *source)
{
    struct short_text address = {""};
    size_t length = strcspn(source->device, ",");
    bool is_short = length == strlen("00:00.0");
    if (source->kind != SOURCE_DPDK || strspn(source->device, "0123456789abcdefABCDEF:.") != length)
        return address;
    snprintf(address.text, sizeof address.text, "%s%.*s", is_short ? "0000:" : "", (int)length, source->device);
    for (char *letter = address.text; *letter; letter++)
        *letter |= 'a' - 'A'; /* digits and punctuation have that bit already */
    return address;
}

/* The kernel's interface that a source reads, if any. */
static struct short_text interface_name(const struct source_settings *source)
{
    struct short_text name = {""};
    const char *argument = source->kind == SOURCE_DPDK ? strstr(source->device, "iface=") : NULL;
    const char *text = argument ? argument + strlen("iface=") : source->kind == SOURCE_INTERFACE ? source->device : "";
    if (strcmp(text, "any") != 0)
        snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(text, ","), text);
    return name;
}

static bool ask_driver(const char *interface, void *command)
{
    struct ifreq request = {.ifr_data = command};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%.*s", IFNAMSIZ - 1, interface);
    int kernel = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (kernel < 0)
        return false;
    bool answered = ioctl(kernel, SIOCETHTOOL, &request) == 0;
    close(kernel);
    return answered;
}

int source_numa_node(const struct patient *patient, const struct source_settings *source)
{
    if (pci_address(source).text[0])
        return (int)system_number(patient->root, PCI "%s/numa_node", pci_address(source).text);
    return (int)system_number(patient->root, "/sys/class/net/%s/device/numa_node", interface_name(source).text);
}

/* A little more than the port's pools take. */
static int64_t buffer_bytes(const struct source_settings *source)
{
    int64_t frame_bytes = 2048;
    while (frame_bytes < source->mtu + 128)
        frame_bytes *= 2;
    return source->queues * (source->ring_packets + SPARE_BUFFERS) * (frame_bytes + BUFFER_OVERHEAD_BYTES);
}

static int64_t hugepage_bytes(const char *root, const char *folder, const char *count)
{
    int64_t bytes = 0;
    for (int64_t kilobytes = HUGEPAGE_BYTES >> 10; kilobytes <= 1 << 20; kilobytes *= 2) {
        int64_t pages = system_number(root, "%s/hugepages/hugepages-%dkB/%s", folder, (int)kilobytes, count);
        bytes += pages > 0 ? pages * kilobytes * 1024 : 0;
    }
    return bytes;
}

static void check_pages_of_node(const struct patient *patient, int node, int64_t needed, struct checkup *checkup)
{
    char folder[64] = "/sys/kernel/mm", place[32] = "this machine";
    if (node >= 0) {
        snprintf(folder, sizeof folder, "/sys/devices/system/node/node%d", node);
        snprintf(place, sizeof place, "NUMA node %d", node);
    }
    int64_t reserved = hugepage_bytes(patient->root, folder, "nr_hugepages");
    int64_t unused = hugepage_bytes(patient->root, folder, "free_hugepages");
    enum grade grade = unused >= needed ? GRADE_OK : reserved >= needed ? GRADE_WARNING : GRADE_FAULT;
    checkup_note(checkup, grade, "%s has %d MiB of hugepages, %d of them free, and its ports need about %d", place,
                 (int)(reserved >> 20), (int)(unused >> 20), (int)(needed >> 20));
    int64_t pages = system_number(patient->root, "%s/hugepages/hugepages-2048kB/nr_hugepages", folder);
    if (grade != GRADE_OK)
        checkup_advise(checkup,
                       "%s`echo %d >%s/hugepages/hugepages-2048kB/nr_hugepages`; vm.nr_hugepages in /etc/sysctl.d "
                       "sets the whole machine's at each boot",
                       grade == GRADE_WARNING ? "unless hopstitch itself holds them, " : "",
                       (int)((pages > 0 ? pages : 0) + (needed - unused) / HUGEPAGE_BYTES + 1), folder);
}

void check_hugepages(const struct patient *patient, struct checkup *checkup)
{
    size_t earlier = checkup->findings.count;
    EACH_SOURCE(source, patient)
    {
        int node = source_numa_node(patient, source);
        int64_t needed = 0;
        bool is_first_on_node = pci_address(source).text[0];
        EACH_SOURCE(other, patient)
        {
            if (!pci_address(other).text[0] || source_numa_node(patient, other) != node)
                continue;
            needed += buffer_bytes(other);
            is_first_on_node &= other >= source;
        }
        if (is_first_on_node)
            check_pages_of_node(patient, node, DPDK_OWN_BYTES + needed, checkup);
    }
    if (checkup->findings.count == earlier)
        checkup_note(checkup, GRADE_OK, "only a PCI port needs them, and none is configured; %d MiB are reserved",
                     (int)(hugepage_bytes(patient->root, "/sys/kernel/mm", "nr_hugepages") >> 20));
}

static void check_vfio(const char *root, const char *name, const char *address, struct checkup *checkup)
{
    struct system_text group = system_link(root, PCI "%s/iommu_group", address);
    bool is_unprotected = access(system_path(root, "/dev/vfio/noiommu-%s", group.text).text, F_OK) == 0;
    struct system_text device = system_path(root, "/dev/vfio/%s%s", is_unprotected ? "noiommu-" : "", group.text);
    if (!group.text[0]) {
        checkup_note(checkup, GRADE_FAULT, "source %s: %s is in no IOMMU group", name, address);
        checkup_advise(checkup, "turn on VT-d or AMD-Vi in the firmware, and boot with `intel_iommu=on iommu=pt`");
    } else if (access(device.text, R_OK | W_OK)) {
        checkup_note(checkup, GRADE_FAULT, "source %s: cannot use %s: %m", name, device.text);
        checkup_advise(checkup, "add the udev rule `SUBSYSTEM==\"vfio\", KERNEL==\"%s\", OWNER=\"hopstitch\"`",
                       basename(device.text));
    } else {
        checkup_note(checkup, GRADE_OK, "source %s: %s is bound to vfio-pci", name, address);
    }
}

static void check_pci(const char *root, const char *name, const char *address, struct checkup *checkup)
{
    struct system_text driver = system_link(root, PCI "%s/driver", address);
    /* These NICs stay with the kernel's driver, which DPDK works through. */
    bool is_mellanox = system_number(root, PCI "%s/vendor", address) == 0x15b3;
    if (access(system_path(root, PCI "%s", address).text, F_OK)) {
        checkup_note(checkup, GRADE_FAULT, "source %s: there is no PCI device %s", name, address);
        checkup_advise(checkup, "`hopstitch doctor` with no config lists the NICs");
    } else if (is_mellanox ? strncmp(driver.text, "mlx", 3) == 0 : strstr(driver.text, "uio") != NULL) {
        checkup_note(checkup, GRADE_OK, "source %s: %s is bound to %s", name, address, driver.text);
    } else if (!is_mellanox && strcmp(driver.text, "vfio-pci") == 0) {
        check_vfio(root, name, address, checkup);
    } else {
        checkup_note(checkup, GRADE_FAULT, "source %s: %s is bound to %s, so DPDK cannot use it", name, address,
                     driver.text[0] ? driver.text : "no driver");
        checkup_advise(checkup, "`driverctl %s %s%s`, which lasts across reboots; the kernel %s the interface",
                       is_mellanox ? "unset-override" : "set-override", address, is_mellanox ? "" : " vfio-pci",
                       is_mellanox ? "regains" : "loses");
    }
}

static void check_interface(const char *root, const char *name, const char *interface, struct checkup *checkup)
{
    struct system_text state = system_line(root, "/sys/class/net/%s/operstate", interface);
    struct ethtool_value merging = {ETHTOOL_GGRO};
    if (!state.text[0]) {
        checkup_note(checkup, GRADE_FAULT, "source %s: there is no interface %s", name, interface);
        checkup_advise(checkup, "`ip link` lists them");
    } else if (strstr(state.text, "down")) {
        checkup_note(checkup, GRADE_FAULT, "source %s: %s is down", name, interface);
        checkup_advise(checkup, "`ip link set %s up`, and check the cable", interface);
    } else if (ask_driver(interface, &merging) && merging.data) {
        checkup_note(checkup, GRADE_WARNING, "source %s: %s merges segments, which then share a time", name, interface);
        checkup_advise(checkup, "`ethtool -K %s gro off lro off`", interface);
    } else {
        checkup_note(checkup, GRADE_OK, "source %s: %s is up", name, interface);
    }
}

static void list_nics(const char *root, struct checkup *checkup)
{
    enum { ETHERNET_CLASS = 0x0200 };
    glob_t devices = {0};
    struct buffer list = {0};
    glob(system_path(root, PCI "*").text, 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        const char *folder = devices.gl_pathv[i];
        struct system_text driver = system_link(folder, "/driver");
        if (system_number(folder, "/class") / 0x100 == ETHERNET_CLASS)
            buffer_printf(&list, ", %s (%s)", basename(folder), driver.text[0] ? driver.text : "no driver");
    }
    checkup_note(checkup, GRADE_OK, "no source uses a NIC of its own; on the PCI bus: %s",
                 list.length ? buffer_text(&list) + strlen(", ") : "none");
    buffer_free(&list);
    globfree(&devices);
}

void check_binding(const struct patient *patient, struct checkup *checkup)
{
    size_t earlier = checkup->findings.count;
    EACH_SOURCE(source, patient)
    {
        if (pci_address(source).text[0])
            check_pci(patient->root, source->name, pci_address(source).text, checkup);
        else if (interface_name(source).text[0])
            check_interface(patient->root, source->name, interface_name(source).text, checkup);
    }
    if (checkup->findings.count == earlier)
        list_nics(patient->root, checkup);
}

/* The first stream that takes its times from the source itself, and not from a switch or a tap. */
static const char *stream_timed_by(const struct config *config, const struct source_settings *source)
{
    for (const struct stream_settings *stream = config->streams.items;
         stream < config->streams.items + config->streams.count; stream++)
        for (size_t i = 0; i < stream->line_count && !stream->is_tap; i++) {
            const struct selector *line = &stream->lines[i].selector;
            if (line->timestamps == SWITCH_STAMP_NONE &&
                (line->source == SELECT_ANY || line->source == source - config->sources.items))
                return stream->name;
        }
    return NULL;
}

/* DPDK cannot be asked without taking the port, so a PCI NIC is judged by its model: mlx5, or Intel's 800 series. */
static bool can_stamp(const char *root, const struct source_settings *source)
{
    struct ethtool_ts_info info = {ETHTOOL_GET_TS_INFO};
    if (source->kind == SOURCE_INTERFACE)
        return ask_driver(source->device, &info) && info.rx_filters & 1 << HWTSTAMP_FILTER_ALL;
    struct short_text address = pci_address(source);
    int64_t model = system_number(root, PCI "%s/device", address.text);
    if (system_number(root, PCI "%s/vendor", address.text) == 0x8086)
        return (model >= 0x1591 && model <= 0x159b) || (model >= 0x188a && model <= 0x189a);
    return strcmp(system_link(root, PCI "%s/driver", address.text).text, "mlx5_core") == 0;
}

static void check_stamps_of(const struct patient *patient, const struct source_settings *source,
                            struct checkup *checkup)
{
    const char *stream = stream_timed_by(patient->config, source);
    bool is_able = can_stamp(patient->root, source), is_demanded = source->timestamps == SOURCE_TIMESTAMPS_HARDWARE;
    bool is_polled = source->kind == SOURCE_DPDK && strncmp(source->device, "net_pcap", strlen("net_pcap")) != 0;
    if (is_demanded && !is_able) {
        checkup_note(checkup, pci_address(source).text[0] ? GRADE_WARNING : GRADE_FAULT,
                     "source %s asks for hardware timestamps, which %s is not known to give", source->name,
                     source->device);
        checkup_advise(checkup, "leave out its 'timestamps', or use a NIC that stamps every packet");
    } else if (is_able && (is_demanded || (is_polled && source->timestamps == SOURCE_TIMESTAMPS_AUTO))) {
        checkup_note(checkup, GRADE_OK, "source %s: its NIC can stamp every packet", source->name);
    } else if (!stream) {
        checkup_note(checkup, GRADE_OK, "source %s: its streams carry their own times", source->name);
    } else {
        checkup_note(checkup, GRADE_WARNING, "source %s gives stream %s %s", source->name, stream,
                     is_polled ? "coarse times, one for a whole burst"
                               : "the kernel's times, good to some microseconds");
        checkup_advise(checkup, "%s",
                       is_able ? "its NIC can stamp: give the source `timestamps: hardware`"
                               : "use a NIC that stamps packets, or a switch that does with the stream's 'timestamps'");
    }
}

void check_timestamps(const struct patient *patient, struct checkup *checkup)
{
    EACH_SOURCE(source, patient)
    {
        check_stamps_of(patient, source, checkup);
    }
    if (!patient->config->sources.count)
        checkup_note(checkup, GRADE_OK, "there are no sources to check; name a config with -c");
}
