#include <stdio.h>
#include <string.h>

#include "app/commands/command.h"
#include "app/reports/table.h"
#include "base/log.h"
#include "store/server/hub.h"

enum action { ADD, REMOVE, LIST, ACTIONS };

static const struct {
    const char *word;
    size_t operands;
} actions[] = {[ADD] = {"add", 3}, [REMOVE] = {"remove", 2}, [LIST] = {"list", 1}};

static int list_shards(struct database *database, bool *all_up, struct error *err)
{
    static const char sql[] =
        "SELECT up, concat_ws(E'\\t', shard, array_to_string(appliances, ','), address, "
        "concat_ws(': ', CASE WHEN up THEN 'up' ELSE 'down' END, problem, "
        "'nothing is coming from ' || nullif(array_to_string(silent, ', '), ''))) FROM hopstitch.shards ORDER BY shard";
    PGresult *rows = database_query(database, PLAIN_STATEMENT(sql), err);
    if (!rows)
        return -1;
    struct buffer table = {0};
    buffer_printf(&table, "shard\tappliances\taddress\tstate\n");
    for (int row = 0; row < PQntuples(rows); row++) {
        *all_up &= PQgetvalue(rows, row, 0)[0] == 't';
        buffer_printf(&table, "%s\n", PQgetvalue(rows, row, 1));
    }
    table_print(buffer_text(&table), 4, "");
    buffer_free(&table);
    PQclear(rows);
    return 0;
}

static int act(const struct store_settings *settings, enum action action, char **words, bool *all_up, struct error *err)
{
    struct server *server = server_open(settings, action == ADD ? SERVER_CREATED : SERVER_EXISTING, err);
    if (!server)
        return -1;
    struct database database;
    int failed = hub_connect(&database, server, action == ADD, err) ||
                 (action == ADD && hub_add_shard(&database, words[1], words[2], err)) ||
                 (action == REMOVE && hub_remove_shard(&database, words[1], err)) ||
                 list_shards(&database, all_up, err);
    database_close(&database);
    server_close(server);
    return failed ? -1 : 0;
}

int command_shard(int argc, char **argv)
{
    const char *config = NULL, *dsn = NULL, *data_dir = NULL;
    struct command_line line = {
        .usage = "shard add NAME SHARD_DSN | remove NAME | list [OPTION]...",
        .description =
            "Chooses the databases that a hub reads, and prints how each is. The first 'add' makes an empty\n"
            "database a hub. 'remove' leaves the shard's data as it is. 'list' exits with 1 if one is down.",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "the hub's config, which names its database", .value = &config},
                {"dsn", 0, "DSN", "the hub's PostgreSQL database", .value = &dsn},
                {"data-dir", 0, "DIR", "use the private database in this directory as the hub", .value = &data_dir},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    enum action action = 0;
    while (action < ACTIONS &&
           (line.operand_count != actions[action].operands || strcmp(line.operands[0], actions[action].word) != 0))
        action++;
    if (action == ACTIONS)
        return command_misused(&line, "give 'add NAME SHARD_DSN' with the DSN in quotes, 'remove NAME' or 'list'");
    if (action == ADD && !settings_is_name(line.operands[1]))
        return command_misused(&line, "a shard's name has up to 63 letters, digits, '_', '.' and '-'");
    struct error err;
    struct store_settings settings;
    struct node *root = config ? document_load(config, &err) : NULL;
    bool all_up = true;
    int failed = (config && !root) || store_settings_read(root, &settings, &err) ||
                 store_settings_override(&settings, dsn, data_dir, &err) ||
                 act(&settings, action, line.operands, &all_up, &err);
    document_free(root);
    return failed ? command_failed(&err) : action == LIST && !all_up ? EXIT_GATE_FAILED : EXIT_FINE;
}
