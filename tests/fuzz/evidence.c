/* A file of the rolling capture, and the search for a journey's packets in it. */
#include <sys/stat.h>
#include <unistd.h>

#include "app/runtime/config.h"
#include "evidence/answer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/shortcuts.h"

/* The first journey of the seeds. */
static struct evidence_query sought(const struct config *config)
{
    return (struct evidence_query){.path = &config->paths.items[0],
                                   .ids = {{1, "1"}, {2, "o1"}},
                                   .times_ns = {START_NS + 3000, START_NS + 60000, START_NS + 7000},
                                   .margin_ns = NS_PER_MS,
                                   .want_pcapng = true};
}

void fuzz_evidence(struct input_bytes input)
{
    const struct config *config = trading_config();
    struct error err;
    mkdir("evidence", 0700);
    unlink("evidence/rolling-1");
    REQUIRE(!symlink(as_file(input), "evidence/rolling-1"));
    without_checksums = true;
    shortcuts_begin();
    struct archive *archive = archive_open(".", &err);
    REQUIRE(archive);
    struct evidence_options options = {&config->evidence, ".", &config->streams, config->lateness_ns};
    struct evidence_query query = sought(config);
    struct archive_summary kept = archive_summarize(archive);
    struct finding finding;
    struct evidence_result result;
    search(&finding, archive, &options, &query);
    answer_from_finding(&result, &query, &finding, &kept, &options);
    read_all(result.pcapng.data, result.pcapng.length);
    evidence_result_free(&result);
    finding_free(&finding);
    archive_close(archive);
    shortcuts_end();
}
