/*
 * The database to use: the one that a DSN names, or the private server in the data directory. Any number of hopstitch
 * processes may share that; the last one to leave stops it, even by being killed.
 */
#pragma once

#include "store/server/disk.h"
#include "store/settings.h"

struct server;

/* For a private server. */
enum server_use {
    SERVER_EXISTING,   /* a data directory that has no database is an error */
    SERVER_CREATED,    /* one is made */
    SERVER_WHEN_READY, /* the same, but by server_revive, which does not wait for a long recovery */
};

struct server *server_open(const struct store_settings *settings, enum server_use use, struct error *err);
/* Takes NULL. */
void server_close(struct server *server);

/* That of the version that made the data directory's cluster, or else the newest. Starts and changes nothing. */
int server_find_initdb(const char *data_dir, char initdb[PATH_MAX], struct error *err);

/* For this process, and for children that inherit its descriptors. */
const char *server_dsn(const struct server *server);
/* NULL unless it is private. */
const struct disk *server_disk(const struct server *server);
/* Starts a private server again if it has died. From any thread. */
int server_revive(struct server *server, struct error *err);
/* Lets the descriptors that server_dsn may need pass through exec. */
void server_share(const struct server *server);
