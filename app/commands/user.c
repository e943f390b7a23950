#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "store/settings.h"
#include "web/access/users.h"

struct user_request {
    const char *name, *role;
    bool token, replace, json;
    char *path;
};

static char *find_users_file(const char *config, const char *data_dir, struct error *err)
{
    struct node *root = config ? document_load(config, err) : NULL;
    struct web_settings web;
    struct store_settings store;
    bool failed = (config && !root) || web_settings_read(root, &web, err) || store_settings_read(root, &store, err) ||
                  store_settings_override(&store, NULL, data_dir, err);
    char *path = failed ? NULL : users_file_path(&web, store.data_dir);
    document_free(root);
    return path;
}

static int make_folders(char *path)
{
    char *slash = strrchr(path, '/');
    if (access(path, F_OK) && slash && slash != path) {
        *slash = '\0';
        make_folders(path);
        *slash = '/';
    }
    return mkdir(path, 0755) && errno != EEXIST ? -1 : 0;
}

/* Holds off other changes until the descriptor that it returns is closed. */
static int lock_folder_of(const char *path, bool create, struct error *err)
{
    char *copy = must_strdup(path), *folder = dirname(copy);
    int lock = create && make_folders(folder) ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        error_set(err, "%s: %m", folder);
    else
        flock(lock, LOCK_EX);
    free(copy);
    return lock;
}

/* `password` has room for one that is too long, so that it is refused and not cut. */
static int read_password(char password[MAX_PASSWORD_BYTES + 2], struct error *err)
{
    if (!isatty(STDIN_FILENO)) {
        if (!fgets(password, MAX_PASSWORD_BYTES + 2, stdin))
            return error_set(err, "give the password as a line on standard input, or use --token");
        password[strcspn(password, "\r\n")] = '\0';
        return 0;
    }
    const char *typed = getpass("Password: ");
    snprintf(password, MAX_PASSWORD_BYTES + 2, "%s", typed ? typed : "");
    typed = getpass("Again: ");
    return typed && strcmp(typed, password) == 0 ? 0 : error_set(err, "the two passwords differ");
}

static int make_account(const struct user_request *request, struct account *account, char token[TOKEN_BYTES],
                        struct error *err)
{
    char password[MAX_PASSWORD_BYTES + 2];
    if (!account_name_is_valid(request->name))
        return error_set(err, "a name has 1 to %d letters, digits or any of _.-@", NAME_BYTES - 1);
    if (request->role && !role_named(request->role))
        return error_set(err, "--role must be viewer or operator, not '%s'", request->role);
    if (sodium_init() < 0)
        return error_set(err, "cannot start libsodium");
    snprintf(account->name, NAME_BYTES, "%s", request->name);
    account->role = request->role ? role_named(request->role) : ROLE_NONE;
    if (request->token)
        return account_set_token(account, token, err);
    int result = read_password(password, err) ? -1 : account_set_password(account, password, err);
    sodium_memzero(password, sizeof password);
    return result;
}

static int put_account(const struct user_request *request, struct users *users, struct account *account,
                       struct error *err)
{
    struct account *old = users_find(users, request->name);
    if (old && !request->replace)
        return error_set(err, "%s already has %s; --replace gives it a new secret", request->path, request->name);
    if (!old && users->count == MAX_ACCOUNTS)
        return error_set(err, "%s already has %d users and tokens, the most it may", request->path, MAX_ACCOUNTS);
    if (!account->role)
        account->role = old ? old->role : ROLE_VIEWER;
    *(old ? old : &users->items[users->count++]) = *account;
    return users_save(users, request->path, err);
}

static int add(const struct user_request *request, struct users *users, struct error *err)
{
    struct account account = {0};
    char token[TOKEN_BYTES];
    int lock = make_account(request, &account, token, err) ? -1 : lock_folder_of(request->path, true, err);
    if (lock < 0)
        return -1;
    int result = users_load(users, request->path, err) || put_account(request, users, &account, err);
    close(lock);
    if (!result && request->token)
        puts(token);
    if (!result)
        log_note("%s has the %s %s%s", request->path, role_name(account.role), account.name,
                 request->token ? "; its token cannot be shown again" : "");
    return result;
}

static int drop_account(const struct user_request *request, struct users *users, struct error *err)
{
    struct account *account = users_find(users, request->name);
    if (!account)
        return error_set(err, "%s has no user or token '%s'", request->path, request->name);
    memmove(account, account + 1, (size_t)(users->items + --users->count - account) * sizeof *account);
    return users_save(users, request->path, err);
}

static int remove_account(const struct user_request *request, struct users *users, struct error *err)
{
    int lock = lock_folder_of(request->path, false, err);
    if (lock < 0)
        return -1;
    int result = users_load(users, request->path, err) || drop_account(request, users, err);
    close(lock);
    return result;
}

static int list(const struct user_request *request, struct users *users, struct error *err)
{
    if (users_load(users, request->path, err))
        return -1;
    cJSON *accounts = cJSON_CreateArray();
    for (const struct account *account = users->items; account < users->items + users->count; account++) {
        cJSON *json = json_add_object(accounts, NULL);
        json_add_text(json, "name", account->name);
        json_add_text(json, "kind", account->is_token ? "token" : "user");
        json_add_text(json, "role", role_name(account->role));
        if (!request->json)
            printf("%-5s  %-8s  %s\n", account->is_token ? "token" : "user", role_name(account->role), account->name);
    }
    char *text = request->json ? cJSON_PrintUnformatted(accounts) : NULL;
    if (text)
        puts(text);
    else if (!users->count)
        log_note("%s has no user or token", request->path);
    cJSON_free(text);
    cJSON_Delete(accounts);
    return 0;
}

int command_user(int argc, char **argv)
{
    struct user_request request = {0};
    const char *config = NULL, *data_dir = NULL;
    const struct command_option options[] = {
        {"config", 'c', "CONFIG", "the appliance's config, which says where the users file is", .value = &config},
        {"data-dir", 0, "DIR", "the data directory, in place of the config's", .value = &data_dir},
        {"role", 0, "ROLE", "viewer (the default), or operator, who may also silence alerts", .value = &request.role},
        {"token", 0, NULL, "print a new token for a program, and ask for no password", .flag = &request.token},
        {"replace", 0, NULL, "give a name that exists a new password or token", .flag = &request.replace},
        {"json", 0, NULL, "list as JSON", .flag = &request.json},
        {0},
    };
    struct command_line line = {
        .usage = "user (add NAME | remove NAME | list) [OPTION]...",
        .description = "Manages who may use the dashboard and the API. A running appliance follows changes at once.\n"
                       "The password is asked for, or else read from standard input.",
        .options = options,
    };
    command_line_read(&line, argc, argv);
    const char *verb = line.operand_count ? line.operands[0] : "";
    int (*action)(const struct user_request *, struct users *, struct error *) = NULL;
    if (line.operand_count == 2)
        action = strcmp(verb, "add") == 0 ? add : strcmp(verb, "remove") == 0 ? remove_account : NULL;
    else if (line.operand_count == 1 && strcmp(verb, "list") == 0)
        action = list;
    if (!action)
        return command_misused(&line, "say 'add NAME', 'remove NAME' or 'list'");
    if (action != add && (request.role || request.token || request.replace))
        return command_misused(&line, "--role, --token and --replace go only with add");

    struct error err;
    struct users *users = must_calloc(1, sizeof *users);
    request.name = line.operands[1];
    request.path = find_users_file(config, data_dir, &err);
    int status = !request.path || action(&request, users, &err) ? command_failed(&err) : EXIT_FINE;
    free(request.path);
    free(users);
    return status;
}
