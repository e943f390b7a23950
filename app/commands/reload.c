#include <stdio.h>
#include <stdlib.h>

#include "app/commands/command.h"
#include "app/runtime/reload_socket.h"
#include "base/log.h"
#include "store/settings.h"

/* A file that cannot be read names no directory. The default is then tried, so that the refusal shows on the page. */
static int ask(const char *config_path, const char *data_dir, struct reload_answer *answer, struct error *err)
{
    struct reload_request request = {""};
    if (config_path && !realpath(config_path, request.config_path))
        return error_set(err, "%s: %m", config_path);
    struct store_settings store;
    struct node *root = config_path && !data_dir ? document_load(config_path, err) : NULL;
    const bool is_unreadable = config_path && !data_dir && (!root || store_settings_read(root, &store, err));
    struct error later, *why = is_unreadable ? &later : err;
    const bool failed = store_settings_read(is_unreadable ? NULL : root, &store, why) ||
                        store_settings_override(&store, NULL, data_dir, why) ||
                        reload_socket_ask(store.data_dir, &request, answer, why);
    document_free(root);
    return failed || (is_unreadable && !answer->is_applied) ? -1 : 0;
}

int command_reload(int argc, char **argv)
{
    const char *config_path = NULL, *data_dir = NULL;
    struct command_line line = {
        "reload [-c CONFIG] [--data-dir DIR]",
        "Makes the running appliance read its config again, as SIGHUP does, and prints what came of it.\n"
        "Streams, hosts, paths, lateness, forward, alerts and notify change with no break in capture.\n"
        "Any other key that has changed is named, and waits for a restart. A config with a fault changes nothing.",
        (const struct command_option[]){
            {"config", 'c', "CONFIG", "the file that the appliance was started with", &config_path},
            {"data-dir", 0, "DIR", "its data directory, if that is not the config's or the default", &data_dir},
            {NULL}}};
    command_line_read(&line, argc, argv);
    if (line.operand_count)
        return command_misused(&line, "name a config with -c");
    struct error err;
    struct reload_answer answer = {0};
    if (ask(config_path, data_dir, &answer, &err))
        return command_failed(&err);
    if (!answer.is_applied)
        return command_failed(&answer.text);
    puts(answer.text.text);
    if (answer.warning.text[0])
        log_warning("%s", answer.warning.text);
    return EXIT_FINE;
}
