#include "tap/forwarder/output.h"

#include <errno.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tap/datagram.h"
#include "tap/forwarder/pcap_file.h"
#include "tap/forwarder/report.h"

enum { IPV6_EXTRA_BYTES = 20 };

static bool is_port(const char *text)
{
    char *end;
    long port = strtol(text, &end, 10);
    return *text >= '1' && *text <= '9' && !*end && port <= UINT16_MAX;
}

/* HOST, HOST:PORT, [IPV6] or [IPV6]:PORT. */
static int resolve(const char *address, struct sockaddr_storage *target)
{
    bool bracketed = address[0] == '[';
    const char *start = address + bracketed, *end = strchrnul(start, bracketed ? ']' : ':');
    const char *rest = end + (bracketed && *end);
    if (end == start || (bracketed && !*end) || (*rest && (*rest != ':' || !is_port(rest + 1))))
        return report("--to must be HOST, HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535; got '%s'", address);
    char host[NI_MAXHOST], port[8];
    snprintf(host, sizeof host, "%.*s", (int)(end - start), start);
    snprintf(port, sizeof port, "%ld", *rest ? strtol(rest + 1, NULL, 10) : TAP_DEFAULT_PORT);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(host, port, &hints, &found);
    if (failure)
        return report("cannot find the address of '%s': %s", host, gai_strerror(failure));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next) /* IPv4 where a name has both */
        chosen = chosen->ai_next;
    memcpy(target, chosen->ai_addr, chosen->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

/* Binding to the device holds for unicast and multicast alike, whatever the routes say. */
static int choose_interface(int socket, const char *name)
{
    if (!if_nametoindex(name))
        return report("there is no interface '%s'", name);
    if (setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, name, strlen(name)))
        return report("cannot send from the interface '%s': %m", name);
    return 0;
}

static int choose_ttl(int socket, bool ipv6, int ttl)
{
    int level = ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
    if (setsockopt(socket, level, ipv6 ? IPV6_MULTICAST_HOPS : IP_MULTICAST_TTL, &ttl, sizeof ttl) ||
        setsockopt(socket, level, ipv6 ? IPV6_UNICAST_HOPS : IP_TTL, &ttl, sizeof ttl))
        return report("cannot set the TTL: %m");
    return 0;
}

/* Not connected, so that a receiver that is down costs no datagram once it is back. */
static int open_socket(struct output *output)
{
    const struct output_options *options = &output->options;
    if (resolve(options->address, &output->target))
        return -1;
    output->socket = socket(output->target.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (output->socket < 0)
        return report("cannot open a socket: %m");
    output->can_offload = !setsockopt(output->socket, SOL_UDP, UDP_SEGMENT, &(int){0}, sizeof(int));
    if (options->interface && choose_interface(output->socket, options->interface))
        return -1;
    return options->ttl ? choose_ttl(output->socket, output->target.ss_family == AF_INET6, options->ttl) : 0;
}

static size_t buffer_bytes(const struct output *output)
{
    return (output->options.datagram_bytes + OUTPUT_SLACK_BYTES + 63) & -64;
}

int output_open(struct output *output, const struct output_options *options)
{
    *output = (struct output){.options = *options, .socket = -1};
    if (options->address && open_socket(output))
        return -1;
    if (options->file && !(output->file = pcap_file_open(options->file)))
        return report("cannot write %s: %m", options->file);
    if (!options->datagram_bytes)
        output->options.datagram_bytes =
            TAP_DEFAULT_DATAGRAM_BYTES - (output->target.ss_family == AF_INET6 ? IPV6_EXTRA_BYTES : 0);
    output->buffers = calloc(OUTPUT_BATCH, buffer_bytes(output));
    if (!output->buffers)
        return report("out of memory");
    for (size_t i = 0; i < OUTPUT_BATCH; i++)
        output->pieces[i].iov_base = output->buffers + i * buffer_bytes(output);
    return 0;
}

uint8_t *output_next(struct output *output)
{
    return output->pieces[output->count].iov_base;
}

void output_commit(struct output *output, size_t length)
{
    output->pieces[output->count++].iov_len = length;
    if (output->count == OUTPUT_BATCH)
        output_flush(output);
}

/* How many datagrams from `first` on can go as one: all but the last must have the largest size. */
static unsigned count_joinable(const struct output *output, unsigned first)
{
    size_t size = output->options.datagram_bytes;
    unsigned count = 1;
    while (output->offloading && first + count < output->count && output->pieces[first + count - 1].iov_len == size &&
           (count + 1) * size <= TAP_MAX_DATAGRAM_BYTES)
        count++;
    return count;
}

/* Makes one call for the datagrams from `first` on. Returns how many were sent, or -1. */
static int send_some(struct output *output, unsigned first)
{
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(uint16_t))] = {0};
    const struct cmsghdr cut = {
        .cmsg_len = CMSG_LEN(sizeof(uint16_t)), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
    const uint16_t size = output->options.datagram_bytes;
    memcpy(control, &cut, sizeof cut);
    memcpy(control + CMSG_LEN(0), &size, sizeof size);

    struct mmsghdr messages[OUTPUT_BATCH];
    unsigned message_count = 0;
    for (unsigned next = first; next < output->count;) {
        unsigned count = count_joinable(output, next);
        messages[message_count++].msg_hdr = (struct msghdr){.msg_name = &output->target,
                                                            .msg_namelen = sizeof output->target,
                                                            .msg_iov = &output->pieces[next],
                                                            .msg_iovlen = count,
                                                            .msg_control = count > 1 ? control : NULL,
                                                            .msg_controllen = count > 1 ? sizeof control : 0};
        next += count;
    }
    int sent = sendmmsg(output->socket, messages, message_count, 0), datagrams = 0;
    for (int i = 0; i < sent; i++)
        datagrams += messages[i].msg_hdr.msg_iovlen;
    return sent < 0 ? -1 : datagrams;
}

static void send_batch(struct output *output)
{
    for (unsigned done = 0; done < output->count;) {
        int sent = send_some(output, done), failure = errno;
        if (sent > 0) {
            done += sent;
            output->send_failure = 0;
        } else if (count_joinable(output, done) > 1 && (failure == EIO || failure == EINVAL || failure == EMSGSIZE)) {
            output->can_offload = output->offloading = false; /* not on this interface, or not at its MTU */
        } else if (failure != EINTR) {
            if (failure != output->send_failure)
                report("cannot send to %s: %m", output->options.address);
            output->send_failure = failure;
            output->unsent++;
            done++;
        }
    }
}

static void write_batch(struct output *output)
{
    for (unsigned i = 0; i < output->count; i++)
        pcap_file_add(output->file, output->pieces[i].iov_base, output->pieces[i].iov_len);
    if (fflush(output->file) || ferror(output->file)) {
        report("cannot write %s: %m", output->options.file);
        output->file_failed = true;
    }
}

void output_flush(struct output *output)
{
    if (output->socket >= 0)
        send_batch(output);
    if (output->file && output->count && !output->file_failed)
        write_batch(output);
    if (output->socket < 0 && output->file_failed)
        output->unsent += output->count;
    output->datagrams += output->count;
    output->count = 0;
}

int output_close(struct output *output)
{
    output_flush(output);
    if (output->socket >= 0)
        close(output->socket);
    free(output->buffers);
    if (output->file && fclose(output->file) && !output->file_failed)
        return report("cannot write %s: %m", output->options.file);
    return output->file_failed ? -1 : 0;
}
