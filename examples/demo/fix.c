#include "examples/demo/fix.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "examples/demo/demo.h"

#define SOH "\001"

enum { TRAILER_BYTES = sizeof SOH "10=000" SOH - 1, FIELDS_BYTES = 384 };

static struct fix_value timestamp(int64_t now_ns)
{
    struct fix_value value;
    struct tm parts;
    time_t seconds = now_ns / NS_PER_S;
    size_t length = strftime(value.text, sizeof value.text, "%Y%m%d-%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(value.text + length, sizeof value.text - length, ".%03d", (int)(now_ns % NS_PER_S / NS_PER_MS));
    return value;
}

static void frame(struct fix_session *session, int64_t now_ns, char type, const char *fields, struct fix_message *out)
{
    char body[FIX_MESSAGE_BYTES - 64];
    int body_length = snprintf(body, sizeof body, "35=%c" SOH "49=%s" SOH "56=%s" SOH "34=%u" SOH "52=%s" SOH "%s",
                               type, session->sender, session->target, ++session->sent, timestamp(now_ns).text, fields);
    size_t length = snprintf(out->text, sizeof out->text, "8=FIX.4.4" SOH "9=%d" SOH "%s", body_length, body);
    uint8_t checksum = 0;
    for (size_t i = 0; i < length; i++)
        checksum += out->text[i];
    out->length = length + snprintf(out->text + length, sizeof out->text - length, "10=%03u" SOH, checksum);
}

void fix_logon(struct fix_session *session, int64_t now_ns, struct fix_message *out)
{
    frame(session, now_ns, 'A', "98=0" SOH "108=30" SOH, out);
}

void fix_order(struct fix_session *session, int64_t now_ns, uint64_t id, const struct quote *quote,
               struct fix_message *out)
{
    char fields[FIELDS_BYTES];
    snprintf(fields, sizeof fields,
             "11=%" PRIu64 SOH "55=%s" SOH "54=%c" SOH "60=%s" SOH "38=%u" SOH "40=2" SOH "44=%u.%04u" SOH
             "5001=%" PRIu64 SOH,
             id, quote->symbol, quote->buy ? '2' : '1', timestamp(now_ns).text, quote->shares, quote->price / 10000,
             quote->price % 10000, quote->since_midnight_ns);
    frame(session, now_ns, 'D', fields, out);
}

void fix_replace(struct fix_session *session, int64_t now_ns, const struct fix_message *report, struct fix_message *out)
{
    char fields[FIELDS_BYTES];
    const struct fix_value id = fix_get(report, FIX_CL_ORD_ID), side = fix_get(report, FIX_SIDE);
    double price = strtod(fix_get(report, FIX_PRICE).text, NULL) + (side.text[0] == '1' ? 0.01 : -0.01);
    snprintf(fields, sizeof fields,
             "11=%sR" SOH "41=%s" SOH "55=%s" SOH "54=%s" SOH "60=%s" SOH "38=%s" SOH "40=2" SOH "44=%.4f" SOH, id.text,
             id.text, fix_get(report, FIX_SYMBOL).text, side.text, timestamp(now_ns).text,
             fix_get(report, FIX_ORDER_QTY).text, price);
    frame(session, now_ns, 'G', fields, out);
}

void fix_report(struct fix_session *session, int64_t now_ns, const struct fix_message *request,
                const struct fix_report *report, struct fix_message *out)
{
    char fields[FIELDS_BYTES];
    const struct fix_value id = fix_get(request, FIX_CL_ORD_ID), first_id = fix_get(request, FIX_ORIG_CL_ORD_ID);
    const struct fix_value price = fix_get(request, FIX_PRICE);
    const unsigned quantity = strtoul(fix_get(request, FIX_ORDER_QTY).text, NULL, 10);
    const bool is_live = report->status == '0' || report->status == '1';
    char *at = fields, *end = fields + sizeof fields;
    at += snprintf(at, end - at,
                   "37=V%s" SOH "11=%s" SOH "17=E%u" SOH "150=%c" SOH "39=%c" SOH "55=%s" SOH "54=%s" SOH "38=%u" SOH
                   "44=%s" SOH "151=%u" SOH "14=%u" SOH,
                   first_id.text[0] ? first_id.text : id.text, id.text, session->sent, report->type, report->status,
                   fix_get(request, FIX_SYMBOL).text, fix_get(request, FIX_SIDE).text, quantity, price.text,
                   is_live ? quantity - report->filled : 0, report->filled);
    if (report->type == '5')
        at += snprintf(at, end - at, "41=%s" SOH, first_id.text);
    if (report->last)
        at += snprintf(at, end - at, "32=%u" SOH "31=%s" SOH, report->last, price.text);
    if (report->text)
        snprintf(at, end - at, "58=%s" SOH, report->text);
    frame(session, now_ns, '8', fields, out);
}

struct fix_value fix_get(const struct fix_message *message, int tag)
{
    struct fix_value value = {""};
    char key[16];
    int key_length = snprintf(key, sizeof key, SOH "%d=", tag);
    const char *found = strstr(message->text, key);
    if (found)
        snprintf(value.text, sizeof value.text, "%.*s", (int)strcspn(found + key_length, SOH), found + key_length);
    return value;
}

bool fix_send(int connection, const struct fix_message *message)
{
    return send(connection, message->text, message->length, MSG_NOSIGNAL) == (ssize_t)message->length;
}

/* Neither side sends data fields, so the checksum's tag can only be a message's end. */
static size_t whole_message_length(const struct fix_reader *reader)
{
    const char *trailer = memmem(reader->bytes, reader->length, SOH "10=", 4);
    size_t length = trailer ? (size_t)(trailer - reader->bytes) + TRAILER_BYTES : 0;
    return length <= reader->length ? length : 0;
}

bool fix_receive(struct fix_reader *reader, struct fix_message *message)
{
    while (!(message->length = whole_message_length(reader))) {
        ssize_t got =
            recv(reader->connection, reader->bytes + reader->length, sizeof reader->bytes - reader->length, 0);
        if (got <= 0)
            return false;
        reader->length += got;
    }
    if (message->length >= sizeof message->text)
        return false;
    memcpy(message->text, reader->bytes, message->length);
    message->text[message->length] = '\0';
    reader->length -= message->length;
    memmove(reader->bytes, reader->bytes + message->length, reader->length);
    return true;
}
