#include <string.h>
#include <unistd.h>

#include "app/commands/command.h"
#include "app/doctor/self_test.h"
#include "app/doctor/system_files.h"
#include "app/reports/report_text.h"

static const struct {
    const char *name;
    void (*run)(const struct patient *patient, struct checkup *checkup);
} checks[] = {
    {"hugepages", check_hugepages},
    {"binding", check_binding},
    {"cores", check_cores},
    {"tsc", check_tsc},
    {"clock_sync", check_clock_sync},
    {"timestamps", check_timestamps},
    {"disk", check_disk},
    {"database", check_database},
};

static int examine(const struct patient *patient, bool self_test, bool json)
{
    struct checkup checkup = {0};
    cJSON *report = cJSON_CreateObject();
    for (size_t i = 0; i < COUNT_OF(checks); i++) {
        checkup.check = checks[i].name;
        checks[i].run(patient, &checkup);
    }
    checkup.check = "self_test";
    if (self_test)
        self_test_run(patient, &checkup, report);
    if (json) {
        checkup_add_json(&checkup, report);
        print_report_json(report);
    } else {
        checkup_print(&checkup);
    }
    int status = checkup_count(&checkup, GRADE_FAULT) ? EXIT_GATE_FAILED : EXIT_FINE;
    cJSON_Delete(report);
    checkup_free(&checkup);
    return status;
}

int command_doctor(int argc, char **argv)
{
    static const char least_config[] = "streams: [{name: all, protocol: raw}]";
    const char *config_path = NULL, *dsn = NULL, *data_dir = NULL, *root = "";
    bool self_test = false, json = false;
    struct command_line line = {
        "doctor [-c CONFIG] [--self-test] [OPTION]...",
        "Checks hugepages, NIC drivers, cores, clocks, timestamps, the disk and the database, and says how to mend\n"
        "each finding. It changes nothing and takes no port, so it is safe beside a running appliance. Run it as the\n"
        "appliance's user. The exit status is 1 if there is a fault.",
        (const struct command_option[]){
            {"config", 'c', "CONFIG", "check the machine for this config", &config_path},
            {"self-test", 0, NULL, "send planted delays through a virtual port, and report the error", NULL,
             &self_test},
            {"dsn", 0, "DSN", "the PostgreSQL to check, in place of the config's", &dsn},
            {"data-dir", 0, "DIR", "the data directory to check, in place of the config's", &data_dir},
            {"sysroot", 0, "DIR", "read /sys, /proc and /dev below DIR, as from a container", &root},
            {"json", 0, NULL, "print JSON", NULL, &json},
            {NULL}}};
    command_line_read(&line, argc, argv);
    if (line.operand_count)
        return command_misused(&line, "unexpected '%s'", line.operands[0]);
    if (root[0] && access(system_path(root, "/sys").text, F_OK))
        return command_misused(&line, "--sysroot %s has no folder 'sys'", root);
    struct error err;
    struct config *config =
        config_path ? config_load(config_path, &err) : config_parse("", least_config, strlen(least_config), &err);
    bool failed =
        !config || config_check_streams(config, &err) || store_settings_override(&config->store, dsn, data_dir, &err);
    int status = failed ? command_failed(&err) : examine(&(struct patient){root, config}, self_test, json);
    config_free(config);
    return status;
}
