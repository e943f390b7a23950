#include <stdio.h>

#include "app/commands/command.h"
#include "app/runtime/config.h"
#include "app/runtime/live_capture.h"

int command_check(int argc, char **argv)
{
    const char *config_path = NULL;
    struct command_line line = {
        "check -c CONFIG", "Checks a config with its filters, layouts and schemas. Opens no source and no database.",
        (const struct command_option[]){{"config", 'c', "CONFIG", "the file to check", &config_path}, {NULL}}};
    command_line_read(&line, argc, argv);
    if (!config_path || line.operand_count)
        return command_misused(&line, "name one config, with -c");
    struct error err;
    struct config *config = config_load(config_path, &err);
    if (!config)
        return command_failed(&err);
    int status = config_check_streams(config, &err) ? command_failed(&err) : EXIT_FINE;
    if (status == EXIT_FINE) {
        live_capture_warn_of_unused_cores(config);
        struct buffer size = {0};
        config_describe_size(config, &size);
        printf("%s is valid: %s\n", config_path, buffer_text(&size));
        buffer_free(&size);
    }
    config_free(config);
    return status;
}
