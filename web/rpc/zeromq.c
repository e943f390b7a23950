/* One thread owns the socket and hands each request to a worker that is free, so a slow query holds up no other. */
#include "web/rpc/zeromq.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/log.h"
#include "web/rpc/rpc.h"
#include "web/rpc/zeromq_access.h"

enum { WORKERS = 4, MAX_FRAMES = 8, MAX_REQUEST_BYTES = 1 << 20, MAX_UNREAD_RESPONSES = 10000 };
enum phase { FREE, WORKING, DONE };

struct worker {
    struct zeromq_server *server;
    pthread_t thread;
    sem_t wake;
    _Atomic enum phase phase;
    size_t frame_count;
    zmq_msg_t frames[MAX_FRAMES]; /* the way back to the client, then the request */
    struct buffer response;
};

struct zeromq_server {
    struct histories *histories;
    void *context, *socket, *admissions;
    struct curve_keys clients;
    char endpoint[256];
    int wakeup; /* an eventfd: a worker is done, or the server is stopping */
    atomic_bool stopping;
    bool routing, warned;
    pthread_t router;
    size_t worker_count;
    struct worker workers[WORKERS];
};

static void *work(void *context)
{
    struct worker *worker = context;
    while (!worker->server->stopping) {
        if (sem_wait(&worker->wake) || worker->phase != WORKING)
            continue;
        zmq_msg_t *request = &worker->frames[worker->frame_count - 1];
        rpc_answer(worker->server->histories, zmq_msg_data(request), zmq_msg_size(request), &worker->response);
        worker->phase = DONE;
        eventfd_write(worker->server->wakeup, 1);
    }
    return NULL;
}

static void take_request(struct zeromq_server *server, struct worker *worker)
{
    size_t count = 0;
    for (bool more = true; more; count++) {
        zmq_msg_t *frame = &worker->frames[count < MAX_FRAMES ? count : MAX_FRAMES - 1];
        if (zmq_msg_recv(frame, server->socket, ZMQ_DONTWAIT) < 0)
            return;
        more = zmq_msg_more(frame);
    }
    worker->frame_count = count < MAX_FRAMES ? count : MAX_FRAMES;
    worker->phase = WORKING;
    sem_post(&worker->wake);
}

static void send_response(struct zeromq_server *server, struct worker *worker)
{
    bool sending = worker->response.length;
    for (size_t i = 0; sending && i + 1 < worker->frame_count; i++) {
        sending = zmq_msg_send(&worker->frames[i], server->socket, ZMQ_SNDMORE | ZMQ_DONTWAIT) >= 0;
        if (!sending && zmq_errno() == EAGAIN && !server->warned) {
            log_warning("a ZeroMQ client has left %d responses unread; it gets no more until it reads them",
                        MAX_UNREAD_RESPONSES);
            server->warned = true;
        }
    }
    if (sending)
        zmq_send(server->socket, worker->response.data, worker->response.length, ZMQ_DONTWAIT);
    buffer_free(&worker->response);
    worker->phase = FREE;
}

static void *route(void *context)
{
    struct zeromq_server *server = context;
    while (!server->stopping) {
        struct worker *idle = NULL;
        for (struct worker *worker = server->workers; worker < server->workers + WORKERS; worker++) {
            if (worker->phase == DONE)
                send_response(server, worker);
            idle = !idle && worker->phase == FREE ? worker : idle;
        }
        zmq_pollitem_t items[] = {{NULL, server->wakeup, ZMQ_POLLIN},
                                  {server->socket, 0, idle ? ZMQ_POLLIN : 0},
                                  {server->admissions, 0, ZMQ_POLLIN}};
        zmq_poll(items, server->admissions ? 3 : 2, -1);
        if (items[0].revents)
            eventfd_read(server->wakeup, &(eventfd_t){0});
        if (items[1].revents && idle)
            take_request(server, idle);
        if (items[2].revents)
            zeromq_admit(server->admissions, &server->clients);
    }
    return NULL;
}

static void set_option(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static int open_socket(struct zeromq_server *server, const struct zeromq_settings *settings, struct error *err)
{
    if (server->wakeup < 0 || !(server->context = zmq_ctx_new()) || zmq_ctx_set(server->context, ZMQ_BLOCKY, false) ||
        !(server->socket = zmq_socket(server->context, ZMQ_ROUTER)))
        return error_set(err, "cannot start ZeroMQ: %m");
    if (zeromq_secure(server->socket, settings, &server->clients, err))
        return -1;
    if (settings->clients_path &&
        (!(server->admissions = zmq_socket(server->context, ZMQ_REP)) || zmq_bind(server->admissions, ZAP_ENDPOINT)))
        return error_set(err, "cannot check ZeroMQ's clients: %s", zmq_strerror(zmq_errno()));
    set_option(server->socket, ZMQ_IPV6, strchr(settings->endpoint, '[') != NULL);
    set_option(server->socket, ZMQ_ROUTER_MANDATORY, true);
    set_option(server->socket, ZMQ_SNDHWM, MAX_UNREAD_RESPONSES);
    zmq_setsockopt(server->socket, ZMQ_MAXMSGSIZE, &(int64_t){MAX_REQUEST_BYTES}, sizeof(int64_t));
    if (zmq_bind(server->socket, settings->endpoint) ||
        zmq_getsockopt(server->socket, ZMQ_LAST_ENDPOINT, server->endpoint, &(size_t){sizeof server->endpoint}))
        return error_set(err, "cannot bind ZeroMQ to %s: %s", settings->endpoint, zmq_strerror(zmq_errno()));
    return 0;
}

static int start_threads(struct zeromq_server *server, struct error *err)
{
    for (; server->worker_count < WORKERS; server->worker_count++) {
        struct worker *worker = &server->workers[server->worker_count];
        worker->server = server;
        sem_init(&worker->wake, 0, 0);
        for (size_t i = 0; i < MAX_FRAMES; i++)
            zmq_msg_init(&worker->frames[i]);
        if (pthread_create(&worker->thread, NULL, work, worker))
            break;
    }
    server->routing = server->worker_count == WORKERS && pthread_create(&server->router, NULL, route, server) == 0;
    return server->routing ? 0 : error_set(err, "cannot start ZeroMQ's threads");
}

struct zeromq_server *zeromq_start(const struct zeromq_settings *settings, struct histories *histories,
                                   struct error *err)
{
    struct zeromq_server *server = must_calloc(1, sizeof *server);
    server->histories = histories;
    server->wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (open_socket(server, settings, err) == 0 && start_threads(server, err) == 0)
        return server;
    zeromq_stop(server);
    return NULL;
}

const char *zeromq_endpoint(const struct zeromq_server *server)
{
    return server->endpoint;
}

void zeromq_stop(struct zeromq_server *server)
{
    if (!server)
        return;
    server->stopping = true;
    eventfd_write(server->wakeup, 1);
    if (server->routing)
        pthread_join(server->router, NULL);
    for (struct worker *worker = server->workers; worker < server->workers + server->worker_count; worker++) {
        sem_post(&worker->wake);
        pthread_join(worker->thread, NULL);
        for (size_t i = 0; i < MAX_FRAMES; i++)
            zmq_msg_close(&worker->frames[i]);
        buffer_free(&worker->response);
    }
    zmq_close(server->socket);
    zmq_close(server->admissions);
    zmq_ctx_term(server->context);
    close(server->wakeup);
    free(server->clients.all.items);
    free(server);
}
