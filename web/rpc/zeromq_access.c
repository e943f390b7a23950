#include "web/rpc/zeromq_access.h"

#include <stdio.h>
#include <zmq.h>

#include "base/address.h"

enum { KEY_CHARACTERS = 40, ZAP_ID_FRAME = 1, ZAP_KEY_FRAME = 6 };

static bool is_local(const char *endpoint)
{
    static const char *const beginnings[] = {"ipc://", "tcp://[::1]:", "tcp://lo:"};
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (strncmp(endpoint, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    char host[INET_ADDRSTRLEN], colon;
    union socket_address address;
    return sscanf(endpoint, "tcp://%15[0-9.]%c", host, &colon) == 2 && colon == ':' &&
           socket_address_parse_host(host, &address) && socket_address_is_loopback(&address);
}

/* One key in Z85 on each line that is not empty. */
static int read_keys(const char *path, struct curve_keys *keys, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(err, "cannot read %s: %m", path);
    int status = 0;
    char line[128];
    for (int number = 1; status == 0 && fgets(line, sizeof line, file); number++) {
        line[strcspn(line, "\r\n")] = '\0';
        if (line[0] && (strlen(line) != KEY_CHARACTERS || !zmq_z85_decode(ARRAY_PUSH(keys->all)->bytes, line)))
            status = error_set(err, "%s:%d: a CURVE key is %d characters of Z85", path, number, KEY_CHARACTERS);
    }
    fclose(file);
    return status || keys->all.count ? status : error_set(err, "%s has no key", path);
}

int zeromq_secure(void *socket, const struct zeromq_settings *settings, struct curve_keys *clients, struct error *err)
{
    if (!settings->secret_key_path && settings->clients_path)
        return error_set(err, "a list of CURVE clients needs the server's secret key too");
    if (!settings->secret_key_path && !is_local(settings->endpoint))
        return error_set(err,
                         "%s: without CURVE keys, ZeroMQ binds only to loopback (tcp://127.0.0.1:PORT) or ipc://PATH",
                         settings->endpoint);
    if (!settings->secret_key_path)
        return 0;
    struct curve_keys secret = {0};
    int status = read_keys(settings->secret_key_path, &secret, err);
    if (status == 0 && (zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) ||
                        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, secret.all.items, sizeof *secret.all.items)))
        status = error_set(err, "cannot turn CURVE on: %s", zmq_strerror(zmq_errno()));
    free(secret.all.items);
    return status || !settings->clients_path ? status : read_keys(settings->clients_path, clients, err);
}

static bool is_listed(const struct curve_keys *clients, const uint8_t *key, int length)
{
    for (size_t i = 0; i < clients->all.count && length == sizeof(struct curve_key); i++)
        if (memcmp(clients->all.items[i].bytes, key, length) == 0)
            return true;
    return false;
}

void zeromq_admit(void *socket, const struct curve_keys *clients)
{
    uint8_t frame[64], id[sizeof frame];
    size_t id_length = 0;
    bool admitted = false;
    for (int index = 0, more = 1; more; index++) {
        int length = zmq_recv(socket, frame, sizeof frame, 0);
        if (length < 0 || zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}))
            return;
        if (index == ZAP_ID_FRAME && (size_t)length <= sizeof id)
            memcpy(id, frame, id_length = length);
        if (index == ZAP_KEY_FRAME)
            admitted = is_listed(clients, frame, length);
    }
    zmq_send(socket, "1.0", 3, ZMQ_SNDMORE);
    zmq_send(socket, id, id_length, ZMQ_SNDMORE);
    zmq_send(socket, admitted ? "200" : "400", 3, ZMQ_SNDMORE);
    zmq_send(socket, "", 0, ZMQ_SNDMORE); /* the status in words, the user and the metadata */
    zmq_send(socket, "", 0, ZMQ_SNDMORE);
    zmq_send(socket, "", 0, 0);
}
