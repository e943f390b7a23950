#include "web/http/connections.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/memory.h"

struct connection {
    TAILQ_ENTRY(connection) link;
    int socket;
    enum { WAITING, WORKING, EVICTED } state;
};

struct connections {
    pthread_mutex_t lock;
    size_t limit, open, working;
    TAILQ_HEAD(, connection) waiting; /* longest first */
};

struct connections *connections_create(size_t limit)
{
    struct connections *connections = must_calloc(1, sizeof *connections);
    pthread_mutex_init(&connections->lock, NULL);
    connections->limit = limit;
    TAILQ_INIT(&connections->waiting);
    return connections;
}

void connections_free(struct connections *connections)
{
    if (connections)
        pthread_mutex_destroy(&connections->lock);
    free(connections);
}

struct connection *connections_add(struct connections *connections, int socket)
{
    struct connection *connection = must_calloc(1, sizeof *connection);
    connection->socket = socket;
    pthread_mutex_lock(&connections->lock);
    struct connection *longest = TAILQ_FIRST(&connections->waiting);
    if (++connections->open > connections->limit && longest) {
        TAILQ_REMOVE(&connections->waiting, longest, link);
        longest->state = EVICTED;
        connections->open--;
        shutdown(longest->socket, SHUT_RDWR);
    }
    TAILQ_INSERT_TAIL(&connections->waiting, connection, link);
    pthread_mutex_unlock(&connections->lock);
    return connection;
}

void connections_remove(struct connections *connections, struct connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    if (connection->state == WAITING)
        TAILQ_REMOVE(&connections->waiting, connection, link);
    connections->open -= connection->state != EVICTED;
    connections->working -= connection->state == WORKING;
    pthread_mutex_unlock(&connections->lock);
    free(connection);
}

bool connections_begin_work(struct connections *connections, struct connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    /* One is always left that can be closed, so a newcomer always gets an answer. */
    bool admitted = connection->state == WAITING && connections->working + 1 < connections->limit;
    if (admitted) {
        TAILQ_REMOVE(&connections->waiting, connection, link);
        connection->state = WORKING;
        connections->working++;
    }
    pthread_mutex_unlock(&connections->lock);
    return admitted;
}

void connections_end_work(struct connections *connections, struct connection *connection)
{
    pthread_mutex_lock(&connections->lock);
    if (connection->state == WORKING) {
        connection->state = WAITING;
        connections->working--;
        TAILQ_INSERT_TAIL(&connections->waiting, connection, link);
    }
    pthread_mutex_unlock(&connections->lock);
}
