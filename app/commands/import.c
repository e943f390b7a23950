#include "app/commands/command.h"
#include "app/import/follow.h"

int command_import(int argc, char **argv)
{
    const char *config_path = NULL, *dsn = NULL, *data_dir = NULL, *directory = NULL;
    struct import_request request = {0};
    struct command_line line = {
        .usage = "import (CAPTURE... | --follow DIR) -c CONFIG [OPTION]...",
        .description =
            "Correlates captures and stores the journeys, histograms, feed health and alerts in PostgreSQL.\n"
            "Each import goes on where the last one ended, and nothing is stored twice.",
        .options =
            (const struct command_option[]){
                {"config", 'c', "CONFIG", "the streams and paths", .value = &config_path},
                {"follow", 0, "DIR", "import its files as they are closed, until stopped", .value = &directory},
                {"replace", 0, NULL, "take out the earlier imports of the same period",
                 .flag = &request.choices.replaces},
                {"fill", 0, NULL, "store only the seconds that have nothing yet", .flag = &request.choices.fills},
                {"dsn", 0, "DSN", "the PostgreSQL database to use", .value = &dsn},
                {"data-dir", 0, "DIR", "use a private database in this directory", .value = &data_dir},
                {"json", 0, NULL, "print what was stored as JSON", .flag = &request.as_json},
                {0},
            },
    };
    command_line_read(&line, argc, argv);
    if (!line.operand_count && !directory)
        return command_misused(&line, "name at least one capture, or a directory with --follow");
    if (directory && (line.operand_count || request.choices.replaces))
        return command_misused(&line, "--follow takes neither captures nor --replace");
    if (!config_path)
        return command_misused(&line, "give a config with -c; 'hopstitch discover' writes one");
    struct error err;
    struct config *config = config_load(config_path, &err);
    if (!config)
        return command_failed(&err);
    request.config = config;
    request.paths = (const char *const *)line.operands;
    request.path_count = line.operand_count;
    int failed = store_settings_override(&config->store, dsn, data_dir, &err) ||
                 (directory ? follow_directory(directory, &request, &err) : import_once(&request, &err));
    config_free(config);
    return failed ? command_failed(&err) : EXIT_FINE;
}
