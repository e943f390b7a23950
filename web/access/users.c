#include "web/access/users.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"

#define FIRST_LINE "hopstitch users 1\n"
#define TOKEN_PREFIX "hst_"

enum { TOKEN_SECRET_BYTES = 32 };

const char *role_name(enum role role)
{
    return role == ROLE_OPERATOR ? "operator" : role == ROLE_VIEWER ? "viewer" : NULL;
}

enum role role_named(const char *name)
{
    return strcmp(name, "operator") == 0 ? ROLE_OPERATOR : strcmp(name, "viewer") == 0 ? ROLE_VIEWER : ROLE_NONE;
}

bool account_name_is_valid(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-@");
    return length && length < NAME_BYTES && !name[length];
}

char *users_file_path(const struct web_settings *settings, const char *data_dir)
{
    if (settings->users_file)
        return node_file_path(settings->users_file);
    if (!data_dir)
        return NULL;
    struct buffer path = {0};
    buffer_printf(&path, "%s/users", data_dir);
    return (char *)buffer_text(&path);
}

struct account *users_find(struct users *users, const char *name)
{
    for (size_t i = 0; i < users->count; i++)
        if (strcmp(users->items[i].name, name) == 0)
            return &users->items[i];
    return NULL;
}

static bool add_line(struct users *users, const char *line)
{
    struct account account = {0};
    char kind[8], role[12], surplus;
    if (sscanf(line, "%7s %63s %11s %127s %c", kind, account.name, role, account.hash, &surplus) != 4)
        return false;
    account.is_token = strcmp(kind, "token") == 0;
    account.role = role_named(role);
    if ((!account.is_token && strcmp(kind, "user") != 0) || !account.role || !account_name_is_valid(account.name) ||
        strncmp(account.hash, "$argon2", 7) != 0 || users_find(users, account.name))
        return false;
    users->items[users->count++] = account;
    return true;
}

static int read_lines(struct users *users, FILE *file, const char *path, struct error *err)
{
    char line[512];
    for (int number = 1; fgets(line, sizeof line, file); number++) {
        if (number == 1 && strcmp(line, FIRST_LINE) != 0)
            return error_set(err, "%s:1: not a users file that this version of hopstitch can read", path);
        if (number == 1 || line[0] == '\n')
            continue;
        if (users->count == MAX_ACCOUNTS)
            return error_set(err, "%s:%d: there can be at most %d users and tokens", path, number, MAX_ACCOUNTS);
        if (!add_line(users, line))
            return error_set(err, "%s:%d: expected 'user' or 'token', a new name, a role and a hash", path, number);
    }
    return ferror(file) ? error_set(err, "cannot read %s: %m", path) : 0;
}

int users_load(struct users *users, const char *path, struct error *err)
{
    users->count = 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? 0 : error_set(err, "cannot read %s: %m", path);
    int result = read_lines(users, file, path, err);
    fclose(file);
    return result;
}

/* The first file that root makes is for the folder's owner, who runs the appliance. */
static int keep_owner(int file, const char *path)
{
    struct stat old;
    if (stat(path, &old) == 0)
        return fchown(file, old.st_uid, old.st_gid) ?: fchmod(file, old.st_mode & 0777);
    char *copy = must_strdup(path);
    int result = geteuid() == 0 && stat(dirname(copy), &old) == 0 ? fchown(file, old.st_uid, old.st_gid) : 0;
    free(copy);
    return result;
}

static int write_lines(const struct users *users, int file)
{
    if (dprintf(file, FIRST_LINE) < 0)
        return -1;
    for (const struct account *account = users->items; account < users->items + users->count; account++)
        if (dprintf(file, "%s %s %s %s\n", account->is_token ? "token" : "user", account->name,
                    role_name(account->role), account->hash) < 0)
            return -1;
    return fsync(file);
}

int users_save(const struct users *users, const char *path, struct error *err)
{
    struct buffer name = {0};
    buffer_printf(&name, "%s.XXXXXX", path);
    char *draft = (char *)buffer_text(&name);
    int file = mkostemp(draft, O_CLOEXEC), result = 0;
    if (file < 0 || keep_owner(file, path) || write_lines(users, file) || rename(draft, path))
        result = error_set(err, "cannot write %s: %m", path);
    if (file >= 0 && result)
        unlink(draft);
    if (file >= 0)
        close(file);
    buffer_free(&name);
    return result;
}

static int set_hash(struct account *account, const char *secret, unsigned passes, size_t memory, struct error *err)
{
    if (crypto_pwhash_str_alg(account->hash, secret, strlen(secret), passes, memory, crypto_pwhash_ALG_ARGON2ID13))
        return error_set(err, "cannot hash the secret: %m");
    return 0;
}

int account_set_password(struct account *account, const char *password, struct error *err)
{
    if (strlen(password) < MIN_PASSWORD_BYTES || strlen(password) > MAX_PASSWORD_BYTES)
        return error_set(err, "a password must have %d to %d bytes", MIN_PASSWORD_BYTES, MAX_PASSWORD_BYTES);
    account->is_token = false;
    return set_hash(account, password, crypto_pwhash_OPSLIMIT_INTERACTIVE, crypto_pwhash_MEMLIMIT_INTERACTIVE, err);
}

int account_set_token(struct account *account, char token[TOKEN_BYTES], struct error *err)
{
    unsigned char secret[TOKEN_SECRET_BYTES];
    char digits[2 * sizeof secret + 1];
    randombytes_buf(secret, sizeof secret);
    snprintf(token, TOKEN_BYTES, TOKEN_PREFIX "%s_%s", account->name,
             sodium_bin2hex(digits, sizeof digits, secret, sizeof secret));
    account->is_token = true;
    /* Random bits cannot be guessed at any price, and a token is checked on every request: the least cost will do. */
    return set_hash(account, token, crypto_pwhash_OPSLIMIT_MIN, crypto_pwhash_MEMLIMIT_MIN, err);
}

bool token_account_name(const char *token, char name[NAME_BYTES])
{
    if (strncmp(token, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) != 0)
        return false;
    const char *begin = token + strlen(TOKEN_PREFIX), *end = strrchr(begin, '_');
    return end && snprintf(name, NAME_BYTES, "%.*s", (int)(end - begin), begin) < NAME_BYTES;
}

bool account_accepts(const struct account *account, const char *secret)
{
    return crypto_pwhash_str_verify(account->hash, secret, strlen(secret)) == 0;
}
