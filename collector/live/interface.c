#include "collector/live/interface.h"

#include <fcntl.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "collector/live/link.h"
#include "collector/live/nic_clock.h"
#include "collector/live/packet_socket.h"

enum { SNAP_BYTES = 1 << 17 }; /* the kernel may join segments into one packet of 64 KiB */

struct interface_source {
    struct source source;
    const struct source_settings *settings;
    pcap_t *pcap; /* NULL while it cannot be opened again */
    struct link_watch link;
    struct outage_log outages;
    bool had_packets; /* at the last poll */
    uint8_t index;
    uint16_t link_type;
    int hardware_clock; /* a descriptor, or -1 */
    struct nic_clock clock;
    struct nic_clock_view view;
    struct pcap_stat last_stats;
    struct source_counters counters;

    /* The burst being filled. libpcap's own bytes expire at its next packet, so they are copied. */
    struct packet *next_packet;
    uint8_t *next_byte;
    uint8_t bytes[LIVE_BURST * SNAP_BYTES];
};

static void take_packet(u_char *context, const struct pcap_pkthdr *header, const u_char *bytes)
{
    struct interface_source *interface = (struct interface_source *)context;
    memcpy(interface->next_byte, bytes, header->caplen);
    *interface->next_packet++ = (struct packet){
        .data = interface->next_byte,
        .time_ns = header->ts.tv_sec * NS_PER_S + header->ts.tv_usec,
        .length = header->caplen,
        .wire_length = header->len,
        .link_type = interface->link_type,
        .source = interface->index,
        .stamp = STAMP_KERNEL,
    };
    interface->next_byte += header->caplen;
}

static int interface_receive(struct source *source, struct packet *packets, struct error *err)
{
    struct interface_source *interface = (struct interface_source *)source;
    if (UNLIKELY(!interface->pcap))
        return 0;
    interface->next_packet = packets;
    interface->next_byte = interface->bytes;
    int status = pcap_dispatch(interface->pcap, LIVE_BURST, take_packet, (u_char *)interface);
    int count = (int)(interface->next_packet - packets);
    interface->had_packets = count;
    if (status < 0 && !count)
        return error_set(err, "source %s: %s: %s", interface->settings->name, interface->settings->device,
                         pcap_geterr(interface->pcap));
    if (count && interface->hardware_clock >= 0) {
        int64_t now_ns = clock_utc_ns();
        nic_clock_refresh(&interface->view);
        for (int i = 0; i < count; i++)
            nic_clock_stamp(&interface->view, packets[i].time_ns, now_ns, &packets[i]);
    }
    source_count_packets(&interface->counters, packets, count);
    return count;
}

static void interface_read_status(struct source *source, struct source_status *status)
{
    struct interface_source *interface = (struct interface_source *)source;
    struct source_counters *counters = &interface->counters;
    struct pcap_stat stats;
    if (interface->pcap && pcap_stats(interface->pcap, &stats) == 0) {
        /* libpcap's counts wrap at 32 bits, as these differences do. */
        counters->dropped_queue_full += stats.ps_drop - interface->last_stats.ps_drop;
        counters->dropped_queue_full += stats.ps_ifdrop - interface->last_stats.ps_ifdrop;
        counters->dropped = counters->dropped_queue_full;
        interface->last_stats = stats;
    }
    *status = source_status_of(interface->settings->name, "libpcap", STAMP_KERNEL, counters);
    outage_log_note(&interface->outages, link_watch_check(&interface->link), status);
    if (interface->hardware_clock >= 0)
        nic_clock_maintain(&interface->view, status);
    else
        status->error_ns = system_clock_error_ns();
}

static void stop_capture(struct interface_source *interface)
{
    if (interface->pcap)
        pcap_close(interface->pcap);
    if (interface->hardware_clock >= 0)
        close(interface->hardware_clock);
    interface->pcap = NULL;
    interface->hardware_clock = -1;
    interface->last_stats = (struct pcap_stat){0};
}

static void interface_close(struct source *source)
{
    struct interface_source *interface = (struct interface_source *)source;
    stop_capture(interface);
    link_watch_stop(&interface->link);
    free(interface);
}

static bool read_hardware_clock(void *context, uint64_t *ticks)
{
    const struct interface_source *interface = context;
    clockid_t clock = (clockid_t)(~(unsigned)interface->hardware_clock << 3 | 3); /* the kernel's FD_TO_CLOCKID */
    struct timespec now;
    if (clock_gettime(clock, &now) < 0)
        return false;
    *ticks = now.tv_sec * NS_PER_S + now.tv_nsec;
    return true;
}

static int refuse_hardware_stamps(struct error *err)
{
    return error_set(err, "it cannot stamp every packet in hardware (see `ethtool -T`); leave out 'timestamps'");
}

