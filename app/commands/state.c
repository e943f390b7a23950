/* hopstitch state: build a history, read one value of it, or serve it. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analyze/state/answers.h"
#include "analyze/state/build.h"
#include "app/commands/command.h"
#include "app/runtime/config.h"
#include "app/runtime/file_bias.h"
#include "app/runtime/serving.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "web/rpc/zeromq.h"
#include "web/web.h"

/* Checking a file of this size whole adds no time that anyone would notice to one query. */
enum { CHECKED_FOR_ONE_QUERY_BYTES = 16 << 20, MAX_SHOWN_ATTRIBUTES = 1000000 };

struct state_words {
    const char *provider, *output, *config, *at, *listen;
    struct zeromq_settings zeromq;
    char **inputs;
    size_t input_count;
};

static void warn_of_losses(const char *path, const struct loss_counters *losses)
{
    struct counter_set set = loss_counter_set();
    for (size_t i = 0; i < set.count; i++)
        if (counter_value(losses, i))
            log_warning("%s is not the whole story. %s: %" PRIu64, path, set.names[i].meaning,
                        counter_value(losses, i));
}

static void warn_of_missed(const char *what, struct buffer *missed)
{
    if (missed->length)
        log_warning("%s may be wrong: %s", what, buffer_text(missed));
    buffer_free(missed);
}

/* Folders are traces, and files are captures. Both lists have room for all. */
static int sort_inputs(const struct state_words *words, const char **traces, const char **captures,
                       struct build_options *options, struct error *err)
{
    if (command_would_overwrite(words->output, words->provider))
        return error_set(err, "%s: -o would overwrite the provider", words->output);
    if (command_would_overwrite(words->output, words->config))
        return error_set(err, "%s: -o would overwrite the config", words->output);
    for (size_t i = 0; i < words->input_count; i++) {
        const char *path = words->inputs[i];
        struct stat status = {0};
        if (strcmp(path, "-") != 0 && stat(path, &status))
            return error_set(err, "cannot read %s: %m", path);
        if (command_would_overwrite(words->output, path))
            return error_set(err, "%s: -o would overwrite this input", path);
        if (S_ISDIR(status.st_mode))
            traces[options->trace_count++] = path;
        else if (words->config)
            captures[options->capture_count++] = path;
        else
            return error_set(err, "%s: a capture needs -c with its streams, and a CTF trace is a folder", path);
    }
    return 0;
}

static int build(const struct state_words *words, const struct config *config, struct error *err)
{
    const char **paths = must_calloc(2 * words->input_count, sizeof *paths), **captures = paths + words->input_count;
    struct build_options options = {paths, captures, .provider = words->provider, .output = words->output};
    struct build_result result = {0};
    int64_t *biases_ns = NULL;
    int status = sort_inputs(words, paths, captures, &options, err);
    if (status == 0 && config) {
        options.streams = &config->streams;
        options.lateness_ns = config->lateness_ns;
        options.biases_ns = biases_ns = file_biases(config, captures, options.capture_count);
    }
    status = status ?: history_build(&options, &result, err);
    fputs(buffer_text(&result.report), stderr);
    if (status == 0) {
        warn_of_losses(words->output, &result.summary.losses);
        printf("%s: %" PRIu64 " events and %" PRIu64 " attributes in %s", words->output, result.summary.events,
               result.attributes, format_size((int64_t)result.bytes).text);
        if (result.summary.events)
            printf(", from %" PRId64 " to %" PRId64, result.summary.begin_ns, result.summary.end_ns);
        puts("");
    }
    warn_of_missed("later values", &result.missed);
    buffer_free(&result.report);
    free(biases_ns);
    free(paths);
    return status;
}

static int open_history(struct histories *histories, const char *path, uint64_t check_bytes, struct error *err)
{
    struct history *history = history_open(path, check_bytes, err);
    if (!history)
        return -1;
    warn_of_losses(path, &history->footer.summary.losses);
    histories_add(histories, history);
    return 0;
}

/* A glob gives an object, and a name its bare value. */
static int write_values(struct histories *histories, const char *pattern, int64_t time_ns, struct buffer *out,
                        struct error *err)
{
    int64_t first_ns;
    if (history_first_change(histories->all.items->history, pattern, &first_ns, err))
        return -1;
    int status;
    if (first_ns == INT64_MAX && attribute_is_glob(pattern)) {
        struct name_list names = {MAX_SHOWN_ATTRIBUTES};
        status =
            histories_match(histories, pattern, &names, err) ?: answer_values(out, histories, &names, time_ns, err);
        if (status == 0 && (names.cut || out->length > MAX_ANSWER_BYTES))
            status = error_set(err, "'%s' matches too many attributes to show at once", pattern);
        name_list_free(&names);
        return status;
    }
    if (first_ns == INT64_MAX)
        log_warning("no attribute '%s' ever has a value; '*' shows those that there are", pattern);
    struct buffer room = {0};
    struct hopstitch_value value;
    if ((status = histories_value_at(histories, pattern, time_ns, &room, &value, err)) == 0)
        answer_value(out, &value);
    buffer_free(&room);
    return status;
}

static int get(const struct state_words *words, int64_t time_ns, struct error *err)
{
    struct histories *histories = histories_create();
    struct buffer out = {0};
    int status = open_history(histories, words->inputs[0], CHECKED_FOR_ONE_QUERY_BYTES, err)
                     ?: write_values(histories, words->inputs[1], time_ns, &out, err);
    buffer_append(&out, "\n", 1);
    if (status == 0)
        text_write_json(stdout, out.data, out.length);
    struct buffer missed = {0};
    if (status == 0)
        missed_describe(&histories->missed, time_ns, &missed);
    warn_of_missed("the value", &missed);
    buffer_free(&out);
    histories_free(histories);
    return status;
}

