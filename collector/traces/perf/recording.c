/* The layout of a perf.data file, in its file form and its pipe form. */
#include "collector/traces/perf/recording.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/bytes.h"
#include "collector/traces/perf/records.h"

enum { PIPE_HEADER_BYTES = 16, FILE_HEADER_BYTES = 104, SECTION_BYTES = 16, LARGEST_SECTION = 64 << 20 };
enum { ATTR_SIZE_AT = 16, ATTRS_AT = 24, DATA_AT = 40, FEATURE_BITS_AT = 72, FEATURE_BITS = 256 };

#define HOW_TO_RECORD "record one with `perf record -e intel_pt/cyc/u -- PROGRAM`"

struct container {
    struct record_reader reader;
    FILE *file;
    uint64_t size;
};

static bool read_at(const struct container *container, uint64_t offset, uint64_t size, struct buffer *out)
{
    out->length = 0;
    if (size > LARGEST_SECTION || offset > container->size)
        return false;
    return pread(fileno(container->file), buffer_extend(out, size), size, (off_t)offset) == (ssize_t)size;
}

static bool read_section(const struct container *container, const uint8_t *section, struct buffer *out)
{
    return read_at(container, load_le64(section), load_le64(section + 8), out);
}

static int read_attrs(struct container *container, const uint8_t *header, struct error *err)
{
    struct buffer attrs = {0}, ids = {0};
    uint64_t step = load_le64(header + ATTR_SIZE_AT), id_bytes = 0;
    bool whole = step >= SHORTEST_ATTR + SECTION_BYTES && read_section(container, header + ATTRS_AT, &attrs);
    for (size_t at = 0; whole && attrs.length - at >= step; at += step) {
        whole = read_section(container, attrs.data + at + step - SECTION_BYTES, &ids);
        id_bytes += ids.length;
        whole = whole && id_bytes <= LARGEST_SECTION;
        if (whole)
            records_add_attr(&container->reader, attrs.data + at, ids.data, ids.length / 8);
    }
    buffer_free(&attrs);
    buffer_free(&ids);
    return whole ? 0 : error_set(err, "its list of events is damaged");
}

static int read_features(struct container *container, const uint8_t *bits, uint64_t offset, struct error *err)
{
    struct buffer section = {0}, data = {0};
    int result = 0;
    for (unsigned feature = 0; feature < FEATURE_BITS && !result; feature++) {
        if (!(bits[feature / 8] >> feature % 8 & 1))
            continue;
        bool matters = feature == FEATURE_BUILD_ID || feature == FEATURE_CPUID || feature == FEATURE_FOLDER ||
                       feature == FEATURE_COMPRESSED;
        if (matters && read_at(container, offset, SECTION_BYTES, &section) &&
            read_section(container, section.data, &data))
            result = records_add_feature(&container->reader, feature, data.data, data.length, err);
        else if (matters)
            container->reader.recording->is_cut_short = true;
        offset += SECTION_BYTES;
    }
    buffer_free(&section);
    buffer_free(&data);
    return result;
}

static int read_records(struct container *container, uint64_t offset, uint64_t end, struct error *err)
{
    uint8_t record[UINT16_MAX];
    FILE *file = container->file;
    bool readable = offset <= end && fseeko(file, (off_t)offset, SEEK_SET) == 0;
    while (readable && offset < end && fread(record, RECORD_HEADER_BYTES, 1, file) == 1) {
        size_t size = load_le16(record + 6), body = size - RECORD_HEADER_BYTES;
        if (size < RECORD_HEADER_BYTES)
            return error_set(err, "the record at byte %" PRIu64 " is damaged", offset);
        if (size > end - offset || fread(record + RECORD_HEADER_BYTES, 1, body, file) != body)
            break;
        offset += size;
        if (records_add(&container->reader, record, size, offset, err))
            return -1;
        uint64_t payload = record_payload_size(record, size);
        if (payload > end - offset) {
            container->reader.recording->is_cut_short = true;
            break;
        }
        offset += payload;
        readable = !payload || fseeko(file, (off_t)offset, SEEK_SET) == 0;
    }
    container->reader.recording->is_cut_short |= offset != end;
    return 0;
}

