-- Feed health, clocks, alerts and the ledger.

CREATE FUNCTION hopstitch_private.counter(counters jsonb, name text) RETURNS bigint IMMUTABLE PARALLEL SAFE
RETURN coalesce((counters -> name)::bigint, 0);

CREATE FUNCTION hopstitch_private.unsigned(bits bigint) RETURNS numeric IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN bits < 0 THEN bits + 18446744073709551616 ELSE bits END;

CREATE OR REPLACE VIEW hopstitch.feed_health AS
SELECT time, stream,
       hopstitch_private.counter(counters, 'packets') AS packets,
       hopstitch_private.counter(counters, 'bytes') AS bytes,
       hopstitch_private.counter(counters, 'messages') AS messages,
       hopstitch_private.counter(counters, 'copies') AS copies,
       hopstitch_private.counter(counters, 'gaps') AS gaps,
       hopstitch_private.counter(counters, 'missing') AS missing,
       hopstitch_private.counter(counters, 'filled_gaps') AS filled_gaps,
       hopstitch_private.counter(counters, 'restarts') AS restarts,
       hopstitch_private.counter(counters, 'tcp_retransmissions') AS tcp_retransmissions,
       hopstitch_private.counter(counters, 'tcp_zero_windows') AS tcp_zero_windows,
       hopstitch_private.counter(counters, 'tcp_resets') AS tcp_resets,
       hopstitch_private.counter(counters, 'tcp_mirror_lost_bytes') AS tcp_mirror_lost_bytes,
       stale, counters, appliance
FROM hopstitch_private.feed_seconds;
COMMENT ON VIEW hopstitch.feed_health IS 'A row for each stream and second, after A/B arbitration';

CREATE OR REPLACE VIEW hopstitch.line_health AS
SELECT time, stream, l.line, l.first, l.gaps, l.missing,
       l.first::float8 / nullif((SELECT sum((o -> 'first')::bigint) FROM jsonb_array_elements(lines) o), 0)::float8
           AS win_rate,
       appliance
FROM hopstitch_private.feed_seconds, jsonb_to_recordset(lines) l(line text, first bigint, gaps bigint, missing bigint);
COMMENT ON VIEW hopstitch.line_health IS 'A row for each A/B line and second';

CREATE OR REPLACE VIEW hopstitch.line_leads AS
SELECT r.id AS run, l.*, r.appliance
FROM hopstitch_private.runs r,
     jsonb_to_recordset(leads) l(stream text, line text, count bigint, min_ns bigint, p50_ns bigint, p90_ns bigint,
                                 p99_ns bigint, p999_ns bigint, max_ns bigint);
COMMENT ON VIEW hopstitch.line_leads IS 'For each run and line: the time of the first line minus its own';

CREATE OR REPLACE VIEW hopstitch.feed_peaks AS
SELECT time, stream, p.*, appliance
FROM hopstitch_private.feed_seconds,
     jsonb_to_recordset(peaks) p(window_ns bigint, packets bigint, messages bigint, bits bigint);
COMMENT ON VIEW hopstitch.feed_peaks IS 'Microbursts: the most that a sliding window held, for each stream and second';

CREATE OR REPLACE VIEW hopstitch.incidents AS
SELECT time, kind, stream, line, begin_ns, end_ns, filled_ns, filled_ns - begin_ns AS time_to_fill_ns,
       hopstitch_private.unsigned(first) AS first, hopstitch_private.unsigned(count) AS count, appliance, channel,
       incidents
FROM hopstitch_private.incidents;
COMMENT ON VIEW hopstitch.incidents IS 'A row for each gap, restart, silence, burst, TCP trouble or drop';

CREATE OR REPLACE VIEW hopstitch.clocks AS
SELECT time, time_ns, host, low_ns, high_ns, fault, correction_ns, appliance FROM hopstitch_private.clock_seconds
WHERE host IS NOT NULL;
COMMENT ON VIEW hopstitch.clocks IS 'Bounds on the offset of each tap host, for each second';

CREATE OR REPLACE VIEW hopstitch.clock_errors AS
SELECT time, errors, appliance FROM hopstitch_private.clock_seconds WHERE host IS NULL;
COMMENT ON VIEW hopstitch.clock_errors IS 'What each clock claimed, and what had just been proved, for each second';

CREATE OR REPLACE VIEW hopstitch.alerts AS
SELECT id, time, a.*, appliance, alert @> '{"inferred": true}' AS inferred,
       alert ->> 'dimension' AS dimension, alert ->> 'dimension_value' AS dimension_value
FROM hopstitch_private.alerts,
     jsonb_to_record(alert) a(name text, kind text, severity text, subject text, metric text, path text, from_step text,
                              to_step text, summary text, since_ns bigint, fired_ns bigint, resolved_ns bigint,
                              cause text, unit text, threshold numeric, fired_value numeric, peak_value numeric,
                              coarse boolean, silenced boolean, worst jsonb);
