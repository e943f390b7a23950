#include "web/web_settings.h"

#include "base/clock.h"

int web_settings_listen(struct web_settings *settings, const char *address, struct error *err)
{
    if (!socket_address_parse_listening(address, &settings->listen))
        return error_set(err, "cannot listen on '%s': give ADDRESS:PORT, such as 127.0.0.1:8642 or [::1]:8642",
                         address);
    return 0;
}

static int read_tls(const struct node *tls, struct web_settings *settings, struct error *err)
{
    const char *file;
    static const struct setting table[] = {
        {.key = "certificate", .type = SETTING_TEXT, .required = true},
        {.key = "key", .type = SETTING_TEXT, .required = true},
        {0},
    };
    if (settings_read(tls, table, &file, err))
        return -1;
    settings->tls_certificate = node_get(tls, "certificate");
    settings->tls_key = node_get(tls, "key");
    return 0;
}

int web_settings_read(const struct node *root, struct web_settings *settings, struct error *err)
{
    struct written {
        struct web_settings web;
        const char *listen, *users_file;
        const struct node *tls;
    } written = {
        .web = {.max_connections = 256, .query_timeout_ns = 10 * NS_PER_S, .memory_bytes = 64 << 20},
        .listen = "127.0.0.1:8642",
    };
#define AT(field) .offset = offsetof(struct written, field)
    static const struct setting table[] = {
        {"listen", SETTING_TEXT, AT(listen)},
        {"hosts", SETTING_TEXTS, AT(web.hosts)},
        {"users_file", SETTING_TEXT, AT(users_file)},
        {"tls", SETTING_MAP, AT(tls)},
        {"max_connections", SETTING_INTEGER, AT(web.max_connections), .min = 8, .max = 4096},
        {"query_timeout", SETTING_DURATION, AT(web.query_timeout_ns), .min = 100 * NS_PER_MS, .max = 600 * NS_PER_S},
        {"memory", SETTING_SIZE, AT(web.memory_bytes), .min = 1000000, .max = 16000000000},
        {0},
    };
#undef AT
    const struct node *web = node_get(root, "web");
    if (settings_read(web, table, &written, err))
        return -1;
    *settings = written.web;
    settings->users_file = written.users_file ? node_get(web, "users_file") : NULL;
    struct error bad_address;
    if (web_settings_listen(settings, written.listen, &bad_address))
        return node_error(node_get(web, "listen"), err, "%s", bad_address.text);
    return written.tls ? read_tls(written.tls, settings, err) : 0;
}
