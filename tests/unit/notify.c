/* Targets' settings, messages and queues. Delivery is tested through `hopstitch run`. */
#include <string.h>

#include "base/memory.h"
#include "tests/support/unit.h"
#include "web/notify/message.h"
#include "web/notify/outbox.h"
#include "web/notify/syslog_client.h"

#define NOW_NS INT64_C(1586266796413334123)

TEST(a_bad_target_is_refused_without_showing_its_url)
{
    static const char *const cases[][2] = {
        {"{name: a}", "needs exactly one of the keys webhook, alertmanager, syslog"},
        {"{webhook: 'http://h', syslog: /s}", "needs exactly one of the keys"},
        {"{webhook: 'ftp://h/secret'}", "webhook: must be an http:// or https:// URL"},
        {"{webhook: 'http://h', labels: {a: b}}", "labels"},
        {"{webhook: 'http://h', headers: {A: \"secret\\r\\nB: c\"}}", "A: a header needs"},
        {"{webhook: 'http://h', ca_file: /no/such/file}", "No such file"},
        {"{alertmanager: 'http://h', labels: {1a: b}}", "1a: a label needs"},
        {"{alertmanager: 'http://h', labels: {severity: b}}", "sets this label itself"},
        {"{syslog: 'udp://h:70000'}", "syslog: must be a socket's full path"},
        {"{syslog: /a, name: syslog_2}, {syslog: /b}", "the name 'syslog_2' is already used"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        struct notify_settings settings = {0};
        struct error err;
        buffer_printf(&text, "notify: [%s]", cases[i][0]);
        struct node *root = document_parse("c.yaml", buffer_text(&text), text.length, &err);
        assert_int_equal(notify_settings_read(root, &settings, &err), -1);
        assert_contains(err.text, cases[i][1]);
        assert_null(strstr(err.text, "secret"));
        notify_settings_free(&settings);
        document_free(root);
        buffer_free(&text);
    }
}

TEST(syslog_addresses_have_a_default_port_and_may_be_ipv6)
{
    struct syslog_address address;
    assert_true(syslog_address_parse("udp://logs", &address));
    assert_string_equal(address.port, "514");
    assert_true(syslog_address_parse("udp://[::1]:5140", &address));
    assert_string_equal(address.host, "::1");
    assert_string_equal(address.port, "5140");
    assert_false(syslog_address_parse("udp://[::1", &address));
    assert_false(syslog_address_parse("udp://", &address));
    assert_false(syslog_address_parse("tcp://logs", &address));
}

static const struct notify_target target = {.facility = 16, .resend_ns = 60 * NS_PER_S};
static const struct message_context context = {&target, "rack 1", "http://desk/"};
static const struct alert awkward = {
    .id = 7,
    .name = "mute",
    .severity = SEVERITY_WARNING,
    .summary = "<!all>\n<0>\"x\"",
    .fired_ns = NOW_NS,
    .resolved_ns = TIME_NONE,
    .worst = {1, {{.latency_ns = 35071, .id = "a\0\xff", .id_length = 3}}},
};

TEST(wire_text_stays_one_line_of_syslog)
{
    struct buffer out = {0};
    message_for_syslog(&context, &(struct notice){(struct alert *)&awkward, 1}, false, NOW_NS, &out);
    assert_contains(buffer_text(&out), "<132>1 2020-04-07T13:39:56.413334Z rack_1 hopstitch ");
    assert_contains(buffer_text(&out), " alert - FIRING mute (warning): <!all>\\x0a<0>\"x\"; see "
                                       "http://desk/#/alerts?id=7 ; worst journeys: a\\x00\\xff (35.071us)");
    buffer_free(&out);
}

TEST(a_webhook_keeps_every_digit_and_mentions_nobody)
{
    struct buffer out = {0};
    message_for_webhook(&context, &(struct notice){(struct alert *)&awkward, 1}, &out);
    assert_contains(buffer_text(&out), "\"fired_ns\":\"1586266796413334123\"");
    assert_contains(buffer_text(&out), "\"text\":\"FIRING mute (warning): &lt;!all&gt;\\\\x0a&lt;0&gt;\\\"x\\\"\"");
    buffer_free(&out);
}

TEST(no_target_is_sent_what_would_drive_a_terminal_or_reorder_text)
{
    struct alert alert = awkward;
    const char odd[] = {'a', '\x1b', '\xe2', '\x80', '\xae', '\0'};
    memcpy(alert.summary, odd, sizeof odd);
    memcpy(alert.subject, odd, sizeof odd);
    struct buffer out = {0};
    message_for_webhook(&context, &(struct notice){&alert, 1}, &out);
    message_for_alertmanager(&context, &(struct notice){&alert, 1}, NOW_NS, &out);
    message_for_syslog(&context, &(struct notice){&alert, 1}, true, NOW_NS, &out);
    assert_null(strpbrk(buffer_text(&out), odd + 1));
    assert_contains(buffer_text(&out), "\"text\":\"FIRING mute (warning): a\\\\x1b\\\\xe2\\\\x80\\\\xae\"");
    assert_contains(buffer_text(&out), "\"subject\":\"a\\u001b\\u202e\"");
    assert_contains(buffer_text(&out), "\"subject\":\"a\\\\x1b\\\\xe2\\\\x80\\\\xae\"");
    assert_contains(buffer_text(&out), "\"summary\":\"a\\\\x1b\\\\xe2\\\\x80\\\\xae\"");
    buffer_free(&out);
}

TEST(alertmanager_is_never_given_a_start_in_its_future)
{
    struct buffer out = {0};
    message_for_alertmanager(&context, &(struct notice){(struct alert *)&awkward, 1}, NOW_NS - 37 * NS_PER_S, &out);
    assert_contains(buffer_text(&out),
                    "\"startsAt\":\"2020-04-07T13:39:19.413334123Z\",\"endsAt\":\"2020-04-07T13:43:19.413334123Z\"");
    buffer_free(&out);
}

static size_t offer(struct outbox *outbox, uint64_t id, bool firing, bool silenced)
{
    outbox_offer(outbox, &(struct alert){.id = id, .resolved_ns = firing ? TIME_NONE : NOW_NS, .silenced = silenced});
    return outbox_length(outbox);
}

TEST(a_target_hears_of_an_end_only_if_it_heard_of_the_start)
{
    struct outbox *outbox = must_calloc(1, sizeof *outbox);
    assert_int_equal(offer(outbox, 1, true, true), 0);
    assert_int_equal(offer(outbox, 1, false, true), 0);
    assert_int_equal(offer(outbox, 2, true, true), 0);
    assert_int_equal(offer(outbox, 2, true, false), 1);
    assert_int_equal(offer(outbox, 2, true, true), 1);
    assert_int_equal(offer(outbox, 2, true, false), 1);
    assert_int_equal(offer(outbox, 2, false, true), 2);
    assert_int_equal(outbox->firing.count, 0);
    outbox_free(outbox);
    free(outbox);
}

TEST(a_full_queue_drops_its_oldest)
{
    struct outbox *outbox = must_calloc(1, sizeof *outbox);
    struct alert alert = {.resolved_ns = TIME_NONE};
    for (; alert.id < OUTBOX_CAPACITY + 3; alert.id++)
        assert_int_equal(outbox_offer(outbox, &alert), alert.id >= OUTBOX_CAPACITY);
    struct notice notice;
    assert_true(outbox_take(outbox, &notice));
    assert_int_equal(notice.alerts->id, 3);
    free(notice.alerts);
    outbox_free(outbox);
    free(outbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_target_is_refused_without_showing_its_url),
        cmocka_unit_test(syslog_addresses_have_a_default_port_and_may_be_ipv6),
        cmocka_unit_test(wire_text_stays_one_line_of_syslog),
        cmocka_unit_test(a_webhook_keeps_every_digit_and_mentions_nobody),
        cmocka_unit_test(no_target_is_sent_what_would_drive_a_terminal_or_reorder_text),
        cmocka_unit_test(alertmanager_is_never_given_a_start_in_its_future),
        cmocka_unit_test(a_target_hears_of_an_end_only_if_it_heard_of_the_start),
        cmocka_unit_test(a_full_queue_drops_its_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
