/* Stands in for the reader in a build without libbabeltrace2. */
#include "collector/traces/ctf.h"

struct ctf_reader *ctf_open(const char *const *paths, size_t count, struct error *err)
{
    error_set(err, "%s: this hopstitch was configured --without-ctf", count ? paths[0] : "CTF");
    return NULL;
}

void ctf_close(struct ctf_reader *reader)
{
    (void)reader;
}

int ctf_next(struct ctf_reader *reader, struct trace_event *event, struct error *err)
{
    (void)reader, (void)event, (void)err;
    return 0;
}

size_t ctf_trace_count(const struct ctf_reader *reader)
{
    (void)reader;
    return 0;
}

struct ctf_losses ctf_losses(const struct ctf_reader *reader)
{
    (void)reader;
    return (struct ctf_losses){0};
}

void ctf_warn_of_losses(const struct ctf_reader *reader)
{
    (void)reader;
}

const char *ctf_host(const struct ctf_reader *reader)
{
    (void)reader;
    return "";
}

double ctf_share_read(const struct ctf_reader *reader)
{
    (void)reader;
    return 1;
}