static int read_container(struct container *container, struct error *err)
{
    uint8_t header[FILE_HEADER_BYTES] = {0};
    size_t length = fread(header, 1, sizeof header, container->file);
    if (memcmp(header, "2ELIFREP", 8) == 0)
        return error_set(err, "big-endian recordings are not supported");
    if (memcmp(header, "PERFILE2", 8) != 0)
        return error_set(err, "it is no perf.data of version 2");
    if (load_le64(header + 8) == PIPE_HEADER_BYTES)
        return read_records(container, PIPE_HEADER_BYTES, container->size, err);
    if (length < sizeof header || load_le64(header + 8) < sizeof header)
        return error_set(err, "its header is damaged");
    if (read_attrs(container, header, err))
        return -1;
    uint64_t start = load_le64(header + DATA_AT), size = load_le64(header + DATA_AT + 8);
    /* perf writes the size last, so it is 0 if perf was killed. */
    if (!size || start > container->size || size > container->size - start) {
        container->reader.recording->is_cut_short = true;
        return read_records(container, start, container->size, err);
    }
    if (read_features(container, header + FEATURE_BITS_AT, start + size, err))
        return -1;
    return read_records(container, start, start + size, err);
}

static int check_setup(const struct record_reader *reader, struct error *err)
{
    struct recording *recording = reader->recording;
    struct pt_setup *setup = &recording->setup;
    size_t at = 0;
    while (at < reader->attrs.count && reader->attrs.items[at].type != reader->pt_type)
        at++;
    if (!reader->has_pt || at == reader->attrs.count)
        return error_set(err, "it holds no Intel PT trace%s; " HOW_TO_RECORD,
                         recording->is_cut_short ? ", and is cut short" : "");
    setup->config = reader->attrs.items[at].config;
    setup->has_time = setup->config & PT_CONFIG_TSC && setup->time_mult;
    if (setup->config & PT_CONFIG_PT && !(setup->config & PT_CONFIG_BRANCH))
        return error_set(err, "it was recorded with branch=0, so it holds no calls; " HOW_TO_RECORD);
    if (!recording->streams.count)
        return error_set(err, "its Intel PT trace is empty, or is in samples (perf record --aux-sample), which are "
                              "not supported; " HOW_TO_RECORD);
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct happening *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void note_loss(struct recording *recording, const struct happening *loss)
{
    for (size_t i = 0; i < recording->streams.count; i++) {
        struct trace_stream *stream = &recording->streams.items[i];
        if (stream->cpu == NO_ID ? stream->tid == loss->tid : stream->cpu == loss->cpu)
            *ARRAY_PUSH(stream->losses) = loss->position;
    }
}

static void put_in_order(struct recording *recording)
{
    if (recording->happenings.count)
        qsort(recording->happenings.items, recording->happenings.count, sizeof(struct happening), by_time);
    for (size_t i = 0; i < recording->happenings.count && !recording->setup.is_snapshot; i++)
        if (recording->happenings.items[i].kind == BUFFER_FILLED)
            note_loss(recording, &recording->happenings.items[i]);
}

int recording_open(struct recording *recording, const char *path, struct error *err)
{
    struct stat status;
    char inner[PATH_MAX];
    snprintf(inner, sizeof inner, "%s/data", path);
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    *recording = (struct recording){.file = fopen(is_folder ? inner : path, "rbe")};
    if (!recording->file || fstat(fileno(recording->file), &status))
        return error_set(err, "%m");
    if (!S_ISREG(status.st_mode))
        return error_set(err, "it is read in several passes, so save it to a file first");
    struct container container = {.reader.recording = recording, .file = recording->file, .size = status.st_size};
    int result = read_container(&container, err) ? -1 : check_setup(&container.reader, err);
    free(container.reader.attrs.items);
    free(container.reader.ids.items);
    if (!result)
        put_in_order(recording);
    return result;
}

void recording_close(struct recording *recording)
{
    for (size_t i = 0; i < recording->streams.count; i++) {
        free(recording->streams.items[i].pieces.items);
        free(recording->streams.items[i].losses.items);
    }
    for (size_t i = 0; i < recording->happenings.count; i++) {
        struct happening *happening = &recording->happenings.items[i];
        if (happening->kind == NAMED || happening->kind == EXECUTED)
            free(happening->name);
        if (happening->kind == MAPPED) {
            free(happening->file->path);
            free(happening->file);
        }
    }
    for (size_t i = 0; i < recording->builds.count; i++)
        free(recording->builds.items[i].path);
    free(recording->streams.items);
    free(recording->happenings.items);
    free(recording->builds.items);
    if (recording->file)
        fclose(recording->file);
}
