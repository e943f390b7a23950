#include "store/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libpq-fe.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "store/server/data_dir.h"
#include "store/server/program.h"

#define LOG "log"

static const char cluster[] = PROGRAM_FOLDER "/data", users_lock[] = PROGRAM_FOLDER "/users.lock";

enum { LOG_LIMIT = 1 << 20 };

#define SHORTEST_REST_NS NS_PER_S
#define LONGEST_REST_NS (20 * NS_PER_S)

/* Only the folder's owner can reach the socket, so there are no passwords. */
static const char server_options[] =
    "-k " PROGRAM_FOLDER " -p 5432 -h '' -c cluster_name=hopstitch -c jit=off -c shared_buffers=256MB"
    " -c wal_init_zero=off -c max_locks_per_transaction=256 -c log_checkpoints=off -c log_min_error_statement=panic";

struct server {
    char *dsn;
    const char *data_dir;       /* NULL unless private */
    struct program_place place; /* DATA_DIR/postgres: the cluster, the socket and the log */
    int users;                  /* every process that uses the server has a shared lock on this file */
    pid_t watcher;              /* stops the server once that lock is free, in case we are killed */
    pthread_mutex_t starting;   /* between threads; a lock on the folder does the same between processes */
    struct disk disk;
    bool may_be_down;
    struct error failure; /* of the last start */
    int64_t retry_ns;     /* on the steady clock: until then, that is the answer */
    char initdb[PATH_MAX], pg_ctl[PATH_MAX];
};

static void read_end(int folder, const char *name, char *text, size_t size)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    off_t start = file < 0 ? 0 : max_ns(0, lseek(file, 0, SEEK_END) - (off_t)size + 1);
    ssize_t length = file < 0 ? 0 : pread(file, text, size - 1, start);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

