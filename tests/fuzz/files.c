/* Files that hopstitch's own programs write. Their checksums are made to fit, so that damage gets past them. */
#include <fcntl.h>
#include <unistd.h>

#include "store/ingest/spool.h"
#include "store/ingest/spool_files.h"
#include "tap/forwarder/drain.h"
#include "tests/fuzz/fuzz.h"

static int open_folder(void)
{
    int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    return folder;
}

/* Pieces of a file that is otherwise zeroes: the header, the point table, and a ring's control block and slots. */
static void write_ring(int folder, struct input_bytes input)
{
    static const off_t places[] = {0, RING_TABLE_AT, RING_FIRST_AT, RING_FIRST_AT + RING_SLOTS_AT};
    int file = openat(folder, "input" RING_SUFFIX, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(file >= 0 && !ftruncate(file, ring_offset(RING_MIN_SLOTS, 2)));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct input_bytes piece = take_piece(&input);
        REQUIRE(pwrite(file, piece.data, piece.length, places[i]) == (ssize_t)piece.length);
    }
    close(file);
}

void fuzz_ring(struct input_bytes input)
{
    static struct clocks clocks;
    static struct output output;
    static struct encoder encoder = {&output, &clocks, "host", .serial = 1};
    if (!output.buffers) {
        struct clock_sample samples[CALIBRATION_FIRST_SAMPLES];
        for (int64_t i = 0; i < CALIBRATION_FIRST_SAMPLES; i++)
            samples[i] = (struct clock_sample){(i + 1) * 30000000, START_NS + i * 10000000, 10};
        for (size_t i = 0; i < RING_COUNTERS; i++)
            calibration_start(&clocks.calibrations[i], samples);
        REQUIRE(!output_open(&output, &(struct output_options){0}));
    }
    int folder = open_folder();
    write_ring(folder, input);
    struct run *run = run_open(openat(folder, "input" RING_SUFFIX, O_RDWR | O_CLOEXEC), "input");
    run_refresh(run);
    if (run->header) {
        drain_run_fully(&encoder, run, &(struct tally){0});
        drain_heartbeat(&encoder, run, 0);
    }
    for (unsigned i = 0; i < output.count; i++)
        REQUIRE(output.pieces[i].iov_len <= (size_t)output.options.datagram_bytes);
    output.count = 0;
    run_close(run);
    close(folder);
}

static struct buffer sealed_batch(struct input_bytes input)
{
    struct buffer bytes = {0};
    struct batch_header header = {.version = take_number(&input, 1), .run = 1, .number = 1};
    header.journeys = take_number(&input, 8);
    header.records_length = take_number(&input, 8);
    header.notes_length = take_number(&input, 8);
    buffer_extend(&bytes, BATCH_HEADER_BYTES);
    buffer_append(&bytes, input.data, input.length);
    batch_write_header(&bytes, &header);
    return bytes;
}

void fuzz_spool(struct input_bytes input)
{
    struct buffer bytes = sealed_batch(input);
    struct error err;
    int folder = open_folder();
    REQUIRE(!spool_file_write(folder, 1, &bytes));
    buffer_free(&bytes);
    struct spool *spool = spool_open(open_folder(), 1 << 20, &err);
    if (spool) {
        spool_end(spool);
        for (struct loan loan; spool_borrow(spool, &loan); spool_return(spool, (struct receipt){FATE_STORED})) {
            struct record record;
            for (size_t position = 0; batch_next_record(&loan.bytes, &loan.header, &position, &record);)
                read_all(record.rows, record.length);
            REQUIRE(strlen(batch_notes(&loan.bytes, &loan.header)) < loan.header.notes_length);
        }
        spool_free(spool);
    }
    spool_file_remove(folder, 1);
    close(folder);
}