static struct web *start_web(const struct state_words *words, const struct config *config, struct histories *histories,
                             struct error *err)
{
    static const struct stream_list no_streams;
    static const struct path_list no_paths;
    struct web_settings settings;
    if (web_settings_read(config ? config->root : NULL, &settings, err) ||
        (words->listen && web_settings_listen(&settings, words->listen, err)))
        return NULL;
    struct web *web = web_create(&settings, config ? config->store.data_dir : NULL, err);
    struct web_content content = {
        .name = words->inputs[0], .replay = true, .streams = &no_streams, .paths = &no_paths, .histories = histories};
    if (!web || web_start(web, &content, err)) {
        web_stop(web);
        return NULL;
    }
    web_replay_ended(web);
    return web;
}

static int serve(const struct state_words *words, const struct config *config, struct error *err)
{
    struct histories *histories = histories_create();
    struct zeromq_server *zeromq = NULL;
    struct web *web = NULL;
    int status = 0;
    for (size_t i = 0; i < words->input_count && status == 0; i++)
        status = open_history(histories, words->inputs[i], UINT64_MAX, err);
    serving_hold_signals(false);
    if (status == 0 && words->zeromq.endpoint)
        status = (zeromq = zeromq_start(&words->zeromq, histories, err)) ? 0 : -1;
    if (status == 0 && (words->listen || !zeromq))
        status = (web = start_web(words, config, histories, err)) ? 0 : -1;
    if (status == 0 && zeromq)
        printf("ZeroMQ: %s\n", zeromq_endpoint(zeromq));
    if (status == 0) {
        serving_begin(web ? web_url(web) : NULL);
        while (serving_wait(60 * NS_PER_S) != SERVING_STOP)
            continue;
        serving_end();
    }
    web_stop(web);
    zeromq_stop(zeromq);
    histories_free(histories);
    return status;
}

/* What is wrong with the words, or NULL. */
static const char *misuse(const char *action, const struct state_words *words, int64_t *time_ns)
{
    bool has_keys = words->zeromq.secret_key_path || words->zeromq.clients_path;
    bool for_build = words->provider || words->output, for_serve = words->listen || words->zeromq.endpoint || has_keys;
    if (strcmp(action, "build") == 0) {
        if (!words->input_count || !words->provider || !words->output)
            return "build needs an input, --provider and -o";
        return words->at || for_serve ? "build takes only --provider, -o and -c" : NULL;
    }
    if (strcmp(action, "get") == 0) {
        if (words->input_count != 2 || !words->at)
            return "get needs a history, an attribute and --at";
        if (!parse_integer(words->at, time_ns))
            return "--at must be whole UTC nanoseconds";
        return for_build || for_serve || words->config ? "get takes only --at" : NULL;
    }
    if (strcmp(action, "serve") != 0)
        return "say build, get or serve";
    if (!words->input_count || (has_keys && !words->zeromq.endpoint))
        return words->input_count ? "CURVE keys need --zmq" : "serve needs a history";
    return for_build || words->at ? "serve does not take --provider, -o or --at" : NULL;
}

int command_state(int argc, char **argv)
{
    struct state_words words = {0};
    struct command_line line = {
        "state build INPUT... --provider PROVIDER -o HISTORY [-c CONFIG]\n"
        "       hopstitch state get HISTORY ATTRIBUTE --at NS\n"
        "       hopstitch state serve HISTORY... [--zmq ENDPOINT] [--listen ADDR:PORT]",
        "build runs a state provider over CTF traces and captures, and keeps the events and the state in a file.\n"
        "get prints an attribute's value at one instant as JSON; a glob gives an object of values.\n"
        "serve answers JSON-RPC, and shows the timeline in a browser unless only --zmq is given.",
        (const struct command_option[]){
            {"provider", 0, "PROVIDER", "FILE.py, FILE.so, or linux for kernel traces", &words.provider},
            {"output", 'o', "HISTORY", "the file to make", &words.output},
            {"config", 'c', "CONFIG", "the streams of the captures; for serve, the `web` keys", &words.config},
            {"at", 0, "NS", "the instant, in UTC nanoseconds", &words.at},
            {"listen", 0, "ADDR:PORT", "where to serve HTTP; 127.0.0.1:8642 by default", &words.listen},
            {"zmq", 0, "ENDPOINT", "such as tcp://127.0.0.1:5555 or ipc://PATH", &words.zeromq.endpoint},
            {"curve-secret-key", 0, "FILE", "the server's key, needed beyond loopback", &words.zeromq.secret_key_path},
            {"curve-clients", 0, "FILE", "admit only these public keys", &words.zeromq.clients_path},
            {NULL}}};
    command_line_read(&line, argc, argv);
    const char *action = line.operand_count ? line.operands[0] : "";
    words.inputs = line.operands + 1;
    words.input_count = line.operand_count ? line.operand_count - 1 : 0;
    int64_t time_ns = 0;
    const char *mistake = misuse(action, &words, &time_ns);
    if (mistake)
        return command_misused(&line, "%s", mistake);

    struct error err;
    struct config *config = words.config ? config_load(words.config, &err) : NULL;
    if (words.config && !config)
        return command_failed(&err);
    int status = strcmp(action, "build") == 0 ? build(&words, config, &err)
                 : strcmp(action, "get") == 0 ? get(&words, time_ns, &err)
                                              : serve(&words, config, &err);
    config_free(config);
    return status ? command_failed(&err) : EXIT_FINE;
}
