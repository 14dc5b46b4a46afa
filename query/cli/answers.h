/* The table of how each host answered an order, for the commands that give one. */
#pragma once

#include "query/cli/output.h"
#include "query/cli/target.h"
#include "telemark/v1/admin.pb-c.h"

typedef struct {
    const char *name;
    Telemark__V1__Meaning meaning;
} tmk_answer_column;

typedef struct tmk_answer_table tmk_answer_table;

typedef struct {
    const char *what; /* For "... failed on 2 of 9 hosts". */
    const tmk_answer_column *columns;
    size_t column_count;
    /* Whether an answer without an error holds what it should. */
    bool (*has_result)(const Telemark__V1__HostAnswer *answer);
    /* Adds one host's rows. */
    bool (*add)(tmk_answer_table *table, const Telemark__V1__HostAnswer *answer, bool failed,
                const void *data, GError **error);
    const void *data;
} tmk_answer_form;

/* `values` has one for each column. */
bool tmk_answers_add_row(tmk_answer_table *table, Telemark__V1__Value *values, GError **error);

/* Prints the answers, and then, as failures, the hosts that match --host and should be connected
 * but were not. Fails afterwards if any host did. */
bool tmk_answers_print(const tmk_options *options, tmk_target *target, const tmk_answer_form *form,
                       Telemark__V1__HostAnswer *const *answers, size_t count, GError **error);
