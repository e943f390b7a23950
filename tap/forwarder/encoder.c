#include "tap/forwarder/encoder.h"

#include "tap/counter.h"

enum { CLOCK_ERROR_AT = TAP_HEADER_BYTES + TAP_RECORD_HEADER_BYTES + sizeof(uint32_t) };

static uint8_t *put_text(uint8_t *at, const char *text, size_t length)
{
    *at++ = length;
    return mempcpy(at, text, length);
}

/* Gives a datagram that is as good as full the largest size, so that it can be offloaded. */
static void pad(struct encoder *encoder)
{
    size_t spare = encoder->start + encoder->output->options.datagram_bytes - encoder->at;
    if (spare < TAP_RECORD_HEADER_BYTES)
        return;
    memset(encoder->at, 0, spare);
    put_record_header(encoder->at, TAP_RECORD_PADDING, 0, spare);
    encoder->at += spare;
}

void encoder_begin(struct encoder *encoder, const struct run *run, uint8_t flags)
{
    if (encoder->start && encoder->output->offloading)
        pad(encoder);
    encoder_finish(encoder);
    encoder->start = output_next(encoder->output);
    encoder->end = encoder->start + encoder->output->options.datagram_bytes - TAP_RECORD_HEADER_BYTES; /* for padding */
    encoder->error_ns = 0;

    uint8_t *at = mempcpy(encoder->start, TAP_MAGIC, TAP_MAGIC_BYTES);
    at = put_u32(at, TAP_VERSION | TAP_HEADER_BYTES << 16);
    at = put_u64(at, run->id);
    uint8_t *sender = put_u64(at, run->header->next_sequence++);

    at = put_u32(sender + TAP_RECORD_HEADER_BYTES, run->pid) + sizeof(uint32_t); /* the error comes last */
    at = put_text(at, encoder->host, strlen(encoder->host));
    at = put_text(at, run->process, strlen(run->process));
    at = put_text(at, run->build, strlen(run->build));
    if (run->counter == RING_COUNTER_MONOTONIC)
        flags |= TAP_SENDER_SYSTEM_COUNTER;
    put_record_header(sender, TAP_RECORD_SENDER, flags, at - sender);
    encoder->at = at;
}

void encoder_add_sending_time(struct encoder *encoder)
{
    const uint64_t ticks = tap_clock_ns(CLOCK_MONOTONIC);
    const struct segment segment = calibration_find(&encoder->clocks->calibrations[RING_COUNTER_MONOTONIC], ticks);
    uint8_t *sender = encoder->start + TAP_HEADER_BYTES;
    encoder->at = put_u64(encoder->at, segment_time_ns(&segment, ticks));
    put_record_header(sender, TAP_RECORD_SENDER, sender[TAP_RECORD_FLAGS_AT], encoder->at - sender);
}

void encoder_finish(struct encoder *encoder)
{
    encoder->serial++;
    if (!encoder->start)
        return;
    put_u32(encoder->start + CLOCK_ERROR_AT, clocks_total_error_ns(encoder->clocks, encoder->error_ns));
    output_commit(encoder->output, encoder->at - encoder->start);
    encoder->start = encoder->at = encoder->end = NULL;
}

static bool open_record(struct encoder *encoder, enum tap_record_kind kind, size_t body_bytes)
{
    size_t length = TAP_RECORD_HEADER_BYTES + body_bytes;
    if (length > (size_t)(encoder->end - encoder->at))
        return false;
    encoder->at = put_record_header(encoder->at, kind, 0, length);
    return true;
}

static uint32_t probe_ps(const struct encoder *encoder, const struct run *run)
{
    uint32_t milliticks = __atomic_load_n(&run->header->probe_milliticks, __ATOMIC_RELAXED);
    if (!milliticks)
        return 0;
    const struct calibration *calibration = &encoder->clocks->calibrations[run->counter];
    return (__int128)milliticks * calibration_find(calibration, calibration->last.ticks).slope >> CALIBRATION_SHIFT;
}

bool encoder_add_thread(struct encoder *encoder, const struct run *run, const struct ring_owner *owner,
                        uint64_t dropped)
{
    size_t name_length = strnlen(owner->name, sizeof owner->name);
    uint32_t cost_ps = probe_ps(encoder, run);
    /* Drops outside a ring have no marks around them to tell their time. */
    const struct drop_times *times = owner->tid ? NULL : &run->ringless_times;
    size_t body_bytes = sizeof owner->tid + sizeof dropped + 1 + name_length + (cost_ps || times ? sizeof cost_ps : 0) +
                        (times ? sizeof *times : 0);
    if (!open_record(encoder, TAP_RECORD_THREAD, body_bytes))
        return false;
    encoder->at = put_text(put_u64(put_u32(encoder->at, owner->tid), dropped), owner->name, name_length);
    if (cost_ps || times)
        encoder->at = put_u32(encoder->at, cost_ps);
    if (times)
        encoder->at = put_u64(put_u64(encoder->at, times->from_ns), times->until_ns);
    return true;
}

bool encoder_declare(struct encoder *encoder, bool is_point, uint32_t number, const uint8_t *declaration, size_t length)
{
    if (!open_record(encoder, is_point ? TAP_RECORD_POINT : TAP_RECORD_MODULE, (is_point ? sizeof number : 0) + length))
        return false;
    encoder->at = mempcpy(is_point ? put_u32(encoder->at, number) : encoder->at, declaration, length);
    encoder->declared_in[number] = encoder->serial;
    return true;
}
