#include "app/commands/command.h"
#include "app/runtime/config.h"
#include "app/runtime/serving.h"
#include "store/store.h"
#include "web/web.h"

static void serve(struct web *web)
{
    serving_begin(web_url(web));
    while (serving_wait(NS_PER_S) != SERVING_STOP)
        web_survey_shards(web);
    serving_end();
}

static int run_hub(const struct config *config, struct error *err)
{
    struct web *web = web_create(&config->web, config->store.data_dir, err);
    struct web_content content = {.name = config->name,
                                  .hub = true,
                                  .streams = &config->streams,
                                  .paths = &config->paths,
                                  .show_life = serving_show_life,
                                  .store = web ? store_open_hub(&config->store, err) : NULL};
    if (web && !content.store)
        error_prefix(err, "cannot open the hub's database, which the first 'hopstitch shard add' makes");
    int status = content.store ? web_start(web, &content, err) : -1;
    if (status == 0)
        serve(web);
    web_stop(web);
    return store_close(content.store, err) ?: status;
}

int command_hub(int argc, char **argv)
{
    const char *config_path = NULL, *listen = NULL, *dsn = NULL, *data_dir = NULL;
    struct command_line line = {
        "hub -c CONFIG [OPTION]...",
        "Serves the dashboard and the API over all the shards that 'hopstitch shard add' has attached.\n"
        "It captures and stores nothing. The config gives the streams and paths to show, 'store' and 'web'.",
        (const struct command_option[]){
            {"config", 'c', "CONFIG", "the appliances' streams and paths", &config_path},
            {"listen", 0, "ADDR:PORT", "where to serve; 127.0.0.1:8642 by default", &listen},
            {"dsn", 0, "DSN", "the hub's PostgreSQL, in place of a private one", &dsn},
            {"data-dir", 0, "DIR", "for the private PostgreSQL and the users", &data_dir},
            {NULL}}};
    command_line_read(&line, argc, argv);
    if (!config_path || line.operand_count)
        return command_misused(&line, "name a config with -c, and nothing else");

    serving_hold_signals(false);
    struct error err;
    struct config *config = config_load(config_path, &err);
    bool failed = !config || (listen && web_settings_listen(&config->web, listen, &err)) ||
                  store_settings_override(&config->store, dsn, data_dir, &err) || run_hub(config, &err);
    config_free(config);
    return failed ? command_failed(&err) : EXIT_FINE;
}