static int open_hardware_clock(struct interface_source *interface, struct error *err)
{
    struct ethtool_ts_info info = {.cmd = ETHTOOL_GET_TS_INFO};
    struct ifreq request = {.ifr_data = (char *)&info};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface->settings->device);
    if (ioctl(pcap_fileno(interface->pcap), SIOCETHTOOL, &request) < 0 || info.phc_index < 0)
        return refuse_hardware_stamps(err);
    char path[32];
    snprintf(path, sizeof path, "/dev/ptp%d", info.phc_index);
    interface->hardware_clock = open(path, O_RDONLY | O_CLOEXEC);
    if (interface->hardware_clock < 0)
        return error_set(err, "%s: %m", path);
    nic_clock_start(&interface->clock, read_hardware_clock, interface);
    interface->view.clock = &interface->clock;
    return 0;
}

static int activate(pcap_t *pcap, const struct source_settings *settings, struct error *err)
{
    pcap_set_snaplen(pcap, SNAP_BYTES);
    pcap_set_timeout(pcap, settings->handover_ms);
    pcap_set_buffer_size(pcap, (int)settings->buffer_bytes);
    pcap_set_promisc(pcap, settings->promiscuous && strcmp(settings->device, "any") != 0);
    if (pcap_set_tstamp_precision(pcap, PCAP_TSTAMP_PRECISION_NANO) != 0)
        return error_set(err, "it gives no nanosecond times");
    if (settings->timestamps == SOURCE_TIMESTAMPS_HARDWARE &&
        pcap_set_tstamp_type(pcap, PCAP_TSTAMP_ADAPTER_UNSYNCED) != 0)
        return refuse_hardware_stamps(err);

    int status = pcap_activate(pcap);
    const char *cause = *pcap_geterr(pcap) ? pcap_geterr(pcap) : pcap_statustostr(status);
    switch (status) {
    case PCAP_WARNING_TSTAMP_TYPE_NOTSUP:
        return refuse_hardware_stamps(err);
    case PCAP_ERROR_PERM_DENIED:
        return error_set(err, "capturing needs root or CAP_NET_RAW, and hardware timestamps CAP_NET_ADMIN too");
    case PCAP_ERROR_IFACE_NOT_UP:
        return error_set(err, "it is down; run `ip link set %s up`", settings->device);
    default:
        if (status > 0)
            log_warning("source %s: %s", settings->name, cause);
        return status < 0 ? error_set(err, "%s", cause) : 0;
    }
}

static int set_filter(pcap_t *pcap, const char *filter, struct error *err)
{
    struct bpf_program program = {0};
    int status = pcap_compile(pcap, &program, filter, 1, PCAP_NETMASK_UNKNOWN);
    if (status == 0)
        status = pcap_setfilter(pcap, &program);
    pcap_freecode(&program);
    return status < 0 ? error_set(err, "bad capture_filter '%s': %s", filter, pcap_geterr(pcap)) : 0;
}

static int start_capture(struct interface_source *interface, struct error *err)
{
    const struct source_settings *settings = interface->settings;
    char cause[PCAP_ERRBUF_SIZE];
    if (strcmp(settings->device, "any") != 0 && !if_nametoindex(settings->device))
        return error_set(err, "there is no such interface; `ip link` lists them");
    pcap_t *pcap = interface->pcap = pcap_create(settings->device, cause);
    if (!pcap)
        return error_set(err, "%s", cause);
    if (activate(pcap, settings, err) < 0 || (settings->filter && set_filter(pcap, settings->filter, err) < 0))
        return -1;
    if (pcap_setnonblock(pcap, 1, cause) < 0)
        return error_set(err, "%s", cause);
    packet_socket_adopt(pcap_fileno(pcap));
    interface->link_type = pcap_datalink(pcap) == DLT_RAW ? LINK_RAW : pcap_datalink(pcap);
    return settings->timestamps == SOURCE_TIMESTAMPS_HARDWARE ? open_hardware_clock(interface, err) : 0;
}

static int reopen(void *context, struct error *err)
{
    struct interface_source *interface = context;
    if (interface->had_packets) /* the old ring still has a backlog */
        return 1;
    stop_capture(interface);
    const int status = start_capture(interface, err);
    if (status < 0)
        stop_capture(interface);
    return status;
}

struct source *interface_source_open(const struct source_settings *settings, size_t index, struct error *err)
{
    struct interface_source *interface = must_calloc(1, sizeof *interface);
    interface->source =
        (struct source){interface_receive, interface_read_status, interface_close, .has_deep_buffer = true};
    interface->settings = settings;
    interface->index = index;
    interface->hardware_clock = -1;
    if ((strcmp(settings->device, "any") != 0 &&
         link_watch_start(&interface->link, settings->device, settings->name, reopen, interface, err) < 0) ||
        start_capture(interface, err) < 0) {
        interface_close(&interface->source);
        return NULL;
    }
    return &interface->source;
}
