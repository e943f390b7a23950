/* Who a caller is: by token, password or session. It follows changes to the users file at once. Thread-safe. */
#pragma once

#include "web/access/users.h"

enum { COOKIE_BYTES = 65, SESSION_SECONDS = 24 * 3600 };

struct caller {
    enum role role;
    bool login_required;
    char name[NAME_BYTES]; /* empty unless logged in */
};

struct access;

/* `path` may be NULL. While it has never had an account, all callers are operators; `needs_accounts` forbids that. */
struct access *access_open(const char *path, bool needs_accounts, struct error *err);
void access_free(struct access *access);

/* Either may be NULL. A token, if given, decides. */
struct caller access_identify(struct access *access, const char *token, const char *cookie);
/* Counts a wrong token. Returns 0, or the seconds for which this peer should stop trying. */
int access_note_failure(struct access *access, const struct sockaddr *peer);

/* 0 with a new session's cookie; -1 if the name or password is wrong; else the seconds to wait before trying again. */
int access_log_in(struct access *access, const struct sockaddr *peer, const char *name, const char *password,
                  char cookie[COOKIE_BYTES]);
void access_log_out(struct access *access, const char *cookie);
