#include "web/access/access.h"

#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "web/access/throttle.h"

enum { MAX_SESSIONS = 1024, HASHES_AT_ONCE = 2, HASH_WAIT_SECONDS = 2 };

struct session {
    char cookie[COOKIE_BYTES];
    struct account account; /* as it was, so that a new password ends the session */
    int64_t ends_ns;
};

struct access {
    pthread_mutex_t lock;
    char *path;
    struct stat loaded;
    struct users users;
    bool login_required; /* never goes back to false: losing the file must not open the door */
    struct session sessions[MAX_SESSIONS];
    struct throttle by_peer, by_name, tokens_by_peer;
    sem_t hashing; /* a password's hash takes 64 MiB */
};

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static int load(struct access *access, struct error *err)
{
    if (stat(access->path, &access->loaded))
        access->loaded = (struct stat){0};
    int result = users_load(&access->users, access->path, err);
    if (result)
        access->users.count = 0;
    access->login_required |= result || access->users.count;
    return result;
}

static void lock_and_refresh(struct access *access)
{
    struct stat now = {0};
    struct error err;
    if (access->path && stat(access->path, &now))
        now = (struct stat){0};
    pthread_mutex_lock(&access->lock);
    if (!same_file(&now, &access->loaded) && load(access, &err))
        log_warning("%s; nobody can log in until that is mended", err.text);
}

struct access *access_open(const char *path, bool needs_accounts, struct error *err)
{
    if (sodium_init() < 0) {
        error_set(err, "cannot start libsodium");
        return NULL;
    }
    struct access *access = must_calloc(1, sizeof *access);
    pthread_mutex_init(&access->lock, NULL);
    sem_init(&access->hashing, 0, HASHES_AT_ONCE);
    throttle_init(&access->by_peer, 5, 12 * NS_PER_S);
    throttle_init(&access->tokens_by_peer, 5, 12 * NS_PER_S);
    /* More than one peer can use up, so that no single one can lock a user out. */
    throttle_init(&access->by_name, 20, 3 * NS_PER_S);
    access->path = path ? must_strdup(path) : NULL;
    int result = path ? load(access, err) : 0;
    if (!result && needs_accounts && !access->users.count)
        result = error_set(err, "%s has no user or token; add one with 'hopstitch user add NAME'",
                           path ? path : "web.users_file");
    if (!result)
        return access;
    access_free(access);
    return NULL;
}

void access_free(struct access *access)
{
    if (!access)
        return;
    sem_destroy(&access->hashing);
    pthread_mutex_destroy(&access->lock);
    free(access->path);
    free(access);
}

static struct session *find_session(struct access *access, const char *cookie)
{
    int64_t now_ns = clock_steady_ns();
    if (!cookie || strlen(cookie) != COOKIE_BYTES - 1)
        return NULL;
    for (struct session *session = access->sessions; session < access->sessions + MAX_SESSIONS; session++)
        if (session->ends_ns > now_ns && sodium_memcmp(session->cookie, cookie, COOKIE_BYTES) == 0)
            return session;
    return NULL;
}

static const struct account *claimed_account(struct access *access, const char *token, const char *cookie)
{
    char name[NAME_BYTES];
    if (token) {
        const struct account *account = token_account_name(token, name) ? users_find(&access->users, name) : NULL;
        return account && account->is_token ? account : NULL;
    }
    const struct session *session = find_session(access, cookie);
    const struct account *account = session ? users_find(&access->users, session->account.name) : NULL;
    return account && strcmp(account->hash, session->account.hash) == 0 ? account : NULL;
}

struct caller access_identify(struct access *access, const char *token, const char *cookie)
{
    lock_and_refresh(access);
    const struct account *claimed = claimed_account(access, token, cookie);
    struct account account = claimed ? *claimed : (struct account){0};
    struct caller caller = {.login_required = access->login_required};
    pthread_mutex_unlock(&access->lock);
    if (!caller.login_required) {
        caller.role = ROLE_OPERATOR;
    } else if (account.role && (!token || account_accepts(&account, token))) {
        caller.role = account.role;
        memcpy(caller.name, account.name, NAME_BYTES);
    }
    return caller;
}