static int blame_log(const struct server *server, const char *what, struct error *err)
{
    char log[2048];
    read_end(server->place.folder, LOG, log, sizeof log);
    const char *cause = "";
    for (char *rest, *line = strtok_r(log, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *found = strstr(line, "FATAL:") ?: strstr(line, "PANIC:") ?: strstr(line, "error:");
        cause = found ? found + strlen("FATAL:") + strspn(found + strlen("FATAL:"), " ") : cause;
    }
    return error_set(err, "cannot %s the private PostgreSQL%s%s; see %s/postgres/" LOG, what, cause[0] ? ": " : "",
                     cause, server->data_dir);
}

int server_find_initdb(const char *data_dir, char initdb[PATH_MAX], struct error *err)
{
    char path[PATH_MAX + 32], version[16], pattern[64];
    snprintf(path, sizeof path, "%s/postgres/data/PG_VERSION", data_dir);
    read_end(AT_FDCWD, path, version, sizeof version);
    version[strspn(version, "0123456789")] = '\0';
    snprintf(pattern, sizeof pattern, "/usr/lib/postgresql/%s/bin/initdb", version[0] ? version : "[1-9][0-9]");
    glob_t found;
    if (glob(pattern, 0, NULL, &found))
        return error_set(err, "PostgreSQL's server is not installed: install postgresql%s%s, or give --dsn",
                         version[0] ? "-" : "", version);
    snprintf(initdb, PATH_MAX, "%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return 0;
}

static int find_programs(struct server *server, struct error *err)
{
    const char *initdb = server->initdb;
    if (server_find_initdb(server->data_dir, server->initdb, err))
        return -1;
    snprintf(server->pg_ctl, sizeof server->pg_ctl, "%.*s/pg_ctl", (int)(strrchr(initdb, '/') - initdb), initdb);
    return 0;
}

/*
 * PostgreSQL refuses root, so root gives the folder away: to the data directory's owner, unless that is root too. After
 * that, the folder's owner runs the server.
 */
static int choose_user(struct server *server, struct error *err)
{
    struct stat status, above;
    if (fstat(server->place.folder, &status) || stat(server->data_dir, &above))
        return error_set(err, "%s/postgres: %m", server->data_dir);
    server->place.user = status.st_uid;
    server->place.group = status.st_gid;
    if (geteuid() != 0 || status.st_uid != 0)
        return 0;
    const struct passwd *user = above.st_uid ? getpwuid(above.st_uid) : NULL;
    user = user ?: getpwnam("postgres") ?: getpwnam("nobody");
    if (!user || fchown(server->place.folder, user->pw_uid, user->pw_gid))
        return error_set(err,
                         "PostgreSQL cannot run as root, and neither 'postgres' nor 'nobody' can be given "
                         "%s/postgres; run as another user, or give --dsn",
                         server->data_dir);
    server->place.user = user->pw_uid;
    server->place.group = user->pw_gid;
    return 0;
}

static int open_folder(struct server *server, bool create, struct error *err)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/postgres/data", server->data_dir);
    if (!create && access(path, F_OK) && errno == ENOENT)
        return error_set(err, "there is no database in %s; name one with --data-dir or --dsn", server->data_dir);
    int above = data_dir_open(server->data_dir, err);
    if (above < 0)
        return -1;
    if (mkdirat(above, "postgres", 0700) == 0 || errno == EEXIST)
        server->place.folder = openat(above, "postgres", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (server->place.folder < 0)
        error_set(err, "cannot use %s/postgres: %m", server->data_dir);
    close(above);
    return server->place.folder < 0 ? -1 : choose_user(server, err);
}

static int run(const struct server *server, const char *const *words)
{
    return program_wait(program_start(&server->place, words, LOG));
}

/* Under another name until it is whole. */
static int create_cluster(const struct server *server, struct error *err)
{
    const char *unfinished = PROGRAM_FOLDER "/unfinished";
    if (faccessat(server->place.folder, "data", F_OK, 0) == 0)
        return 0;
    run(server, (const char *[]){"rm", "-rf", unfinished, NULL});
    char segment_mb[32];
    snprintf(segment_mb, sizeof segment_mb, "--wal-segsize=%d", server->disk.segment_mb);
    if (run(server, (const char *[]){server->initdb, "-D", unfinished, "-U", "hopstitch", "-A", "trust", "-E", "UTF8",
                                     "--no-locale", "--no-instructions", segment_mb, NULL}) ||
        renameat(server->place.folder, "unfinished", server->place.folder, "data"))
        return blame_log(server, "create", err);
    return 0;
}

static bool answers(const struct server *server)
{
    const char *keys[] = {"dbname", "connect_timeout", NULL}, *values[] = {server->dsn, "2", NULL};
    return PQpingParams(keys, values, 1) == PQPING_OK;
}

/*
 * A power cut leaves the server's lock files, and after the boot their process number may be another program's.
 * PostgreSQL would take that for itself, and neither start nor spare it when told to stop. A real one works in its
 * cluster.
 */
static void remove_stale_locks(const struct server *server)
{
    char lock_file[PATH_MAX + 512], path[64];
    read_end(server->place.folder, "data/postmaster.pid", lock_file, sizeof lock_file);
    snprintf(path, sizeof path, "/proc/%ld/cwd", strtol(lock_file, NULL, 10));
    struct stat theirs, ours;
    if (stat(path, &theirs) == 0 && fstatat(server->place.folder, "data", &ours, 0) == 0 &&
        (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino))
        run(server, (const char *[]){"rm", "-f", PROGRAM_FOLDER "/data/postmaster.pid",
                                     PROGRAM_FOLDER "/.s.PGSQL.5432.lock", NULL});
}

static int start(const struct server *server, struct error *err)
{
    struct stat log;
    disk_use_reserve(&server->disk);
    if (create_cluster(server, err))
        return -1;
    remove_stale_locks(server);
    if (program_wait(
            program_start(&server->place, (const char *[]){server->pg_ctl, "status", "-D", cluster, NULL}, NULL)) == 0)
        return 0; /* it is recovering, or busy */
    if (fstatat(server->place.folder, LOG, &log, AT_SYMLINK_NOFOLLOW) == 0 && log.st_size > LOG_LIMIT)
        renameat(server->place.folder, LOG, server->place.folder, LOG ".old");
    char options[sizeof server_options + 64];
    snprintf(options, sizeof options, "%s -c min_wal_size=%dMB -c max_wal_size=%dMB", server_options,
             2 * server->disk.segment_mb, disk_log_mb(&server->disk));
    /* The lock keeps the watcher from coming too early, should we be killed meanwhile. */
    if (run(server, (const char *[]){"flock", "--shared", "--close", users_lock, server->pg_ctl, "start", "-D", cluster,
                                     "-t", server->may_be_down ? "10" : "600", "-o", options, NULL}))
        return blame_log(server, "start", err);
    return 0;
}

static void lock(int file, int how)
{
    while (flock(file, how) && errno == EINTR)
        continue;
}

int server_revive(struct server *server, struct error *err)
{
    if (!server->data_dir || answers(server))
        return 0;
    pthread_mutex_lock(&server->starting);
    int64_t began_ns = clock_steady_ns();
    int result = -1;
    if (began_ns >= server->retry_ns) {
        lock(server->place.folder, LOCK_EX);
        result = start(server, &server->failure);
        lock(server->place.folder, LOCK_UN);
        int64_t now_ns = clock_steady_ns();
        server->retry_ns = result ? now_ns + min_ns(SHORTEST_REST_NS + 2 * (now_ns - began_ns), LONGEST_REST_NS) : 0;
    }
    if (result)
        *err = server->failure;
    pthread_mutex_unlock(&server->starting);
    return result;
}

static int join_users(struct server *server, struct error *err)
{
    server->users = openat(server->place.folder, "users.lock", O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    if (server->users < 0 || (geteuid() == 0 && fchmod(server->users, 0644)))
        return error_set(err, "cannot use %s/postgres/users.lock: %m", server->data_dir);
    lock(server->users, LOCK_SH);
    server->watcher = program_start(
        &server->place, (const char *[]){"flock", users_lock, server->pg_ctl, "stop", "-D", cluster, NULL}, NULL);
    return 0;
}

static int open_private(struct server *server, bool create, struct error *err)
{
    if (open_folder(server, create, err) || find_programs(server, err) || join_users(server, err))
        return -1;
    char dsn[256];
    snprintf(dsn, sizeof dsn, "host=/proc/self/fd/%d hostaddr='' port=5432 user=hopstitch dbname=postgres",
             server->place.folder);
    server->dsn = must_strdup(dsn);
    server->disk = disk_measure(server->place.folder);
    return server->may_be_down ? 0 : server_revive(server, err);
}

struct server *server_open(const struct store_settings *settings, enum server_use use, struct error *err)
{
    struct server *server = must_calloc(1, sizeof *server);
    server->place.folder = server->users = -1;
    pthread_mutex_init(&server->starting, NULL);
    if (settings->dsn) {
        server->dsn = must_strdup(settings->dsn);
        return server;
    }
    server->data_dir = settings->data_dir;
    server->may_be_down = use == SERVER_WHEN_READY;
    if (open_private(server, use != SERVER_EXISTING, err) == 0)
        return server;
    server_close(server);
    return NULL;
}

void server_close(struct server *server)
{
    if (!server)
        return;
    if (server->watcher > 0) {
        kill(server->watcher, SIGKILL);
        program_wait(server->watcher);
    }
    if (server->users >= 0) {
        /* A failed attempt gives up the shared lock, so of two that leave at once, one succeeds. */
        if (flock(server->users, LOCK_EX | LOCK_NB) == 0)
            program_wait(
                program_start(&server->place, (const char *[]){server->pg_ctl, "stop", "-D", cluster, NULL}, NULL));
        close(server->users);
    }
    if (server->place.folder >= 0)
        close(server->place.folder);
    free(server->dsn);
    free(server);
}

const char *server_dsn(const struct server *server)
{
    return server->dsn;
}

const struct disk *server_disk(const struct server *server)
{
    return server->data_dir ? &server->disk : NULL;
}

void server_share(const struct server *server)
{
    if (server->data_dir)
        fcntl(server->place.folder, F_SETFD, 0);
}
