/* One connection to PostgreSQL, for one thread at a time. No call waits past its deadline, even for a frozen server. */
#pragma once

#include <libpq-fe.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/units.h"

struct database {
    const char *dsn;
    PGconn *connection;                   /* NULL when closed, as it is once lost or late */
    int64_t deadline_ns;                  /* on the steady clock */
    const atomic_int_least64_t *hurry_ns; /* if set: a second deadline, which another thread may bring forward */
    bool timed_out;                       /* of the last failure */
    char state[6];                        /* its SQLSTATE; 08006 if the server gave none */
};

struct statement {
    const char *sql; /* with no parameters, it may be several */
    size_t parameter_count;
    const char *const *parameters;
};

#define STATEMENT(sql, ...)                                                                 \
    (&(struct statement){sql, sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *), \
                         (const char *[]){__VA_ARGS__}})
#define PLAIN_STATEMENT(text) (&(struct statement){.sql = (text)})

/* For a statement's parameter. */
struct short_text format_digits(int64_t number);

void database_allow(struct database *database, int64_t duration_ns);
/* Does nothing if already connected. `setup` is run once on a new connection. */
int database_connect(struct database *database, const char *setup, struct error *err);
void database_close(struct database *database);
/* May try to connect, for up to two seconds. */
bool database_dsn_is_malformed(const char *dsn);
/* Whether the last statement's failure is of a kind that passes by itself. */
bool database_may_recover(const struct database *database);

/* The last result, for the caller to PQclear; or NULL. */
PGresult *database_query(struct database *database, const struct statement *statement, struct error *err);
int database_run(struct database *database, const struct statement *statement, struct error *err);
/* The same, for a request already made with one of libpq's PQsend functions, which returned `sent`. */
PGresult *database_finish(struct database *database, int sent, struct error *err);

/* Binary COPY: begin, any number of whole rows, end. `columns` is a list in brackets, or empty. */
int database_copy_begin(struct database *database, const char *table, const char *columns, struct error *err);
int database_copy_rows(struct database *database, const void *rows, size_t length, struct error *err);
int database_copy_end(struct database *database, struct error *err);
