#include "collector/live/dpdk/device.h"

#include <errno.h>
#include <net/if.h>
#include <rte_pci.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/units.h"
#include "collector/files/files.h"

enum {
    SMALLEST_BUFFER_BYTES = 2048,
    FRAME_OVERHEAD_BYTES = 128, /* Ethernet, tags, an FCS, and af_packet's own header */
    SPARE_BUFFERS = 2048,       /* for a burst, the pool's cache and ARP replies */
    MEMIF_LARGEST_RING = 16384, /* the other side chooses it */
};

static bool parse_pci(const char *device, struct rte_pci_addr *address)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(device, ","), device);
    return rte_pci_addr_parse(name, address) == 0;
}

bool device_is_pci(const char *device)
{
    return parse_pci(device, &(struct rte_pci_addr){0});
}

bool device_has_driver(const char *device, const char *driver)
{
    return strncmp(device, driver, strlen(driver)) == 0;
}

char *device_argument(const char *device, const char *key)
{
    size_t key_length = strlen(key);
    for (const char *comma = strchr(device, ','); comma; comma = strchr(comma + 1, ',')) {
        if (strncmp(comma + 1, key, key_length) == 0 && comma[1 + key_length] == '=') {
            char *value = must_strdup(comma + key_length + 2);
            value[strcspn(value, ",")] = '\0';
            return value;
        }
    }
    return NULL;
}

static bool argument_is(const char *device, const char *key, const char *wanted)
{
    char *value = device_argument(device, key);
    bool is_equal = value && strcmp(value, wanted) == 0;
    free(value);
    return is_equal;
}

static int64_t number_argument(const char *device, const char *key, int64_t otherwise)
{
    char *value = device_argument(device, key);
    int64_t number;
    bool is_given = value && parse_integer(value, &number) && number > 0;
    free(value);
    return is_given ? number : otherwise;
}

size_t device_frame_bytes(const struct source_settings *settings)
{
    int64_t bytes = SMALLEST_BUFFER_BYTES;
    while (bytes < settings->mtu + FRAME_OVERHEAD_BYTES)
        bytes *= 2;
    /* af_packet copies a whole slot of its ring without asking how large the buffer is. */
    int64_t slot_bytes = number_argument(settings->device, "framesz", 0);
    return slot_bytes > bytes ? slot_bytes : bytes;
}

/* To play a file again and again, net_pcap keeps each of its packets in a buffer. */
static size_t count_looped_packets(const char *device)
{
    char *path = argument_is(device, "infinite_rx", "1") ? device_argument(device, "rx_pcap") : NULL;
    struct error ignored;
    struct source *file =
        path ? files_open((const char *[]){path}, 1, &(struct file_options){.quiet = true}, &ignored) : NULL;
    struct packet packets[SOURCE_BURST];
    size_t total = 0;
    for (int count; file && (count = file->receive(file, packets, &ignored)) >= 0;)
        total += count;
    if (file)
        file->close(file);
    free(path);
    return total;
}

size_t device_buffer_count(const struct source_settings *settings)
{
    bool lends_buffers = argument_is(settings->device, "zero-copy", "yes");
    return settings->ring_packets + (lends_buffers ? MEMIF_LARGEST_RING : 0) + count_looped_packets(settings->device) +
           SPARE_BUFFERS;
}

static int check_pci(const char *device, struct error *err)
{
    struct rte_pci_addr address;
    char name[PCI_PRI_STR_SIZE], path[64];
    parse_pci(device, &address);
    rte_pci_device_name(&address, name, sizeof name);
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s", name);
    return access(path, F_OK) ? error_set(err, "there is no such PCI device; `lspci -D` lists them") : 0;
}

