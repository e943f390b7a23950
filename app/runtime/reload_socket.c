/*
 * Each way goes one packet of text, so that a newer command can talk to the appliance that a package upgrade has left
 * running. The request is a path and a NUL. The answer is "applied" or "refused", the text, and the warning, as lines.
 */
#include "app/runtime/reload_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"

#define SOCKET_NAME "reload.sock"

/* By way of the open folder, whose own name may be too long for an address. */
static struct sockaddr_un address_in(int folder)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME, folder);
    return address;
}

int reload_socket_open(struct reload_socket *server, const char *data_dir, struct error *err)
{
    server->folder = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const struct sockaddr_un address = address_in(server->folder);
    unlinkat(server->folder, SOCKET_NAME, 0);
    if (server->folder >= 0 && server->listener >= 0 && !fchmod(server->listener, 0600) &&
        !bind(server->listener, (const struct sockaddr *)&address, sizeof address) &&
        !listen(server->listener, SOMAXCONN))
        return 0;
    error_set(err, "cannot make %s/" SOCKET_NAME ": %m", data_dir);
    reload_socket_close(server);
    return -1;
}

void reload_socket_close(struct reload_socket *server)
{
    if (server->listener >= 0)
        close(server->listener);
    if (server->folder >= 0) {
        unlinkat(server->folder, SOCKET_NAME, 0);
        close(server->folder);
    }
    *server = (struct reload_socket){-1, -1};
}

int reload_socket_accept(const struct reload_socket *server, struct reload_request *request)
{
    const int connection = server->listener < 0 ? -1 : accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -1;
    *request = (struct reload_request){0};
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 5}, sizeof(struct timeval));
    if (recv(connection, request->config_path, sizeof request->config_path - 1, 0) > 0)
        return connection;
    close(connection);
    return -1;
}

static void add_line(struct buffer *out, const char *text)
{
    text_append_printable(out, text, strlen(text));
    buffer_append(out, "\n", 1);
}

void reload_socket_answer(int connection, const struct reload_answer *answer)
{
    struct buffer packet = {0};
    add_line(&packet, answer->is_applied ? "applied" : "refused");
    add_line(&packet, answer->text.text);
    add_line(&packet, answer->warning.text);
    send(connection, packet.data, packet.length, MSG_NOSIGNAL | MSG_DONTWAIT);
    buffer_free(&packet);
    close(connection);
}

static int exchange(int connection, const struct reload_request *request, struct reload_answer *answer,
                    struct error *err)
{
    char packet[16 << 10] = "", *rest = packet;
    if (send(connection, request->config_path, strlen(request->config_path) + 1, MSG_NOSIGNAL) < 0 ||
        recv(connection, packet, sizeof packet - 1, 0) <= 0)
        return error_set(err, "the appliance stopped before it had answered");
    answer->is_applied = strcmp(strsep(&rest, "\n"), "applied") == 0;
    error_set(&answer->text, "%s", strsep(&rest, "\n") ?: "");
    error_set(&answer->warning, "%s", strsep(&rest, "\n") ?: "");
    return 0;
}

int reload_socket_ask(const char *data_dir, const struct reload_request *request, struct reload_answer *answer,
                      struct error *err)
{
    const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    const int folder = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const struct sockaddr_un address = address_in(folder);
    int status;
    if (folder >= 0 && !connect(connection, (const struct sockaddr *)&address, sizeof address))
        status = exchange(connection, request, answer, err);
    else if (errno == ENOENT || errno == ECONNREFUSED)
        status =
            error_set(err, "no appliance is running in the data directory %s; give the -c or --data-dir that 'run' has",
                      data_dir);
    else
        status = error_set(err, "cannot reach the appliance in %s: %m; run this as its user", data_dir);
    if (folder >= 0)
        close(folder);
    close(connection);
    return status;
}
