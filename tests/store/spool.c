/* The spool on a real folder, with a writer whose luck is random. */
#include "store/ingest/spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "store/ingest/spool_files.h"
#include "tests/support/unit.h"

enum { RUN = 7, LIMIT_BYTES = 64 * 1024 };

struct folder {
    char path[64];
    int descriptor;
};

static int make_folder(void **state)
{
    static struct folder folder;
    snprintf(folder.path, sizeof folder.path, "%s/hopstitch-spool-XXXXXX",
             access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
    folder.descriptor = mkdtemp(folder.path) ? open(folder.path, O_RDONLY | O_DIRECTORY) : -1;
    *state = &folder;
    return folder.descriptor < 0;
}

/* Fails if a file was left. */
static int remove_folder(void **state)
{
    struct folder *folder = *state;
    return close(folder->descriptor) || rmdir(folder->path);
}

static struct buffer make_batch(uint32_t version, uint64_t number, uint64_t journeys)
{
    struct buffer bytes = {0};
    struct batch_header header = {version, false, RUN, number, journeys, 100 * journeys, sizeof "{}"};
    size_t length = BATCH_HEADER_BYTES + header.records_length;
    memset(buffer_extend(&bytes, length), (int)number, length);
    buffer_append(&bytes, "{}", sizeof "{}");
    batch_write_header(&bytes, &header);
    return bytes;
}

static bool is_sound(const struct buffer *bytes)
{
    struct batch_header header;
    return batch_read_header(bytes->data, bytes->length, &header) == BATCH_SOUND && batch_is_whole(bytes, &header);
}

TEST(any_flipped_bit_or_cut_is_noticed)
{
    struct buffer bytes = make_batch(BATCH_VERSION, 1, 2);
    assert_true(is_sound(&bytes));
    for (size_t bit = 0; bit < 8 * bytes.length; bit++) {
        bytes.data[bit / 8] ^= 1 << bit % 8;
        assert_false(is_sound(&bytes));
        bytes.data[bit / 8] ^= 1 << bit % 8;
    }
    while (bytes.length--)
        assert_false(is_sound(&bytes));
    buffer_free(&bytes);
}

static void a_newer_version_is_left_alone(void **state)
{
    struct folder *folder = *state;
    struct buffer bytes = make_batch(BATCH_VERSION + 1, 1, 1);
    struct error err;
    assert_int_equal(spool_file_write(folder->descriptor, 1, &bytes), 0);
    assert_null(spool_open(dup(folder->descriptor), LIMIT_BYTES, &err));
    assert_non_null(strstr(err.text, "newer hopstitch"));
    assert_int_equal(unlinkat(folder->descriptor, "00000000000000000001.batch", 0), 0);
    buffer_free(&bytes);
}

struct database_model {
    uint64_t last_batch, journeys;
};

static void attempt(struct spool *spool, struct database_model *database, enum fate luck, bool reaches_database)
{
    struct loan loan;
    assert_true(spool_borrow(spool, &loan));
    assert_true(is_sound(&loan.bytes));
    assert_true(loan.header.number >= database->last_batch);
    bool known = loan.header.number == database->last_batch;
    if (!known && reaches_database)
        *database = (struct database_model){loan.header.number, database->journeys + loan.header.journeys};
    spool_return(spool, (struct receipt){known && reaches_database ? FATE_KNOWN : luck, loan.header.journeys, 0});
}

static void every_journey_is_stored_once_or_counted_as_dropped(void **state)
{
    struct folder *folder = *state;
    struct error err;
    struct spool *spool = spool_open(dup(folder->descriptor), LIMIT_BYTES, &err);
    struct database_model database = {0};
    struct store_status status;
    uint64_t seed = 1, added = 0, offered = 0;
    for (int step = 0; step < 3000; step++) {
        uint64_t choice = random_below(&seed, 8), journeys = random_below(&seed, 100);
        bool outage = step / 200 % 2;
        if (choice < 3) {
            spool_add(spool, make_batch(BATCH_VERSION, ++added, journeys));
            offered += journeys;
        } else if (choice == 3) {
            assert_int_equal(spool_save(spool, INT64_MAX, &err), 0);
        } else if (!spool_wait_for(spool, RUN, added, 0)) {
            enum fate luck = outage ? FATE_FAILED : choice == 4 ? FATE_IN_DOUBT : FATE_STORED;
            attempt(spool, &database, luck, luck == FATE_STORED || (luck == FATE_IN_DOUBT && journeys % 2));
        }
        spool_read_status(spool, &status);
        assert_in_range(status.spool_bytes, 0, LIMIT_BYTES);
    }
    while (!spool_wait_for(spool, RUN, added, 0))
        attempt(spool, &database, FATE_STORED, true);
    spool_read_status(spool, &status);
    assert_int_equal(database.last_batch, added);
    assert_int_equal(status.counters.stored, database.journeys);
    assert_int_equal(status.counters.dropped, offered - database.journeys);
    assert_in_range(status.counters.dropped, 1, offered / 2);
    spool_free(spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_flipped_bit_or_cut_is_noticed),
        cmocka_unit_test_setup_teardown(a_newer_version_is_left_alone, make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(every_journey_is_stored_once_or_counted_as_dropped, make_folder, remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