static int check_af_packet(const struct source_settings *settings, struct error *err)
{
    char *name = device_argument(settings->device, "iface");
    int status = 0, probe = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    if (!name)
        status = error_set(err, "it needs an interface, as in net_af_packet0,iface=eth1");
    else if (!if_nametoindex(name))
        status = error_set(err, "there is no interface '%s'; `ip link` lists them", name);
    else if (number_argument(settings->device, "qpairs", settings->queues) != settings->queues)
        status = error_set(err, "its qpairs differs from the source's 'queues'; set only 'queues'");
    else if (probe < 0)
        status = error_set(err, "capturing needs root or CAP_NET_RAW: %m");
    if (probe >= 0)
        close(probe);
    free(name);
    return status;
}

/* A server that was killed leaves its socket's file, which nothing could bind again. */
static int clear_stale_socket(const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;
    if ((size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= sizeof address.sun_path)
        return error_set(err, "a socket's path can have at most %zu bytes", sizeof address.sun_path - 1);
    if (lstat(path, &status) < 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(err, "%s exists and is not a socket", path);
    /* A socket that is in use turns down another type without its owner noticing. */
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return error_set(err, "%m");
    if (connect(probe, (struct sockaddr *)&address, sizeof address) < 0 && errno == ECONNREFUSED)
        unlink(path);
    close(probe);
    return 0;
}

static int prepare_memif(const char *device, struct error *err)
{
    char *path = device_argument(device, "socket");
    bool binds_file = path && argument_is(device, "role", "server") && argument_is(device, "socket-abstract", "no");
    int status = binds_file ? clear_stale_socket(path, err) : 0;
    free(path);
    return status;
}

int device_prepare(const struct source_settings *settings, struct error *err)
{
    const char *device = settings->device;
    if (device_is_pci(device))
        return check_pci(device, err);
    if (device_has_driver(device, "net_af_packet"))
        return check_af_packet(settings, err);
    if (device_has_driver(device, "net_memif"))
        return prepare_memif(device, err);
    if (if_nametoindex(device))
        return error_set(err, "that is a kernel interface; write `interface: %s`, or `dpdk: net_af_packet0,iface=%s`",
                         device, device);
    return 0;
}

static void append_default(struct buffer *out, const char *device, const char *key, int64_t value)
{
    if (!number_argument(device, key, 0))
        buffer_printf(out, ",%s=%lld", key, (long long)value);
}

static bool can_lock(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

/* af_packet locks two rings for each queue in memory. A ring of the default size shrinks to leave room for others. */
static int64_t fit_ring(const struct source_settings *settings, int64_t slot_bytes, struct error *err)
{
    size_t bytes_per_packet = 2 * slot_bytes * settings->queues;
    int64_t packets = number_argument(settings->device, "framecnt", settings->ring_packets);
    bool may_shrink = !node_get(settings->node, "ring") && !number_argument(settings->device, "framecnt", 0);
    while (may_shrink && packets > LIVE_BURST && !can_lock(2 * packets * bytes_per_packet))
        packets /= 2;
    if (!can_lock(packets * bytes_per_packet))
        return error_set(err, "its rings need %s of locked memory; raise `ulimit -l`, or lower 'ring'",
                         format_size(packets * (int64_t)bytes_per_packet).text);
    if (may_shrink && packets < settings->ring_packets)
        log_warning("source %s has a ring of only %d packets, so bursts may be dropped; raise `ulimit -l`",
                    settings->name, (int)packets);
    return packets;
}

int device_append_arguments(struct buffer *out, const struct source_settings *settings, struct error *err)
{
    const char *device = settings->device;
    buffer_printf(out, "%s", device);
    if (!device_has_driver(device, "net_af_packet"))
        return 0;
    int64_t slot_bytes = number_argument(device, "framesz", (int64_t)device_frame_bytes(settings));
    int64_t page_bytes = sysconf(_SC_PAGESIZE), packets = fit_ring(settings, slot_bytes, err);
    append_default(out, device, "qpairs", settings->queues);
    append_default(out, device, "framecnt", packets);
    append_default(out, device, "framesz", slot_bytes);
    append_default(out, device, "blocksz", slot_bytes > page_bytes ? slot_bytes : page_bytes);
    return packets < 0 ? -1 : 0;
}
