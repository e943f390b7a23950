#include "analyze/calls/input.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyze/calls/engine.h"
#include "analyze/calls/profile_file.h"
#include "analyze/calls/tap_input.h"
#include "base/buffer.h"
#include "base/bytes.h"
#include "base/log.h"

enum { SIGNATURE_BYTES = 8, READ_BYTES = 1 << 16 };

/* Only of a regular file, since a pipe cannot be read twice. Otherwise all zeroes. */
static void read_signature(const char *path, char signature[SIGNATURE_BYTES])
{
    struct stat status;
    int file = !stat(path, &status) && S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    memset(signature, 0, SIGNATURE_BYTES);
    if (file >= 0 && read(file, signature, SIGNATURE_BYTES) < 0)
        signature[0] = '\0';
    if (file >= 0)
        close(file);
}

static bool starts_with(const char *path, const char *magic)
{
    char signature[SIGNATURE_BYTES];
    read_signature(path, signature);
    return memcmp(signature, magic, strlen(magic)) == 0;
}

bool input_is_saved_profile(const char *path)
{
    return starts_with(path, PROFILE_MAGIC);
}

static bool is_capture(const char *path)
{
    static const uint32_t magics[] = {0xA1B2C3D4, 0xA1B23C4D, 0x0A0D0D0A, 0xFD2FB528 /* zstd */};
    char signature[SIGNATURE_BYTES];
    read_signature(path, signature);
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (load_le32(signature) == magics[i] || load_be32(signature) == magics[i])
            return true;
    return load_be16(signature) == 0x1F8B; /* gzip */
}

static bool is_perf_data(const char *path)
{
    char inner[PATH_MAX];
    snprintf(inner, sizeof inner, "%s/data", path);
    return starts_with(path, "PERFILE2") || starts_with(path, "2ELIFREP") || starts_with(path, "PERFFILE") ||
           starts_with(inner, "PERFILE2");
}

static trace_reader *choose_reader(const char *path, struct error *err)
{
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && (stat(path, &status) || access(path, R_OK))) {
        error_set(err, "cannot read %s: %m", path);
        return NULL;
    }
    if (is_capture(path))
        return tap_read_calls;
    if (S_ISDIR(status.st_mode) && !is_perf_data(path))
        return ctf_read_calls;
    return is_perf_data(path) ? perf_data_read_calls : perf_script_read_calls;
}

static struct profile *load_saved(const char *path, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_set(err, "cannot read %s: %m", path);
        return NULL;
    }
    struct buffer bytes = {0};
    for (size_t got = READ_BYTES; got == READ_BYTES; bytes.length -= READ_BYTES - got)
        got = fread(buffer_extend(&bytes, READ_BYTES), 1, READ_BYTES, file);
    fclose(file);
    struct profile *profile = profile_from_bytes(bytes.data, bytes.length, err);
    if (!profile)
        error_prefix(err, "%s", path);
    buffer_free(&bytes);
    return profile;
}

struct profile *input_read(const char *path, const struct input_options *options, struct error *err)
{
    if (input_is_saved_profile(path))
        return load_saved(path, err);
    trace_reader *reader = choose_reader(path, err);
    if (!reader)
        return NULL;
    if (options->sysroot && *options->sysroot && access(options->sysroot, X_OK))
        log_warning("cannot look into --sysroot %s: %m", options->sysroot);
    struct profile *profile = profile_create(options->root);
    if (options->names)
        *options->names = profile->names;
    struct call_engine *engine = call_engine_create(profile, options->watcher);
    struct trace_request request = {path,           options->sysroot, options->symbols,
                                    options->cores, profile->names,   call_engine_sink(engine)};
    int failure = reader(&request, &profile->facts, err);
    call_engine_finish(engine);
    if (!failure && profile->tree.nodes.count == 1)
        failure = error_set(err, "%s holds no calls%s", path,
                            reader == tap_read_calls ? ": build the program with -finstrument-functions and link "
                                                       "libhoptap, or use HOPTAP_SCOPE"
                                                     : "");
    if (!failure)
        return profile;
    profile_free(profile);
    return NULL;
}