COMMENT ON VIEW hopstitch.alerts IS 'A row for each time that an alert fired';

CREATE OR REPLACE VIEW hopstitch.runs AS
SELECT id AS run, mode, hopstitch.to_time(started_ns) AS started, hopstitch.to_time(ended_ns) AS ended, crashed,
       journeys, hops, appliance
FROM hopstitch_private.runs;
COMMENT ON VIEW hopstitch.runs IS 'A row for each start of hopstitch, with what it stored';

-- A live run counts from its first packet, since it starts before it captures.
-- Of a capture that schema 10 stored, only the seconds that had packets are known.
CREATE OR REPLACE VIEW hopstitch.coverage AS
SELECT coalesce(first_packet_ns, started_ns) AS begin_ns,
       greatest(coalesce(ended_ns, settled_ns), CASE WHEN ended_ns IS NOT NULL THEN last_packet_ns END,
                coalesce(first_packet_ns, started_ns)) AS end_ns,
       true AS live, ended_ns IS NULL AND NOT crashed AND written > now() - interval '15 s' AS running, appliance
FROM hopstitch_private.runs WHERE mode = 'live'
UNION ALL
SELECT s.first_ns / 1000000000 * 1000000000, (s.last_ns / 1000000000 + 1) * 1000000000, false, false, r.appliance
FROM hopstitch_private.runs r LEFT JOIN hopstitch_private.capture_files f ON f.capture = r.id,
     LATERAL (SELECT coalesce(f.first_ns + f.bias_ns, first_packet_ns) AS first_ns,
                     coalesce(f.last_ns + f.bias_ns, last_packet_ns) AS last_ns) s
WHERE mode <> 'live' AND s.first_ns <= s.last_ns AND (f.capture IS NOT NULL OR ledger IS NOT NULL)
UNION ALL
SELECT lower(span), upper(span), false, false, appliance
FROM (SELECT appliance,
             unnest(range_agg(int8range(hopstitch.to_ns(time), hopstitch.to_ns(time) + 1000000000))) AS span
      FROM hopstitch_private.feed_seconds
      WHERE capture IS NULL AND appliance = ANY (ARRAY(SELECT appliance FROM hopstitch_private.runs
                                                       WHERE mode <> 'live' AND ledger IS NOT NULL
                                                         AND id NOT IN (SELECT id FROM hopstitch_private.captures)))
      GROUP BY appliance) released;
COMMENT ON VIEW hopstitch.coverage IS 'A row for each live run and each imported file, with the time that it covers';

CREATE OR REPLACE VIEW hopstitch.gaps AS
SELECT run, cause, begin_ns, end_ns, g.journeys, g.hops, r.appliance, subject
FROM hopstitch_private.gaps g JOIN hopstitch_private.runs r ON r.id = g.run;
COMMENT ON VIEW hopstitch.gaps IS 'A row for each blind time, and each loss on the way to the database';

-- The last stage is counted here and not by the collector, so that it always agrees with the rows.
CREATE OR REPLACE VIEW hopstitch.ledger AS
SELECT r.id AS run, a.stage, a.subject, c.key AS counter, c.value::numeric AS value, r.appliance
FROM hopstitch_private.runs r, jsonb_to_recordset(ledger) a(stage text, subject text, counters jsonb),
     jsonb_each(a.counters) c
UNION ALL
SELECT r.id, 'store', NULL, c.counter, c.value, r.appliance
FROM hopstitch_private.runs r,
     LATERAL (SELECT coalesce(sum(g.journeys), 0) AS dropped FROM hopstitch_private.gaps g
              WHERE g.run = r.id AND NOT told) g,
     LATERAL (VALUES ('offered', offered_journeys), ('stored', r.journeys), ('dropped', dropped),
                     ('already_stored', offered_journeys - r.journeys - dropped)) c(counter, value);
COMMENT ON VIEW hopstitch.ledger IS 'A row for each counter of each run, from the sources to the stored rows';

CREATE OR REPLACE VIEW hopstitch.matches AS
SELECT r.id AS run, split_part(a.subject, '/', 1) AS path, split_part(a.subject, '/', 2) AS step, c.matched,
       c.unmatched, c.unmatched::float8 / nullif(c.matched + c.unmatched, 0)::float8 AS unmatched_share, r.appliance
FROM hopstitch_private.runs r, jsonb_to_recordset(ledger) a(stage text, subject text, counters jsonb),
     jsonb_to_record(a.counters) c(matched bigint, unmatched bigint)
WHERE a.stage = 'matches';
COMMENT ON VIEW hopstitch.matches IS 'A row for each run and step with match: last_before';
