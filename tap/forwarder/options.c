#include "tap/forwarder/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tap/counter.h"
#include "tap/directory.h"
#include "tap/forwarder/report.h"

enum { MIN_DATAGRAM_BYTES = 512 };

static const char help[] =
    "Usage: hoptapd --to ADDRESS[:PORT] [OPTION]...\n"
    "\n"
    "Sends the marks of this user's programs to hopstitch, as UDP datagrams.\n"
    "\n"
    "Options:\n"
    "  --to ADDRESS[:PORT]   a host or a multicast group (default port: 7700)\n"
    "  --interface NAME      send from this interface only\n"
    "  --ttl HOPS            default: 1 for multicast\n"
    "  --datagram-bytes N    the largest datagram (default: 1472)\n"
    "  --write FILE          write the datagrams to a pcap file, with or without --to\n"
    "  --clock DEVICE        follow a PTP hardware clock, such as /dev/ptp0, in place of the system clock\n"
    "  --utc-offset TIME     how far that clock is ahead of UTC (default: the kernel's TAI offset)\n"
    "  --clock-error TIME    how far the clock itself may be from UTC, such as 100ns\n"
    "  --host NAME           default: the host name\n"
    "  --dir DIRECTORY       where the rings are (default: $HOPTAP_DIR, or /dev/shm/hoptap-UID)\n"
    "  --poll TIME           sleep this long when there is little to send; 0s spins (default: 200us)\n"
    "  --heartbeat TIME      default: 1s\n"
    "  --ready-fd N          write a newline to this descriptor once forwarding, and close it\n"
    "  --quiet               no line at the start, nor at the end unless something was lost\n"
    "  --help, --version\n";

static const struct option known[] = {
    {"to", 1, NULL, 't'},         {"interface", 1, NULL, 'i'},      {"ttl", 1, NULL, 'T'},
    {"write", 1, NULL, 'w'},      {"datagram-bytes", 1, NULL, 'b'}, {"clock", 1, NULL, 'c'},
    {"utc-offset", 1, NULL, 'u'}, {"clock-error", 1, NULL, 'e'},    {"host", 1, NULL, 'n'},
    {"dir", 1, NULL, 'd'},        {"poll", 1, NULL, 'p'},           {"heartbeat", 1, NULL, 'H'},
    {"ready-fd", 1, NULL, 'r'},   {"quiet", 0, NULL, 'q'},          {"help", 0, NULL, 'h'},
    {"version", 0, NULL, 'V'},    {"no-offload", 0, NULL, 'O'},     {0},
};

static int read_number(const char *name, const char *text, int least, int most, int *number)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        return report("--%s must be a whole number from %d to %d; got '%s'", name, least, most, text);
    *number = (int)value;
    return 0;
}

static bool parse_time(const char *text, int64_t *time_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    char *unit;
    long long count = strtoll(text, &unit, 10);
    int64_t unit_ns = 1;
    for (size_t i = 0; unit != text && i < sizeof units / sizeof *units; i++, unit_ns *= 1000)
        if (strcmp(unit, units[i]) == 0)
            return !__builtin_mul_overflow(count, unit_ns, time_ns);
    return false;
}

static int read_time(const char *name, const char *text, const char *least, const char *most, int64_t *time_ns)
{
    int64_t least_ns, most_ns;
    if (parse_time(least, &least_ns) && parse_time(most, &most_ns) && parse_time(text, time_ns) &&
        *time_ns >= least_ns && *time_ns <= most_ns)
        return 0;
    return report("--%s must be a whole number of ns, us, ms or s, from %s to %s; got '%s'", name, least, most, text);
}

static int read_text(const char *name, const char *text, char *out, size_t size)
{
    if (!*text || (size_t)snprintf(out, size, "%s", text) >= size)
        return report("--%s must be 1 to %zu bytes long", name, size - 1);
    return 0;
}

static int apply(struct options *options, int code, const char *name, const char *value)
{
    switch (code) {
    case 't':
        options->output.address = value;
        return 0;
    case 'i':
        options->output.interface = value;
        return 0;
    case 'w':
        options->output.file = value;
        return 0;
    case 'c':
        options->reference.device = value;
        return 0;
    case 'O': /* has no effect, but a service that still names it must start */
        return 0;
    case 'q':
        options->quiet = true;
        return 0;
    case 'T':
        return read_number(name, value, 1, 255, &options->output.ttl);
    case 'b':
        return read_number(name, value, MIN_DATAGRAM_BYTES, TAP_MAX_DATAGRAM_BYTES, &options->output.datagram_bytes);
    case 'r':
        return read_number(name, value, 1, INT_MAX, &options->ready_fd);
    case 'u':
        return read_time(name, value, "-86400s", "86400s", &options->reference.utc_offset_ns);
    case 'e':
        return read_time(name, value, "0s", "1s", &options->reference.error_ns);
    case 'p':
        return read_time(name, value, "0s", "50ms", &options->poll_ns);
    case 'H':
        return read_time(name, value, "10ms", "60s", &options->heartbeat_ns);
    case 'n':
        return read_text(name, value, options->host, sizeof options->host);
    case 'd':
        return read_text(name, value, options->directory, sizeof options->directory);
    default:
        fputs(code == 'h' ? help : "hoptapd, from " PACKAGE_STRING "\n", stdout);
        exit(EXIT_SUCCESS);
    }
}

static int check_together(const struct options *options)
{
    if (!options->output.address && !options->output.file)
        return report("say where the marks go, with --to or --write; see 'hoptapd --help'");
    if (!options->output.address && (options->output.interface || options->output.ttl))
        return report("--interface and --ttl need --to");
    if (!options->reference.device && options->reference.utc_offset_ns != NOT_GIVEN)
        return report("--utc-offset needs --clock");
    return 0;
}

int options_read(struct options *options, int argc, char **argv)
{
    *options = (struct options){.reference = {NULL, NOT_GIVEN, NOT_GIVEN},
                                .poll_ns = TAP_NS_PER_MS / 5,
                                .heartbeat_ns = TAP_NS_PER_S,
                                .ready_fd = -1};
    gethostname(options->host, sizeof options->host - 1);
    for (int code, index = 0; (code = getopt_long(argc, argv, ":h", known, &index)) != -1;) {
        if (code == ':' || code == '?')
            return report("%s %s; see 'hoptapd --help'", code == ':' ? "no value after" : "unknown option",
                          argv[optind - 1]);
        if (apply(options, code, known[index].name, optarg))
            return -1;
    }
    if (optind < argc)
        return report("unexpected '%s'; see 'hoptapd --help'", argv[optind]);
    int failure = options->directory[0] ? 0 : hoptap_directory_path_(options->directory);
    return failure ? report("cannot use HOPTAP_DIR: %s", strerror(-failure)) : check_together(options);
}
