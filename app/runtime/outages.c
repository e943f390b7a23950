#include "app/runtime/outages.h"

#include "base/log.h"

void outages_report(struct outages *outages, const struct health *health, struct store *store, struct alerts *alerts)
{
    for (size_t i = 0; i < health->source_count; i++) {
        const char *name = health->sources[i].name;
        const struct outage now = health->sources[i].outage, told = outages->told[i];
        if (!now.begin_ns || (now.begin_ns == told.begin_ns && now.end_ns == told.end_ns))
            continue;
        /* One whose end was never seen goes on as this one. */
        const bool goes_on = outage_lasts(&told);
        if (goes_on && now.begin_ns != told.begin_ns)
            store_note_gap(store, &(struct gap){"source_down", name, told.begin_ns, now.begin_ns});
        store_note_gap(store, &(struct gap){"source_down", name, now.begin_ns, now.end_ns ?: TIME_NONE});
        if (!goes_on) {
            char summary[SUMMARY_BYTES];
            snprintf(summary, sizeof summary, "Source %s sees nothing: its interface is gone, down or without a link",
                     name);
            log_warning("source %s is down, and will be read again once its interface is back", name);
            alerts_raise_for(alerts, "source_down", name, summary, health->time_ns);
        }
        if (now.end_ns) {
            log_note("source %s is up again", name);
            alerts_clear_for(alerts, "source_down", name, health->time_ns);
        }
        outages->told[i] = now;
    }
}
