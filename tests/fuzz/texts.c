/* Parsers that are too small for a target each. */
#include <unistd.h>
#include <zmq.h>

#include "analyze/alerts/silences.h"
#include "app/doctor/system_files.h"
#include "base/zone.h"
#include "collector/traces/symbols.h"
#include "store/ingest/feed_rows.h"
#include "tests/fuzz/fuzz.h"
#include "web/access/hosts.h"
#include "web/access/users.h"
#include "web/rpc/zeromq_access.h"

static void read_zone(struct input_bytes input)
{
    struct error err;
    struct zone zone = {0};
    setenv("TZDIR", "/", 1);
    if (!zone_load(as_file(input), &zone, &err))
        for (int64_t second = 0; second < TIME_LIMIT / NS_PER_S; second += 400000000)
            zone_offset_s(&zone, second);
}

static void read_listing(struct input_bytes input)
{
    struct error err;
    struct symbols *symbols = symbols_open_listing(as_file(input), &err);
    if (!symbols)
        return;
    for (uint64_t address = 0; address < 0x4000; address += 0x400) {
        struct symbol *symbol = symbols_at_address(symbols, address);
        REQUIRE(!symbol || (symbol->start <= address && address < symbol->end && symbol_name(symbol)));
    }
    symbols_free(symbols);
}

static void read_users(struct input_bytes input)
{
    static struct users users;
    struct error err;
    if (!users_load(&users, as_file(input), &err))
        for (const struct account *account = users.items; account < users.items + users.count; account++)
            REQUIRE(users_find(&users, account->name) == account);
}

static void read_silences(struct input_bytes input)
{
    struct error err;
    unlink("silences.json");
    REQUIRE(!symlink(as_file(input), "silences.json"));
    struct silences *silences = silences_open(".", &err);
    if (silences)
        cJSON_Delete(silences_to_json(silences, 0));
    silences_free(silences);
}

static void request_silence(struct input_bytes input)
{
    struct error err;
    struct silences *silences = silences_open(NULL, &err);
    cJSON *request = cJSON_ParseWithLength((const char *)input.data, input.length);
    cJSON_Delete(silences_add(silences, request, "author", START_NS, &err));
    cJSON_Delete(request);
    silences_free(silences);
}

static void read_header(struct input_bytes input)
{
    struct web_settings settings = {0};
    char name[NAME_BYTES], *header = strndup((const char *)input.data, input.length);
    host_is_ours(&settings, header);
    origin_is_ours(&settings, header, "localhost");
    token_account_name(header, name);
    free(header);
}

static void read_curve_keys(struct input_bytes input)
{
    static void *context, *socket;
    if (!socket)
        REQUIRE(socket = zmq_socket(context = zmq_ctx_new(), ZMQ_REP));
    struct error err;
    struct curve_keys clients = {0};
    const char *path = as_file(input);
    REQUIRE(zeromq_secure(socket, &(struct zeromq_settings){"", path, path}, &clients, &err) || clients.all.count);
    free(clients.all.items);
}

static void read_system_file(struct input_bytes input)
{
    const char *path = as_file(input);
    system_number("", "%s", path);
    system_cores("", "%s", path);
}

static void read_stored_counters(struct input_bytes input)
{
    char *json = strndup((const char *)input.data, input.length);
    struct feed_changes sum = {0};
    feed_changes_read(&sum, json, json);
    REQUIRE((int64_t)sum.feed.gaps != INT64_MIN); /* what x86 makes of a number that does not fit */
    free(json);
}

/* The first byte picks the parser. */
void fuzz_texts(struct input_bytes input)
{
    static void (*const readers[])(struct input_bytes) = {read_zone,       read_listing,     read_users,
                                                          read_silences,   request_silence,  read_header,
                                                          read_curve_keys, read_system_file, read_stored_counters};
    size_t index = take_number(&input, 1) % COUNT_OF(readers);
    readers[index](input);
}