/* An IPv4 address, or the /64 that one IPv6 host can roam over. */
static uint64_t peer_key(const struct sockaddr *peer)
{
    uint64_t key = 0;
    if (peer->sa_family != AF_INET6)
        return ((const struct sockaddr_in *)peer)->sin_addr.s_addr;
    const struct in6_addr *address = &((const struct sockaddr_in6 *)peer)->sin6_addr;
    memcpy(&key, address->s6_addr + (IN6_IS_ADDR_V4MAPPED(address) ? sizeof key : 0), sizeof key);
    return key;
}

static int whole_seconds(int64_t wait_ns)
{
    return (int)((wait_ns + NS_PER_S - 1) / NS_PER_S);
}

int access_note_failure(struct access *access, const struct sockaddr *peer)
{
    uint64_t key = peer_key(peer);
    pthread_mutex_lock(&access->lock);
    int64_t wait_ns = throttle_charge(&access->tokens_by_peer, &key, sizeof key, clock_steady_ns());
    pthread_mutex_unlock(&access->lock);
    return whole_seconds(wait_ns);
}

/* Before the hashing, so that attempts made side by side are limited too. */
static int64_t charge_login(struct access *access, uint64_t peer, const char *name)
{
    int64_t now_ns = clock_steady_ns(), wait_ns = throttle_charge(&access->by_peer, &peer, sizeof peer, now_ns);
    if (!wait_ns && (wait_ns = throttle_charge(&access->by_name, name, strlen(name), now_ns)))
        throttle_refund(&access->by_peer, &peer, sizeof peer);
    return wait_ns;
}

/* As access_log_in. An account that does not exist takes as long to refuse as one that does. */
static int check_password(struct access *access, const struct account *account, const char *password)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += HASH_WAIT_SECONDS;
    if (sem_clockwait(&access->hashing, CLOCK_MONOTONIC, &deadline))
        return 1;
    bool accepted = account->role && account_accepts(account, password);
    if (!account->role)
        account_set_password(&(struct account){0}, "nobody's password", &(struct error){0});
    sem_post(&access->hashing);
    return accepted ? 0 : -1;
}

static void begin_session(struct access *access, const struct account *account, char cookie[COOKIE_BYTES])
{
    struct session *oldest = access->sessions;
    for (struct session *session = access->sessions; session < access->sessions + MAX_SESSIONS; session++)
        if (session->ends_ns < oldest->ends_ns)
            oldest = session;
    unsigned char secret[COOKIE_BYTES / 2];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(cookie, COOKIE_BYTES, secret, sizeof secret);
    *oldest = (struct session){.account = *account, .ends_ns = clock_steady_ns() + SESSION_SECONDS * NS_PER_S};
    memcpy(oldest->cookie, cookie, COOKIE_BYTES);
}

int access_log_in(struct access *access, const struct sockaddr *peer, const char *name, const char *password,
                  char cookie[COOKIE_BYTES])
{
    uint64_t key = peer_key(peer);
    lock_and_refresh(access);
    int64_t wait_ns = charge_login(access, key, name);
    const struct account *named = users_find(&access->users, name);
    struct account account = named && !named->is_token ? *named : (struct account){0};
    pthread_mutex_unlock(&access->lock);
    if (wait_ns)
        return whole_seconds(wait_ns);

    int result = check_password(access, &account, password);
    if (result < 0)
        return result;
    pthread_mutex_lock(&access->lock);
    throttle_refund(&access->by_peer, &key, sizeof key);
    throttle_refund(&access->by_name, name, strlen(name));
    if (!result)
        begin_session(access, &account, cookie);
    pthread_mutex_unlock(&access->lock);
    return result;
}

void access_log_out(struct access *access, const char *cookie)
{
    pthread_mutex_lock(&access->lock);
    struct session *session = find_session(access, cookie);
    if (session)
        *session = (struct session){0};
    pthread_mutex_unlock(&access->lock);
}
