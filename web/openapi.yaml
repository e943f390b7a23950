# The API's contract, served as JSON at /api/v1/openapi.json. On the way, web/api/openapi.c marks every property as
# required where a schema has no `required` of its own, and gives each operation the default Error response.
openapi: 3.1.0
info:
  title: hopstitch
  version: v1
  description: >
    Instants (UTC nanoseconds), IDs and decoded field values are strings; counts and durations (ns) are numbers.
    A period runs from `from` up to but not including `to`. By default it is the 15 minutes before the end of the data.
security: [{token: []}, {session: []}, {}]
paths:
  /healthz:
    get:
      summary: Whether the appliance is working. Needs no login, and so names only the parts in trouble
      responses:
        200: {description: Capture is running, content: {application/json: {schema: {$ref: "#/components/schemas/Healthz"}}}}
        503: {description: The engine has stopped reporting, content: {application/json: {schema: {$ref: "#/components/schemas/Healthz"}}}}
  /metrics:
    get:
      summary: Every counter, and the live latencies, for Prometheus
      responses:
        200: {description: Exposition format 0.0.4, content: {text/plain: {}}}
  /api/v1/openapi.json:
    get:
      summary: This description
      responses:
        200: {description: OpenAPI 3.1, content: {application/json: {schema: {type: object}}}}
  /api/v1/session:
    get:
      summary: Who the caller is. Needs no login
      responses:
        200: {description: The caller, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
    post:
      summary: Logs in and sets the session cookie. 401 for a wrong name or password, 429 after too many
      requestBody:
        content: {application/json: {schema: {type: object, properties: {name: {type: string}, password: {type: string}}}}}
      responses:
        200: {description: Logged in, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
    delete:
      summary: Logs out
      responses:
        200: {description: Logged out, content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}}
  /api/v1/config:
    get:
      summary: The streams and paths, with where each step was last seen
      responses:
        200: {description: In config order, content: {application/json: {schema: {$ref: "#/components/schemas/Config"}}}}
  /api/v1/summary:
    get:
      summary: Everything counted since the start, as `hopstitch analyze --json` prints it
      responses:
        200: {description: The summary, content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}}
  /api/v1/live:
    get:
      summary: The last ten seconds, the span of the data and health at a glance. Needs no database
      responses:
        200: {description: The live figures, content: {application/json: {schema: {$ref: "#/components/schemas/Live"}}}}
  /api/v1/events:
    get:
      summary: Server-sent events. One named `live`, whose data is that of /api/v1/live, comes at once and then each second
      responses:
        200: {description: An endless stream, content: {text/event-stream: {}}}
  /api/v1/paths/{path}/series:
    get:
      summary: A hop's percentiles over time
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/points"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The series, content: {application/json: {schema: {$ref: "#/components/schemas/Series"}}, text/csv: {}}}
  /api/v1/paths/{path}/heatmap:
    get:
      summary: A hop's counts by time and latency
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/points"
        - {name: rows, in: query, description: The most rows, schema: {type: integer, minimum: 2, maximum: 200, default: 48}}
      responses:
        200: {description: The heatmap, content: {application/json: {schema: {$ref: "#/components/schemas/Heatmap"}}}}
  /api/v1/paths/{path}/curve:
    get:
      summary: A hop's percentiles from 0 to 99.99, and its maximum
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The curve, content: {application/json: {schema: {$ref: "#/components/schemas/Curve"}}, text/csv: {}}}
  /api/v1/paths/{path}/hops:
    get:
      summary: Each hop's latency and share. The medians are the period's typical journey
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The hops, content: {application/json: {schema: {$ref: "#/components/schemas/Hops"}}, text/csv: {}}}
  /api/v1/paths/{path}/dimensions:
    get:
      summary: The values that each dimension took in the period, in order
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - {name: name, in: query, description: Only this dimension, schema: {type: string}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/page_limit"
      responses:
        200: {description: The values, content: {application/json: {schema: {$ref: "#/components/schemas/Dimensions"}}}}
  /api/v1/paths/{path}/groups:
    get:
      summary: A league table of one dimension's values, by default with the highest p99 first
      parameters:
        - $ref: "#/components/parameters/path"
        - {name: by, in: query, required: true, description: A dimension's name, schema: {type: string}}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/search"
        - {name: rank, in: query, description: "By the percentile, by loss, or by the percentile's change", schema: {enum: [latency, loss, change], default: latency}}
        - {name: percentile, in: query, schema: {type: number, minimum: 0, maximum: 100, default: 99}}
        - $ref: "#/components/parameters/before_from"
        - $ref: "#/components/parameters/before_to"
        - {name: sort, in: query, description: "With `rank=latency`, one of the percentiles takes the place of `percentile`", schema: {enum: [rank, p50, p90, p99, p999, count, min, max, value], default: rank}}
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/page_limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The groups, content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}, text/csv: {}}}
  /api/v1/paths/{path}/tail:
    get:
      summary: Why was it slow? What sets the slowest 1% and 0.1% apart
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
      responses:
        200: {description: The attribution, content: {application/json: {schema: {$ref: "#/components/schemas/Tail"}}}}
  /api/v1/paths/{path}/journeys:
    get:
      summary: The journeys in a region of time and latency
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - {name: min_ns, in: query, description: The least latency of `hop`, schema: {type: integer}}
        - {name: max_ns, in: query, description: The greatest, schema: {type: integer}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/Status"}}
        - name: order
          in: query
          description: "`slowest` goes by `hop`, and leaves out journeys that lack it. Lost and filtered journeys have no total, and come newest first"
          schema: {enum: [slowest, newest], default: slowest}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The journeys, content: {application/json: {schema: {$ref: "#/components/schemas/Journeys"}}, text/csv: {}}}
  /api/v1/journeys:
    get:
      summary: The journeys that had an ID at any step, or have some values, or both; newest first. Without `from` and `to`, of any time
      parameters:
        - {name: id, in: query, description: "A whole ID, or some of its parts. Needed unless there is a `where`", schema: {type: string}}
        - {name: where, in: query, description: "FIELD=VALUE, of a field or a dimension. May be repeated", schema: {type: array, items: {type: string}}}
        - {name: path, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The journeys, content: {application/json: {schema: {$ref: "#/components/schemas/FoundJourneys"}}, text/csv: {}}}
  /api/v1/journeys/{key}:
    get:
      summary: One journey, with its fan-out siblings and the typical journey of its time
      parameters: [{$ref: "#/components/parameters/key"}]
      responses:
        200: {description: The journey, content: {application/json: {schema: {$ref: "#/components/schemas/JourneyDetail"}}}}
  /api/v1/journeys/{key}/messages:
    get:
      summary: A journey's messages, decoded from the rolling capture, or why they cannot be had
      parameters: [{$ref: "#/components/parameters/key"}]
      responses:
        200: {description: The messages, content: {application/json: {schema: {$ref: "#/components/schemas/Messages"}}}}
  /api/v1/journeys/{key}/packets:
    get:
      summary: A journey's packets. 410 when they have aged out, 404 when they were never kept, 422 when the margin holds too many
      parameters:
        - $ref: "#/components/parameters/key"
        - name: margin_ns
          in: query
          description: Also all other packets from this long before the journey to this long after
          schema: {type: integer, minimum: 0, maximum: 10000000000, default: 0}
      responses:
        200: {description: A nanosecond pcapng, content: {application/x-pcapng: {}}}
  /api/v1/journeys/{key}/state:
    get:
      summary: The providers' state at a journey's first step. 410 when no state is kept of that time
      parameters:
        - $ref: "#/components/parameters/key"
        - {name: attributes, in: query, description: A name or a glob; by default all, schema: {type: string}}
      responses:
        200: {description: The state, content: {application/json: {schema: {$ref: "#/components/schemas/JourneyState"}}}}
  /api/v1/journeys/{key}/orders:
    get:
      summary: The orders that have one of a journey's steps as a message
      parameters: [{$ref: "#/components/parameters/key"}]
      responses:
        200: {description: The orders, content: {application/json: {schema: {$ref: "#/components/schemas/JourneyOrders"}}}}
  /api/v1/orders:
    get:
      summary: The orders that began in a period, newest first. With `id` and no period, those of any time
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: id, in: query, description: "Any of an order's IDs, the venue's, or its parent", schema: {type: string}}
        - {name: outcome, in: query, schema: {enum: [open, filled, cancelled, rejected, expired]}}
        - {name: stream, in: query, schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: symbol, in: query, schema: {type: string}}
        - {name: sort, in: query, schema: {enum: [time, ack, first_fill, quantity, filled, symbol], default: time}}
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: A page of orders, content: {application/json: {schema: {$ref: "#/components/schemas/Orders"}}, text/csv: {}}}
  /api/v1/orders/{order}:
    get:
      summary: One order, with its first 10,000 messages
      parameters:
        - $ref: "#/components/parameters/order_key"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The order, content: {application/json: {schema: {$ref: "#/components/schemas/OrderDetail"}}, text/csv: {}}}
  /api/v1/orders/{order}/journeys:
    get:
      summary: The stored journeys that have one of an order's messages as a step, oldest first
      parameters:
        - $ref: "#/components/parameters/order_key"
      responses:
        200: {description: The journeys, content: {application/json: {schema: {$ref: "#/components/schemas/Journeys"}}}}
  /api/v1/paths/{path}/cost:
    get:
      summary: Fill ratio and reject rate by band of latency, for a path that ends in an order. 422 if `keep` or retention left only some of its journeys
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/hop"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The bands that have journeys, content: {application/json: {schema: {$ref: "#/components/schemas/Cost"}}, text/csv: {}}}
  /api/v1/rpc:
    post:
      summary: JSON-RPC 2.0 over the state history; docs/state.md has the methods. 404 when no state is kept
      requestBody:
        content: {application/json: {schema: {type: [object, array]}}}
      responses:
        200: {description: "The response or responses, errors included", content: {application/json: {}}}
        204: {description: The request held only notifications}
  /api/v1/journeys/{key}/calls:
    get:
      summary: The calls that a thread made during one of a journey's software hops, or why they cannot be had
      parameters:
        - $ref: "#/components/parameters/key"
        - {name: hop, in: query, description: Counting from 0, schema: {type: integer, default: 0}}
      responses:
        200: {description: The calls, content: {application/json: {schema: {$ref: "#/components/schemas/HopCalls"}}}}
  /api/v1/paths/{path}/compare:
    get:
      summary: Two periods, or two values of a dimension such as `build`, compared hop by hop
      parameters:
        - $ref: "#/components/parameters/path"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/before_from"
        - $ref: "#/components/parameters/before_to"
        - $ref: "#/components/parameters/threshold"
        - name: before_where
          in: query
          description: Takes the place of `where` on the side before, whose period is then by default the same
          schema: {type: array, items: {type: string}}
      responses:
        200: {description: The comparison, content: {application/json: {schema: {$ref: "#/components/schemas/HopComparison"}}}}
  /api/v1/calls:
    get:
      summary: The call tree of a period, from the tap datagrams in the rolling capture
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/build"
        - $ref: "#/components/parameters/root"
      responses:
        200: {description: The tree, content: {application/json: {schema: {$ref: "#/components/schemas/Calls"}}}}
  /api/v1/calls/compare:
    get:
      summary: The calls of two periods or two builds, compared by call path. Without `root`, the busiest repeated function is taken
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/build"
        - $ref: "#/components/parameters/root"
        - $ref: "#/components/parameters/before_from"
        - $ref: "#/components/parameters/before_to"
        - $ref: "#/components/parameters/threshold"
        - {name: before_build, in: query, description: "The build before, whose period is then by default the same", schema: {type: string}}
      responses:
        200: {description: The comparison, content: {application/json: {schema: {$ref: "#/components/schemas/CallComparison"}}}}
  /api/v1/feeds:
    get:
      summary: Each stream's health since the start
      parameters: [{$ref: "#/components/parameters/format"}]
      responses:
        200: {description: The streams, content: {application/json: {schema: {$ref: "#/components/schemas/Feeds"}}, text/csv: {}}}
  /api/v1/channels:
    get:
      summary: Each channel's health and lines in the period, worst first. Without the database, since the start
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: stream, in: query, schema: {type: string}}
        - {name: channel, in: query, description: Only those with exactly this name, schema: {type: string}}
        - {name: search, in: query, description: "Part of a name or of a line's address, in any letter case", schema: {type: string}}
        - name: sort
          in: query
          schema: {enum: [worst, line_gaps, line_missing, last, packets, messages, copies, gaps, missing, filled_gaps, restarts, resends, stale_periods, own_missing, name], default: worst}
        - $ref: "#/components/parameters/direction"
        - $ref: "#/components/parameters/offset"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The channels, content: {application/json: {schema: {$ref: "#/components/schemas/Channels"}}, text/csv: {}}}
  /api/v1/incidents:
    get:
      summary: Gaps, restarts, microbursts, TCP trouble and drops that overlap the period; newest first
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: stream, in: query, schema: {type: string}}
        - {name: channel, in: query, description: "Empty for those that are not of one channel", schema: {type: string}}
        - {name: line, in: query, description: "Empty for those that are not of one line, such as a gap that no line filled", schema: {type: string}}
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/IncidentKind"}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The incidents, content: {application/json: {schema: {$ref: "#/components/schemas/Incidents"}}, text/csv: {}}}
  /api/v1/system:
    get:
      summary: Sources, tap senders, clocks, the store and the rolling capture, now
      responses:
        200: {description: The system, content: {application/json: {schema: {$ref: "#/components/schemas/System"}}}}
  /api/v1/ledger:
    get:
      summary: Where every packet, message, event and journey since the start has gone
      parameters: [{$ref: "#/components/parameters/format"}]
      responses:
        200: {description: The ledger, content: {application/json: {schema: {$ref: "#/components/schemas/Ledger"}}, text/csv: {}}}
  /api/v1/clocks:
    get:
      summary: What causality says of each tap host's clock minus the wire's, over time
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/points"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The bounds, content: {application/json: {schema: {$ref: "#/components/schemas/Clocks"}}, text/csv: {}}}
  /api/v1/report:
    get:
      summary: The figures of the report, which docs/report.md describes. Needs the database
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: day, in: query, description: "In place of from and to: today, yesterday, or a date such as 2026-05-28", schema: {type: string}}
        - {name: zone, in: query, description: "Of the day and of the page's times, such as Europe/London", schema: {type: string, default: UTC}}
        - {name: clock_limit, in: query, description: What clocks are held to, schema: {type: string, default: 100us}}
        - {name: rows, in: query, description: The most in each list of the worst, schema: {type: integer, minimum: 1, maximum: 100000, default: 10}}
      responses:
        200: {description: The figures, content: {application/json: {schema: {type: object}}}}
  /api/v1/report.html:
    get:
      summary: The report as one page to save. Needs the database
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - {name: day, in: query, description: "In place of from and to: today, yesterday, or a date such as 2026-05-28", schema: {type: string}}
        - {name: zone, in: query, description: "Of the day and of the page's times, such as Europe/London", schema: {type: string, default: UTC}}
        - {name: clock_limit, in: query, description: What clocks are held to, schema: {type: string, default: 100us}}
        - {name: rows, in: query, description: The most in each list of the worst, schema: {type: integer, minimum: 1, maximum: 100000, default: 10}}
      responses:
        200: {description: The page, content: {text/html: {}}}
  /api/v1/alerts:
    get:
      summary: Every rule's state, and the alerts that are firing. Needs no database
      parameters:
        - {name: values, in: query, description: "How many of the worst values to list for each rule with `by`. A hub lists 50", schema: {type: integer, minimum: 1, default: 50}}
        - {name: id, in: query, description: A firing alert to list even if it is not among those, schema: {type: string}}
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The alerts, content: {application/json: {schema: {$ref: "#/components/schemas/Alerts"}}, text/csv: {}}}
  /api/v1/alerts/history:
    get:
      summary: The firings that overlap the period (by default, all time); newest first
      parameters:
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/format"
      responses:
        200: {description: The firings, content: {application/json: {schema: {$ref: "#/components/schemas/AlertHistory"}}, text/csv: {}}}
  /api/v1/silences:
    get:
      summary: The silences that have not ended
      parameters: [{$ref: "#/components/parameters/format"}]
      responses:
        200: {description: The silences, content: {application/json: {schema: {$ref: "#/components/schemas/Silences"}}, text/csv: {}}}
    post:
      summary: Adds a silence, which needs either `duration` or `ends_ns`. Needs the operator role
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [name]
              properties:
                name: {type: string, description: "An alert's name, or * for all"}
                subject: {type: string}
                starts_ns: {$ref: "#/components/schemas/Instant"}
                ends_ns: {$ref: "#/components/schemas/Instant"}
                duration: {type: string, description: Such as 2h}
                comment: {type: string}
      responses:
        201: {description: The new silence, content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}}
  /api/v1/silences/{id}:
    delete:
      summary: Ends a silence. Needs the operator role
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        200: {description: The silences that remain, content: {application/json: {schema: {$ref: "#/components/schemas/Silences"}}}}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    session: {type: apiKey, in: cookie, name: hopstitch_session}
  parameters:
    path: {name: path, in: path, required: true, schema: {type: string}}
    key: {name: key, in: path, required: true, description: A journey's `key`, schema: {type: string}}
    order_key: {name: order, in: path, required: true, description: An order's `key`, schema: {type: string}}
    from: {name: from, in: query, description: "An instant; or a duration before `to`, such as -15m", schema: {type: string}}
    to: {name: to, in: query, description: An instant. By default the end of the data, schema: {type: string}}
    hop: {name: hop, in: query, description: "Hop n runs from step n to step n + 1, counting from 0. Or `FROM->TO` by the steps' names, or `total`", schema: {type: string, default: total}}
    where:
      name: where
      in: query
      description: DIMENSION=VALUE. May be repeated, once for each dimension
      schema: {type: array, items: {type: string}}
    before_from: {name: before_from, in: query, description: "As `from`, for the side before. By default that is the period just before", schema: {type: string}}
    before_to: {name: before_to, in: query, description: "As `to`, for the side before", schema: {type: string}}
    threshold: {name: threshold, in: query, description: "The smallest change that decides a verdict, such as 5% or 50ns", schema: {type: string, default: 1%}}
    build: {name: build, in: query, description: Only processes with this build label, schema: {type: string}}
    root: {name: root, in: query, description: A function or scope. Only its invocations count, schema: {type: string}}
    points: {name: points, in: query, description: The most steps of time, schema: {type: integer, minimum: 2, maximum: 2000, default: 300}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    page_limit: {name: limit, in: query, description: "By default the whole list, which is refused if it has over 100,000 rows", schema: {type: integer, minimum: 1, maximum: 1000}}
    offset: {name: offset, in: query, description: The rows to pass over, schema: {type: integer, minimum: 0, maximum: 1000000000, default: 0}}
    search: {name: search, in: query, description: "Part of a value, in any letter case", schema: {type: string}}
    direction: {name: order, in: query, description: "By default names ascend, and all else descends", schema: {enum: [ascending, descending]}}
    format: {name: format, in: query, description: "`csv` downloads the answer's table", schema: {enum: [json, csv], default: json}}
  schemas:
    Error: {type: object, properties: {error: {type: string, description: "One line, with the cause and the remedy"}}}
    Instant: {type: string, pattern: "^-?[0-9]+$"}
    MaybeInstant: {type: [string, "null"], pattern: "^-?[0-9]+$"}
    MaybeNumber: {type: [integer, "null"]}
    MaybeText: {type: [string, "null"]}
    ErrorBar: {type: [integer, "null"], description: "Plus or minus, in ns. 0 on one clock; null where a clock's error is unknown"}
    Coarse: {type: boolean, description: "Stamped at poll time, and to be labelled so wherever it shows"}
    Inferred: {type: boolean, description: "Has a link by `match: last_before`, and to be labelled so wherever it shows"}
    Counters: {type: object, additionalProperties: {type: integer}, description: The meanings are in the config's `counters`}
    Total: {type: integer, description: "The rows of the whole list, after `search`"}
    More: {type: boolean, description: Rows follow this page}
    Status: {enum: [complete, partial, filtered, lost]}
    Source: {enum: [memory, database], description: "`memory` holds the last minutes, and of their journeys only the slowest"}
    Latency:
      type: object
      description: All but the count are null when it is 0
      properties:
        count: {type: integer}
        min_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p50_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p90_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p99_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p999_ns: {$ref: "#/components/schemas/MaybeNumber"}
        max_ns: {$ref: "#/components/schemas/MaybeNumber"}
    Hop:
      type: object
      properties:
        from: {type: string}
        to: {type: string}
        latency: {$ref: "#/components/schemas/Latency"}
        mean_ns: {$ref: "#/components/schemas/MaybeNumber"}
        share: {type: [number, "null"], description: "Its mean over the sum of the hops' means; null for the total"}
        rate: {type: number, description: A second}
        coarse: {$ref: "#/components/schemas/Coarse"}
        inferred: {$ref: "#/components/schemas/Inferred"}
        error_ns: {$ref: "#/components/schemas/ErrorBar"}
    Period:
      type: object
      description: What an answer covers, which is the period asked for widened to whole steps
      properties:
        from: {$ref: "#/components/schemas/Instant"}
        to: {$ref: "#/components/schemas/Instant"}
        step_ns: {type: integer}
        source: {$ref: "#/components/schemas/Source"}
    Origin:
      type: [object, "null"]
      description: Where an event was seen. Host, process, thread and build are null on the wire
      properties:
        clock: {type: string}
        host: {$ref: "#/components/schemas/MaybeText"}
        process: {$ref: "#/components/schemas/MaybeText"}
        thread: {$ref: "#/components/schemas/MaybeText"}
        build: {$ref: "#/components/schemas/MaybeText"}
        software: {type: boolean, description: A tap mark}
        offset_ns: {type: integer, description: What the config added to its time}
        coarse: {$ref: "#/components/schemas/Coarse"}
        error_ns: {$ref: "#/components/schemas/ErrorBar"}
    Healthz:
      type: object
      properties:
        status: {enum: [ok, degraded, stalled]}
        problems: {type: array, items: {enum: [engine, source, database]}}
    Session:
      type: object
      properties:
        login_required: {type: boolean, description: "False when no user or token exists: every caller is then an operator"}
        user: {$ref: "#/components/schemas/MaybeText"}
        role: {type: [string, "null"], description: "`viewer` or `operator`; null until logged in"}
    JourneyState:
      type: object
      properties:
        time: {$ref: "#/components/schemas/Instant"}
        settled: {type: boolean, description: "False while a provider has not come that far, so that the values are still earlier ones"}
        values: {type: object, additionalProperties: {type: [number, string, "null"]}}
        missed:
          type: array
          description: When the providers had missed events before then. With any, the values may be wrong
          items:
            type: object
            properties:
              cause: {type: string, description: As docs/state.md lists them}
              begin: {$ref: "#/components/schemas/Instant"}
              end: {type: [string, "null"], description: Null while it lasts}
    Config:
      type: object
      properties:
        name: {type: string}
        version: {type: string}
        replay: {type: boolean}
        state: {type: boolean, description: Whether /api/v1/rpc has a state history to answer from}
        hub: {type: boolean, description: "It shows every shard's appliances, and captures nothing"}
        streams:
          type: array
          items:
            type: object
            properties: {name: {type: string}, protocol: {type: string}, orders: {type: boolean}, lines: {type: array, items: {type: string}}}
        paths:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              timeout_ns: {type: integer}
              keep: {enum: [all, notable, none]}
              dimensions: {type: array, items: {type: string}}
              fields: {type: array, items: {type: string}}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    stream: {type: string, description: The first of `streams`}
                    streams: {type: array, description: In config order, items: {type: string}}
                    kind: {enum: [wire, software]}
                    selective: {type: boolean}
                    fanout: {type: boolean}
                    inferred: {type: boolean, description: "It has `match: last_before`"}
                    origin: {$ref: "#/components/schemas/Origin"}
        counters:
          type: object
          description: "For each set (source, packet, layer, stream, feed, channel, line, path, ...), each counter's meaning"
          additionalProperties: {type: object, additionalProperties: {type: string}}
    Summary:
      type: object
      additionalProperties: true
      properties:
        sources: {type: array, items: {type: object, required: [name, driver, timestamps, packets, dropped]}}
        streams: {type: array, items: {type: object, required: [name, messages, channels]}}
        paths: {type: array, items: {type: object, required: [name, journeys, orphans, hops, total]}}
    Live:
      type: object
      properties:
        time: {$ref: "#/components/schemas/MaybeInstant"}
        span:
          type: [object, "null"]
          description: The first and last seconds that have data, stored or in memory. Null until there is any
          properties: {from: {$ref: "#/components/schemas/Instant"}, to: {$ref: "#/components/schemas/Instant"}}
        end: {$ref: "#/components/schemas/Instant", description: "The default `to`: now when live, the end of the capture in a replay"}
        state: {enum: [live, replaying, replayed]}
        window_ns: {type: integer, description: "What `paths` covers: ten seconds when live, with the late journeys that finished in them; all of a replay"}
        shards:
          type: [array, "null"]
          description: Null except on a hub. While one is down, `database` is too, and `paths` is empty
          items:
            type: object
            properties:
              name: {type: string}
              up: {type: boolean}
              problem: {$ref: "#/components/schemas/MaybeText"}
              appliances: {type: array, items: {type: string}}
              silent: {type: array, description: Those of them that have captured live and are storing nothing now, items: {type: string}}
        config:
          type: [object, "null"]
          description: Null on a hub
          properties:
            reloads: {type: integer, description: "Those that were applied. When it changes, so may `/config`"}
            refused: {$ref: "#/components/schemas/MaybeInstant", description: "When the latest reload was refused, or null if it was not"}
            error: {$ref: "#/components/schemas/MaybeText", description: Why}
            needs_restart: {type: array, description: Top-level keys whose changes are not in force, items: {type: string}}
        database: {type: object, properties: {up: {type: boolean}, error: {$ref: "#/components/schemas/MaybeText"}}}
        paths:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              journeys: {$ref: "#/components/schemas/Counters"}
              hops: {type: array, items: {$ref: "#/components/schemas/Hop"}}
              total: {$ref: "#/components/schemas/Hop"}
              matches:
                type: array
                description: "For each step with `match: last_before`, its events since the start. Empty on a hub"
                items:
                  type: object
                  properties:
                    step: {type: string}
                    matched: {type: integer}
                    unmatched: {type: integer, description: Those that had nothing to follow}
                    unmatched_share: {type: [number, "null"]}
        streams:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              messages: {type: integer}
              rate: {type: number}
              gaps: {type: integer}
              missing: {type: integer}
              stale: {type: boolean}
              stale_channels: {type: integer}
        capture: {type: [object, "null"], description: Null on a hub, properties: {packets: {type: integer}, rate: {type: number}, dropped: {type: integer, description: All of the appliance's own drops}}}
        clocks: {type: array, items: {$ref: "#/components/schemas/Clock"}}
        alerts: {type: array, description: "Those that are firing, no-data alerts and conditions included", items: {$ref: "#/components/schemas/Alert"}}
        unlisted_alerts: {$ref: "#/components/schemas/UnlistedAlerts"}
    Series:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        coarse: {$ref: "#/components/schemas/Coarse"}
        inferred: {$ref: "#/components/schemas/Inferred"}
        error_ns: {$ref: "#/components/schemas/ErrorBar"}
        points:
          type: array
          description: Only the steps that have data
          items: {type: object, properties: {time: {$ref: "#/components/schemas/Instant"}, latency: {$ref: "#/components/schemas/Latency"}}}
    Heatmap:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        edges_ns: {type: array, items: {type: integer}, description: "Row n is from edge n up to edge n + 1. Ascending, about evenly on a log scale; may be negative"}
        columns:
          type: array
          description: Only the steps that have data
          items: {type: object, properties: {time: {$ref: "#/components/schemas/Instant"}, counts: {type: array, items: {type: integer}}}}
    Curve:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        count: {type: integer}
        points: {type: array, items: {type: object, properties: {percentile: {type: number}, latency_ns: {type: integer}}}}
    Hops:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        hops: {type: array, items: {$ref: "#/components/schemas/Hop"}}
        total: {$ref: "#/components/schemas/Hop"}
    Dimensions:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        dimensions:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              total: {$ref: "#/components/schemas/Total"}
              offset: {type: integer}
              more: {$ref: "#/components/schemas/More"}
              values: {type: array, items: {type: string}}
    Groups:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        total: {$ref: "#/components/schemas/Total"}
        offset: {type: integer}
        more: {$ref: "#/components/schemas/More"}
        rank: {enum: [latency, loss, change]}
        percentile: {type: number}
        before: {type: [object, "null"], properties: {period: {$ref: "#/components/schemas/Period"}}}
        least_samples: {type: integer, description: What a value needs to be ranked}
        ranked: {type: integer, description: How many of `total` have that}
        groups:
          type: array
          items:
            type: object
            properties:
              value: {$ref: "#/components/schemas/MaybeText"}
              latency: {$ref: "#/components/schemas/Latency"}
              place: {type: [integer, "null"], description: "From 1, the worst. Null with too few samples, or in a search"}
              enough: {type: boolean, description: Whether it has the samples to be ranked}
              latency_ns: {type: [integer, "null"], description: At `percentile`}
              journeys: {type: [integer, "null"], description: "With `rank=loss`: all but those filtered, or lost to `capture_ended` or `own_drop`"}
              lost: {type: [integer, "null"], description: Of those}
              loss: {type: [number, "null"], description: Their share}
              before_count: {type: [integer, "null"], description: "With `rank=change`: its samples in the period before"}
              before_ns: {$ref: "#/components/schemas/MaybeNumber"}
              change: {type: [number, "null"], description: 0.5 is half as slow again}
    Tail:
      type: object
      properties:
        journeys: {type: integer, description: Those that reached the last step}
        median_ns: {$ref: "#/components/schemas/MaybeNumber"}
        sampled: {type: boolean}
        tails:
          type: array
          items:
            type: object
            properties:
              percent: {type: number}
              journeys: {type: integer}
              threshold_ns: {type: integer}
              mean_ns: {type: integer}
              excess_ns: {type: integer, description: Their mean over the median}
              hops:
                type: array
                items:
                  type: object
                  properties:
                    from: {type: string}
                    to: {type: string}
                    median_ns: {$ref: "#/components/schemas/MaybeNumber"}
                    excess_ns: {type: integer}
                    share: {type: number}
              unattributed: {type: object, properties: {excess_ns: {type: integer}, share: {type: number}}}
              dimensions:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    value: {type: string}
                    slow: {type: integer}
                    rest: {type: integer}
                    slow_share: {type: number}
                    rest_share: {type: number}
                    excess_share: {type: number, description: Of the tail's excess over the median}
                    hop: {type: [object, "null"], properties: {from: {type: string}, to: {type: string}}}
              incidents:
                type: array
                items:
                  type: object
                  properties:
                    kind: {$ref: "#/components/schemas/IncidentKind"}
                    slow: {type: integer}
                    rest: {type: integer}
                    slow_share: {type: number}
                    rest_share: {type: number}
                    over_represented: {type: boolean}
    Journey:
      type: object
      properties:
        key: {type: string, description: Stable and safe in a URL}
        path: {type: string}
        id: {type: string, description: The first step's}
        time: {$ref: "#/components/schemas/Instant"}
        status: {$ref: "#/components/schemas/Status"}
        reason: {type: [string, "null"], description: "If lost or partial: tap_ring_full, tap_datagram_lost, feed_gap, mirror_loss, own_drop, clock_fault, capture_ended or no_reply"}
        total_ns: {$ref: "#/components/schemas/MaybeNumber"}
        error_ns: {$ref: "#/components/schemas/ErrorBar"}
        coarse: {$ref: "#/components/schemas/Coarse"}
        inferred: {$ref: "#/components/schemas/Inferred"}
        dimensions: {type: object, additionalProperties: {$ref: "#/components/schemas/MaybeText"}}
        fields: {type: object, additionalProperties: {$ref: "#/components/schemas/MaybeText"}}
        steps:
          type: array
          description: Every step of the path
          items:
            type: object
            properties:
              name: {type: string}
              id: {$ref: "#/components/schemas/MaybeText"}
              time: {$ref: "#/components/schemas/MaybeInstant"}
              offset_ns: {$ref: "#/components/schemas/MaybeNumber", description: Since the first step}
              hop_ns: {$ref: "#/components/schemas/MaybeNumber", description: Since the step before}
              error_ns: {$ref: "#/components/schemas/ErrorBar", description: Of that hop}
              inferred: {type: boolean, description: "It was reached by `match: last_before`"}
              correction_ns: {type: integer, description: What clock correction added to its time}
              origin: {$ref: "#/components/schemas/Origin"}
    Order:
      type: object
      description: Quantities and prices are decimal text
      properties:
        key: {type: string, description: Safe in a URL}
        appliance: {type: string}
        time: {$ref: "#/components/schemas/Instant", description: "Of its first message"}
        stream: {type: string}
        session: {type: string}
        id: {$ref: "#/components/schemas/MaybeText", description: "The first"}
        last_id: {$ref: "#/components/schemas/MaybeText"}
        venue_id: {$ref: "#/components/schemas/MaybeText"}
        parent: {$ref: "#/components/schemas/MaybeText"}
        symbol: {$ref: "#/components/schemas/MaybeText"}
        side: {$ref: "#/components/schemas/MaybeText"}
        price: {$ref: "#/components/schemas/MaybeText"}
        quantity: {$ref: "#/components/schemas/MaybeText"}
        filled: {$ref: "#/components/schemas/MaybeText"}
        average_price: {$ref: "#/components/schemas/MaybeText"}
        outcome: {enum: [open, filled, cancelled, rejected, expired]}
        reason: {$ref: "#/components/schemas/MaybeText"}
        sent: {$ref: "#/components/schemas/MaybeInstant", description: "Null if its sending was not seen"}
        ack_ns: {$ref: "#/components/schemas/MaybeNumber"}
        first_fill_ns: {$ref: "#/components/schemas/MaybeNumber"}
        ended: {$ref: "#/components/schemas/MaybeInstant"}
        messages: {type: integer}
        fills: {type: integer}
        replaces: {type: integer}
        unseen: {description: "What was missed of it, if anything", anyOf: [{enum: [sending, messages, possibly, forgotten]}, {type: "null"}]}
    StorageGaps:
      type: array
      description: When the database lacks what was captured
      items:
        type: object
        properties:
          cause: {enum: [retention, dropped]}
          from: {$ref: "#/components/schemas/MaybeInstant"}
          to: {$ref: "#/components/schemas/MaybeInstant"}
          appliance: {type: string}
    Orders:
      type: object
      properties:
        orders: {type: array, items: {$ref: "#/components/schemas/Order"}}
        total: {$ref: "#/components/schemas/Total"}
        offset: {type: integer}
        more: {$ref: "#/components/schemas/More"}
        gaps: {$ref: "#/components/schemas/StorageGaps"}
    JourneyOrders:
      type: object
      properties:
        orders: {type: array, items: {$ref: "#/components/schemas/Order"}}
    OrderDetail:
      type: object
      properties:
        order: {$ref: "#/components/schemas/Order"}
        ids: {type: array, items: {type: string}}
        messages:
          type: array
          items:
            type: object
            properties:
              number: {type: integer}
              time: {$ref: "#/components/schemas/Instant"}
              role: {type: string}
              from_client: {type: boolean}
              type: {$ref: "#/components/schemas/MaybeText", description: "As on the wire"}
              id: {$ref: "#/components/schemas/MaybeText"}
              previous_id: {$ref: "#/components/schemas/MaybeText"}
              execution_id: {$ref: "#/components/schemas/MaybeText"}
              quantity: {$ref: "#/components/schemas/MaybeText", description: "The message's own: a fill's is its size"}
              price: {$ref: "#/components/schemas/MaybeText"}
              order_quantity: {$ref: "#/components/schemas/MaybeText", description: "The order's, after this message"}
              filled: {$ref: "#/components/schemas/MaybeText", description: "The order's, after this message"}
              reason: {$ref: "#/components/schemas/MaybeText"}
              seq: {$ref: "#/components/schemas/MaybeText"}
              connection: {$ref: "#/components/schemas/MaybeText"}
    Cost:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        gaps: {$ref: "#/components/schemas/StorageGaps"}
        bands:
          type: array
          items:
            type: object
            properties:
              from_ns: {$ref: "#/components/schemas/MaybeNumber"}
              to_ns: {$ref: "#/components/schemas/MaybeNumber", description: "Not included"}
              orders: {type: integer, description: "The sum of open, unseen and counted"}
              open: {type: integer}
              unseen: {type: integer, description: "Not seen whole, or perhaps not"}
              counted: {type: integer, description: "Ended and seen whole. All that follows is of these"}
              rejected: {type: integer}
              quantity: {type: number}
              filled: {type: number}
              fill_ratio: {type: [number, "null"], description: filled over quantity}
              reject_rate: {type: [number, "null"], description: rejected over counted}
              unmatched: {type: integer, description: "Journeys that ended in no stored order"}
              error_ns: {$ref: "#/components/schemas/ErrorBar"}
              coarse: {$ref: "#/components/schemas/Coarse"}
              inferred: {$ref: "#/components/schemas/Inferred"}
    Journeys:
      type: object
      properties:
        source: {$ref: "#/components/schemas/Source"}
        more: {type: boolean, description: The limit cut the list short}
        journeys: {type: array, items: {$ref: "#/components/schemas/Journey"}}
    FoundJourneys:
      type: object
      properties:
        source: {$ref: "#/components/schemas/Source"}
        more: {type: boolean, description: The limit cut the list short}
        journeys: {type: array, items: {$ref: "#/components/schemas/Journey"}}
        gaps:
          type: array
          description: The periods in which the database may lack journeys that would match
          items:
            type: object
            properties:
              cause: {enum: [keep, fields, retention, dropped, unfinished]}
              meaning: {type: string}
              path: {$ref: "#/components/schemas/MaybeText"}
              appliance: {type: string}
              from: {$ref: "#/components/schemas/MaybeInstant"}
              to: {$ref: "#/components/schemas/MaybeInstant"}
    JourneyDetail:
      type: object
      properties:
        journey: {$ref: "#/components/schemas/Journey"}
        siblings: {type: array, items: {$ref: "#/components/schemas/Journey"}}
        sibling_count: {type: integer, description: "Of all its siblings, though only 1,000 are listed"}
        typical: {$ref: "#/components/schemas/Hops", description: The minutes around the journey}
        incidents: {type: array, description: On its streams while it ran, items: {$ref: "#/components/schemas/Incident"}}
        incident_count: {type: integer, description: "Of them all, with a summarised one as the number that it stands for"}
        more_incidents: {type: boolean, description: Only the newest 100 are listed}
    Messages:
      type: object
      properties:
        outcome: {enum: [found, partial, aged_out, not_found, too_large, busy, disabled]}
        message: {type: string, description: One line for people}
        warnings: {type: array, items: {type: string}}
        packets: {type: integer}
        dropped_packets: {type: integer}
        steps:
          type: array
          items:
            type: object
            required: [name, found]
            properties:
              name: {type: string}
              found: {type: boolean}
              type: {$ref: "#/components/schemas/MaybeText"}
              fields: {type: [object, "null"], additionalProperties: {type: string}}
              frames: {type: array, items: {type: integer}, description: "Its packets, numbered as in the pcapng"}
    Peaks:
      type: array
      description: The most that any sliding window held. All zero where stamps are too coarse for the window
      items: {type: object, properties: {window_ns: {type: integer}, packets: {type: integer}, messages: {type: integer}, bits: {type: integer}}}
    Feeds:
      type: object
      properties:
        streams:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              protocol: {type: string}
              last: {$ref: "#/components/schemas/MaybeInstant"}
              stale: {type: boolean}
              coarse: {$ref: "#/components/schemas/Coarse"}
              feed: {$ref: "#/components/schemas/Counters"}
              decoding: {$ref: "#/components/schemas/Counters", description: "The set `stream`, with the TCP counters"}
              time_to_fill: {$ref: "#/components/schemas/Latency"}
              peaks: {$ref: "#/components/schemas/Peaks"}
              recent_peaks: {$ref: "#/components/schemas/Peaks"}
              channels: {type: integer, description: How many it has now}
              stale_channels: {type: integer}
              lines:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    counters: {$ref: "#/components/schemas/Counters"}
                    win_rate: {type: [number, "null"]}
                    lead: {$ref: "#/components/schemas/Latency", description: "The first line's time minus its own: positive when this line is ahead"}
    Channel:
      type: object
      properties:
        appliance: {type: string}
        stream: {type: string}
        name: {type: string}
        last: {$ref: "#/components/schemas/MaybeInstant", description: Its latest datagram in the period}
        stale: {type: boolean, description: "Now, whatever the period. Always false on a hub"}
        counters: {$ref: "#/components/schemas/Counters"}
        lines:
          type: array
          items:
            type: object
            properties:
              name: {$ref: "#/components/schemas/MaybeText", description: Null where the stream has no lines}
              address: {$ref: "#/components/schemas/MaybeText"}
              packets: {type: integer}
              counters: {$ref: "#/components/schemas/Counters"}
              win_rate: {type: [number, "null"]}
              lead:
                type: object
                description: >
                  The first line's time minus its own: positive when this line is ahead. The minimum and maximum reach
                  back to when the run first saw the channel
                properties:
                  count: {type: integer}
                  min_ns: {$ref: "#/components/schemas/MaybeNumber"}
                  mean_ns: {$ref: "#/components/schemas/MaybeNumber"}
                  max_ns: {$ref: "#/components/schemas/MaybeNumber"}
    Channels:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        total: {$ref: "#/components/schemas/Total"}
        offset: {type: integer}
        more: {$ref: "#/components/schemas/More"}
        totals:
          type: object
          description: "Of the whole list, not only this page"
          properties:
            troubled: {type: integer, description: "Channels that are stale, were silent, restarted, or missed anything on any line"}
            stale: {type: integer}
            counters: {$ref: "#/components/schemas/Counters"}
            lines: {$ref: "#/components/schemas/Counters"}
        left_out:
          type: [object, "null"]
          description: "Since the start, whatever the period. These count in their stream's figures only. Null on a hub"
          properties:
            unlisted_channels: {type: integer, description: "Destinations beyond the 4,096 that a stream lists"}
            evicted_channels: {type: integer, description: "Destinations forgotten because their table was full"}
        channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}
    IncidentKind:
      enum: [feed_gap, restart, stale, microburst, retransmission, zero_window, reset, mirror_loss, tap_ring_full, tap_datagram_lost, own_drop]
    Incident:
      type: object
      properties:
        kind: {$ref: "#/components/schemas/IncidentKind"}
        stream: {$ref: "#/components/schemas/MaybeText"}
        line: {$ref: "#/components/schemas/MaybeText"}
        begin: {$ref: "#/components/schemas/Instant"}
        end: {$ref: "#/components/schemas/Instant"}
        filled: {$ref: "#/components/schemas/MaybeInstant"}
        first: {type: string, description: A sequence number}
        count: {type: integer, description: "Sequence numbers, bytes, marks, datagrams or packets; for a microburst, bits a second"}
        channel: {$ref: "#/components/schemas/MaybeText"}
        incidents: {type: integer, description: "How many it stands for. Above 1 it spans them all, and `count` is their sum, or for microbursts their peak"}
    Incidents:
      type: object
      properties:
        source: {$ref: "#/components/schemas/Source"}
        more: {type: boolean}
        total: {type: integer, description: "Of all that match, with a summarised one as the number that it stands for"}
        incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
    Clock:
      type: object
      properties:
        host: {type: string}
        low_ns: {$ref: "#/components/schemas/MaybeNumber"}
        high_ns: {$ref: "#/components/schemas/MaybeNumber"}
        fault: {type: boolean}
        faults: {type: integer}
        correction_ns: {type: integer}
    Clocks:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        points:
          type: array
          description: By host, then time
          items:
            type: object
            properties:
              host: {type: string}
              time: {$ref: "#/components/schemas/Instant"}
              low_ns: {$ref: "#/components/schemas/MaybeNumber"}
              high_ns: {$ref: "#/components/schemas/MaybeNumber"}
              fault: {type: boolean}
    System:
      type: object
      properties:
        time: {$ref: "#/components/schemas/MaybeInstant"}
        started: {$ref: "#/components/schemas/Instant"}
        sources:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              driver: {type: string}
              timestamps: {type: string}
              coarse: {$ref: "#/components/schemas/Coarse"}
              error_ns: {$ref: "#/components/schemas/ErrorBar"}
              counters: {$ref: "#/components/schemas/Counters"}
        senders:
          type: array
          items:
            type: object
            properties:
              host: {type: string}
              process: {type: string}
              build: {type: string}
              pid: {type: integer}
              run: {type: string}
              stream: {type: string}
              clock_error_ns: {$ref: "#/components/schemas/ErrorBar"}
              last_heard: {$ref: "#/components/schemas/MaybeInstant"}
              system_counter: {type: boolean, description: "Its marks are timed with clock_gettime, for want of a usable TSC"}
              ended: {type: boolean, description: "The process has exited, so its silence is no fault"}
              datagrams: {type: integer}
              marks: {type: integer}
              ring_drops: {type: integer}
              lost_datagrams: {type: integer}
        clocks: {type: array, items: {$ref: "#/components/schemas/Clock"}}
        store:
          type: [object, "null"]
          properties:
            up: {type: boolean}
            error: {$ref: "#/components/schemas/MaybeText"}
            spool_bytes: {type: integer}
            spool_limit_bytes: {type: integer}
            database_bytes: {$ref: "#/components/schemas/MaybeNumber"}
            counters: {$ref: "#/components/schemas/Counters"}
        evidence:
          type: [object, "null"]
          description: The rolling capture; null when it is off
          properties:
            oldest: {$ref: "#/components/schemas/MaybeInstant"}
            bytes: {type: integer}
            pinned_bytes: {type: integer}
            limit_bytes: {type: integer}
            failing: {type: boolean, description: The latest write was refused}
            counters: {$ref: "#/components/schemas/Counters"}
        notifications:
          type: array
          description: Where alerts are sent
          items:
            type: object
            properties:
              name: {type: string}
              kind: {type: string}
              queued: {type: integer}
              last_error: {$ref: "#/components/schemas/MaybeText"}
              counters: {$ref: "#/components/schemas/Counters"}
        disk: {type: [object, "null"], description: Of the data directory, properties: {free_bytes: {type: integer}, total_bytes: {type: integer}}}
    Ledger:
      type: object
      properties:
        accounts:
          type: array
          description: In the order of the pipeline. An account's entries add up to its total
          items:
            type: object
            properties:
              stage: {enum: [capture, packets, decoding, messages, events, journeys, store]}
              name: {type: [string, "null"], description: "The source, stream or path"}
              total: {type: integer}
              balanced: {type: boolean}
              entries:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    count: {type: integer}
                    own_loss: {type: boolean, description: Lost by this appliance}
                    meaning: {type: string}
    Severity: {enum: [critical, warning, info]}
    RuleState: {enum: [ok, inactive, pending, no_data, firing]}
    Unit: {type: [string, "null"], description: "`ns`, `count`, `share` (0.015 is 1.5%) or `ratio`"}
    Value: {type: [number, "null"], description: In the `unit` beside it}
    WorstJourneys:
      type: array
      description: The worst comes first
      items:
        type: object
        properties:
          key: {type: string}
          id: {type: string}
          start_ns: {$ref: "#/components/schemas/Instant"}
          end_ns: {$ref: "#/components/schemas/Instant"}
          latency_ns: {$ref: "#/components/schemas/MaybeNumber"}
          status: {$ref: "#/components/schemas/Status"}
          reason: {$ref: "#/components/schemas/MaybeText"}
          kept: {type: boolean, description: "If not, the database does not have it"}
    Alert:
      type: object
      description: One alert, from firing to resolving
      properties:
        id: {type: string}
        kind: {enum: [rule, no_data, condition], description: A condition is trouble in the appliance itself}
        name: {type: string}
        severity: {$ref: "#/components/schemas/Severity"}
        state: {enum: [firing, resolved]}
        subject: {$ref: "#/components/schemas/MaybeText"}
        dimension: {type: [string, "null"], description: "Its rule's `by`"}
        dimension_value: {type: [string, "null"], description: Null also for the journeys that lack the dimension}
        metric: {$ref: "#/components/schemas/MaybeText"}
        path: {$ref: "#/components/schemas/MaybeText"}
        from_step: {$ref: "#/components/schemas/MaybeText"}
        to_step: {$ref: "#/components/schemas/MaybeText"}
        summary: {type: string, description: One line for people}
        since_ns: {$ref: "#/components/schemas/Instant"}
        fired_ns: {$ref: "#/components/schemas/Instant"}
        resolved_ns: {$ref: "#/components/schemas/MaybeInstant"}
        cause: {type: [string, "null"], description: "Why it ended: recovered, quiet, inactive, rule_changed or stopped"}
        unit: {$ref: "#/components/schemas/Unit"}
        threshold: {$ref: "#/components/schemas/Value"}
        fired_value: {$ref: "#/components/schemas/Value"}
        peak_value: {$ref: "#/components/schemas/Value"}
        last_value: {$ref: "#/components/schemas/Value"}
        coarse: {$ref: "#/components/schemas/Coarse"}
        inferred: {$ref: "#/components/schemas/Inferred"}
        silenced: {type: boolean}
        worst: {$ref: "#/components/schemas/WorstJourneys"}
    Rule:
      type: object
      properties:
        name: {type: string}
        description: {$ref: "#/components/schemas/MaybeText"}
        severity: {$ref: "#/components/schemas/Severity"}
        metric: {type: string}
        path: {$ref: "#/components/schemas/MaybeText"}
        by: {$ref: "#/components/schemas/MaybeText"}
        where: {type: [string, "null"], description: In words}
        from_step: {$ref: "#/components/schemas/MaybeText"}
        to_step: {$ref: "#/components/schemas/MaybeText"}
        unit: {$ref: "#/components/schemas/Unit"}
        above: {$ref: "#/components/schemas/Value"}
        clear: {$ref: "#/components/schemas/Value"}
        window_ns: {$ref: "#/components/schemas/MaybeNumber"}
        for_ns: {type: integer}
        state: {$ref: "#/components/schemas/RuleState"}
        fired: {type: integer}
        judged: {type: integer}
        subject_count: {type: integer}
        firing_count: {type: integer}
        unwatched: {type: integer, description: "Times that a subject found no room; with `by`, journeys that were not judged"}
        subjects:
          type: array
          description: "What it watches: paths, streams, hosts or senders. With `by`, the worst values"
          items:
            type: object
            properties:
              subject: {type: string}
              state: {$ref: "#/components/schemas/RuleState"}
              value: {$ref: "#/components/schemas/Value"}
              since_ns: {$ref: "#/components/schemas/MaybeInstant"}
              silenced: {type: boolean}
    UnlistedAlerts:
      type: object
      description: Firing alerts of rules with `by` that are left out, since others of their rule are worse
      properties:
        unsilenced: {type: integer}
        silenced: {type: integer}
    Alerts:
      type: object
      properties:
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        firing: {type: array, items: {$ref: "#/components/schemas/Alert"}}
        unlisted: {$ref: "#/components/schemas/UnlistedAlerts"}
        counters: {$ref: "#/components/schemas/Counters"}
    AlertHistory:
      type: object
      properties:
        source: {$ref: "#/components/schemas/Source"}
        more: {type: boolean}
        firings: {type: array, items: {$ref: "#/components/schemas/Alert"}}
    Difference:
      type: object
      properties:
        before_ns: {type: number}
        after_ns: {type: number}
        delta_ns: {type: number}
        low_ns: {type: number}
        high_ns: {type: number}
    HopDifference:
      type: object
      properties:
        before_ns: {type: number}
        after_ns: {type: number}
        delta_ns: {type: number}
        low_ns: {type: number}
        high_ns: {type: number}
        verdict: {enum: [regression, improvement, unchanged, too_few]}
    ComparedHop:
      type: object
      properties:
        from: {type: string}
        to: {type: string}
        total: {type: boolean}
        count_before: {type: integer}
        count_after: {type: integer}
        coarse: {$ref: "#/components/schemas/Coarse", description: On either side}
        inferred: {$ref: "#/components/schemas/Inferred"}
        error_ns: {$ref: "#/components/schemas/ErrorBar", description: The larger of the two sides'}
        p50: {oneOf: [{$ref: "#/components/schemas/HopDifference"}, {type: "null"}]}
        p99: {oneOf: [{$ref: "#/components/schemas/HopDifference"}, {type: "null"}]}
    HopChange:
      type: object
      properties:
        path: {type: array, items: {type: string}}
        from: {type: string}
        to: {type: string}
        total: {type: boolean}
        metric: {enum: [p50, p99]}
        cause: {enum: [slower, faster]}
        before_ns: {type: number}
        after_ns: {type: number}
        delta_ns: {type: number}
        low_ns: {type: number}
        high_ns: {type: number}
    ComparedPeriod:
      type: object
      properties:
        period: {$ref: "#/components/schemas/Period"}
        last: {$ref: "#/components/schemas/MaybeInstant", description: Where its data ends}
    HopComparison:
      type: object
      properties:
        verdict: {enum: [regression, improvement, unchanged]}
        confidence: {type: number}
        notes: {type: array, items: {type: string}}
        changes: {type: array, items: {$ref: "#/components/schemas/HopChange"}}
        paths: {type: array, items: {type: object, properties: {name: {type: string}, hops: {type: array, items: {$ref: "#/components/schemas/ComparedHop"}}}}}
        before: {$ref: "#/components/schemas/ComparedPeriod"}
        after: {$ref: "#/components/schemas/ComparedPeriod"}
    HopCall:
      type: object
      properties:
        name: {type: string}
        depth: {type: integer}
        begin_ns: {type: integer, description: Since the start of the hop}
        end_ns: {type: integer, description: Since the start of the hop}
        total_ns: {type: [integer, "null"], description: "Without the probes' cost; null if it is incomplete"}
    HopCalls:
      type: object
      properties:
        calls: {type: array, items: {$ref: "#/components/schemas/HopCall"}}
        notes: {type: array, items: {type: string}}
        problem: {type: [string, "null"], description: Why there is nothing to show}
    PartRead:
      type: object
      properties:
        from: {$ref: "#/components/schemas/Instant"}
        to: {$ref: "#/components/schemas/Instant"}
    FunctionCalls:
      type: object
      properties:
        name: {type: string}
        calls: {type: integer}
        tail_calls: {type: integer}
        incomplete: {type: integer}
        timed_calls: {type: integer, description: Those that the times are of}
        total_ns: {type: integer}
        self_ns: {type: integer}
        untraced_ns: {type: integer}
        p50_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p99_ns: {$ref: "#/components/schemas/MaybeNumber"}
        max_ns: {$ref: "#/components/schemas/MaybeNumber"}
    PathCalls:
      type: object
      properties:
        depth: {type: integer}
        name: {type: string}
        calls: {type: integer}
        tail_calls: {type: integer}
        incomplete: {type: integer}
        timed_calls: {type: integer, description: Those that the times are of}
        total_ns: {type: integer}
        self_ns: {type: integer}
        untraced_ns: {type: integer}
        p50_ns: {$ref: "#/components/schemas/MaybeNumber"}
        p99_ns: {$ref: "#/components/schemas/MaybeNumber"}
        max_ns: {$ref: "#/components/schemas/MaybeNumber"}
    Profile:
      type: object
      properties:
        input: {type: string}
        build: {$ref: "#/components/schemas/MaybeText"}
        root: {$ref: "#/components/schemas/MaybeText"}
        begin: {$ref: "#/components/schemas/Instant"}
        end: {$ref: "#/components/schemas/Instant"}
        invocations: {$ref: "#/components/schemas/MaybeNumber"}
        probe_ns: {type: number}
        threads: {type: integer}
        events: {type: integer}
        resolution_ns: {type: integer}
        gaps: {type: integer}
        lost_events: {type: integer}
        lost_datagrams: {type: integer}
        overflows: {type: integer}
        decode_errors: {type: integer}
        skipped_lines: {type: integer}
        notes: {type: array, items: {type: string}}
        tree: {type: array, items: {$ref: "#/components/schemas/PathCalls"}}
        functions: {type: array, items: {$ref: "#/components/schemas/FunctionCalls"}}
    Calls:
      type: object
      properties:
        read: {$ref: "#/components/schemas/PartRead"}
        problem: {type: [string, "null"], description: Why there is nothing to show}
        profile: {oneOf: [{$ref: "#/components/schemas/Profile"}, {type: "null"}]}
    CallSide:
      type: object
      properties:
        runs: {type: integer}
        invocations: {type: integer}
        input: {type: string}
        build: {$ref: "#/components/schemas/MaybeText"}
    CallChange:
      type: object
      properties:
        path: {type: array, items: {type: string}}
        cause: {enum: [new_calls, extra_calls, fewer_calls, removed_calls, slower, faster]}
        before_ns: {type: number}
        after_ns: {type: number}
        delta_ns: {type: number}
        low_ns: {type: number}
        high_ns: {type: number}
        calls_before: {type: number}
        calls_after: {type: number}
    FunctionChange:
      type: object
      properties:
        name: {type: string}
        paths: {type: integer}
        before_ns: {type: number}
        after_ns: {type: number}
        delta_ns: {type: number}
        low_ns: {type: number}
        high_ns: {type: number}
        total_delta_ns: {type: number}
        calls_before: {type: number}
        calls_after: {type: number}
        significant: {type: boolean}
    PathChange:
      type: object
      properties:
        depth: {type: integer}
        name: {type: string}
        self_before_ns: {type: number}
        self_after_ns: {type: number}
        calls_before: {type: number}
        calls_after: {type: number}
        significant: {type: boolean}
    CallDiff:
      type: object
      properties:
        verdict: {enum: [regression, improvement, unchanged]}
        root: {$ref: "#/components/schemas/MaybeText"}
        before: {$ref: "#/components/schemas/CallSide"}
        after: {$ref: "#/components/schemas/CallSide"}
        confidence: {type: number}
        threshold_ns: {type: number}
        significant_ns: {type: number}
        drift: {type: number}
        total: {$ref: "#/components/schemas/Difference"}
        notes: {type: array, items: {type: string}}
        changes: {type: array, items: {$ref: "#/components/schemas/CallChange"}}
        within_noise: {type: array, items: {$ref: "#/components/schemas/CallChange"}}
        functions: {type: array, items: {$ref: "#/components/schemas/FunctionChange"}}
        tree: {type: array, items: {$ref: "#/components/schemas/PathChange"}}
    CallComparison:
      type: object
      properties:
        before: {$ref: "#/components/schemas/PartRead"}
        after: {$ref: "#/components/schemas/PartRead"}
        problem: {type: [string, "null"], description: Why there is nothing to show}
        diff: {oneOf: [{$ref: "#/components/schemas/CallDiff"}, {type: "null"}]}
    Silence:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        subject: {$ref: "#/components/schemas/MaybeText"}
        starts_ns: {$ref: "#/components/schemas/Instant"}
        ends_ns: {$ref: "#/components/schemas/Instant"}
        author: {$ref: "#/components/schemas/MaybeText"}
        comment: {type: string}
        saved: {type: boolean, description: It will survive a restart}
    Silences: {type: object, properties: {silences: {type: array, items: {$ref: "#/components/schemas/Silence"}}}}
