/* The table of how each host answered an order, for the commands that give one. */
#pragma once

#include "query/cli/output.h"
#include "query/cli/target.h"
#include "telemark/v1/admin.pb-c.h"

typedef struct {
    const char *what; /* For "... failed on 2 of 9 hosts". */
    const tmk_output_column *columns;
    size_t column_count;
    /* Whether an answer without an error holds what it should. */
    bool (*has_result)(const Telemark__V1__HostAnswer *answer);
    /* Adds one host's rows. */
    bool (*add)(tmk_output *output, const Telemark__V1__HostAnswer *answer, bool failed,
                const void *data, GError **error);
    const void *data;
} tmk_answer_form;

/* Prints the answers, and then, as failures, the hosts that match --host and should be connected
 * but were not. Fails afterwards if any host did, whether or not the table was read. */
bool tmk_answers_print(const tmk_options *options, tmk_target *target, const tmk_answer_form *form,
                       Telemark__V1__HostAnswer *const *answers, size_t count, GError **error);
