/* The users file: who may log in, with Argon2id hashes of their passwords and tokens. */
#pragma once

#include <sodium.h>

#include "web/web_settings.h"

enum { MAX_ACCOUNTS = 256, MIN_PASSWORD_BYTES = 8, MAX_PASSWORD_BYTES = 1024, TOKEN_BYTES = NAME_BYTES + 72 };

/* Each role may do all that the ones before it may. */
enum role { ROLE_NONE, ROLE_VIEWER, ROLE_OPERATOR };

struct account {
    char name[NAME_BYTES];
    bool is_token;
    enum role role;
    char hash[crypto_pwhash_STRBYTES];
};

struct users {
    size_t count;
    struct account items[MAX_ACCOUNTS];
};

/* NULL for ROLE_NONE. */
const char *role_name(enum role role);
enum role role_named(const char *name);
bool account_name_is_valid(const char *name);

/* Where the config puts the file, else in `data_dir`; NULL if that is NULL too. The caller frees it. */
char *users_file_path(const struct web_settings *settings, const char *data_dir);
/* A file that does not exist has no users. */
int users_load(struct users *users, const char *path, struct error *err);
/* Replaces the file in one step. A new one is for its owner's eyes only; an old one keeps its owner and mode. */
int users_save(const struct users *users, const char *path, struct error *err);
struct account *users_find(struct users *users, const char *name);

int account_set_password(struct account *account, const char *password, struct error *err);
/* Makes up a token, which holds the account's name. It cannot be had again later. */
int account_set_token(struct account *account, char token[TOKEN_BYTES], struct error *err);
/* False if the text is no token. */
bool token_account_name(const char *token, char name[NAME_BYTES]);
bool account_accepts(const struct account *account, const char *secret);
