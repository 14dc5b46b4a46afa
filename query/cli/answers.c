#include "query/cli/answers.h"

#include "base/log.h"

/* The hosts whose agents have not said goodbye. */
static const char expected_sql[] = "SELECT host FROM hosts WHERE host GLOB ?1 AND "
                                   "last_seen IS NOT NULL AND NOT stopped ORDER BY host";

typedef struct {
    const tmk_answer_form *form;
    tmk_output *output;
    size_t hosts, failures;
    GError *unprinted; /* It stops the printing, but not the counting. */
} answer_table;

static void add_answer(answer_table *table, const Telemark__V1__HostAnswer *answer)
{
    bool failed = answer->code != TMK_OK || !table->form->has_result(answer);
    table->hosts++;
    table->failures += failed;
    if (table->unprinted == NULL) {
        table->form->add(table->output, answer, failed, table->form->data, &table->unprinted);
    }
}

static GStrv list_expected(const tmk_options *options, tmk_target *target)
{
    g_autoptr(GError) error = NULL;
    GStrv expected = tmk_target_texts(
        target, TMK_SQL(expected_sql, tmk_sql_glob(tmk_options_text(options, "host"))), &error);
    if (error != NULL) {
        tmk_log_warn("hosts that are not connected are left out: %s", error->message);
    }
    return expected;
}

/* The collector can ask only those that are connected. */
static void add_absent(answer_table *table, char *const *expected, GHashTable *asked)
{
    Telemark__V1__HostAnswer absent = TELEMARK__V1__HOST_ANSWER__INIT;
    absent.code = TMK_UNAVAILABLE;
    absent.message = "its agent is not connected";
    for (; expected != NULL && *expected != NULL; expected++) {
        absent.host = *expected;
        if (!g_hash_table_contains(asked, absent.host)) {
            add_answer(table, &absent);
        }
    }
}

bool tmk_answers_print(const tmk_options *options, tmk_target *target, const tmk_answer_form *form,
                       Telemark__V1__HostAnswer *const *answers, size_t count, GError **error)
{
    g_auto(GStrv) expected = list_expected(options, target);
    g_autoptr(GHashTable) asked = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(tmk_output) output = tmk_output_new(tmk_format_of(options));
    answer_table table = {.form = form, .output = output};
    tmk_output_set_columns(output, form->columns, form->column_count);
    for (size_t i = 0; i < count; i++) {
        g_hash_table_add(asked, answers[i]->host);
        add_answer(&table, answers[i]);
    }
    add_absent(&table, expected, asked);
    g_autoptr(GError) unprinted = table.unprinted;
    bool printed = unprinted == NULL && tmk_output_finish(output, &unprinted);
    if (table.failures > 0) {
        return tmk_fail(error, TMK_UNAVAILABLE, "%s failed on %zu of %zu hosts", form->what,
                        table.failures, table.hosts);
    }
    if (!printed) {
        g_propagate_error(error, g_steal_pointer(&unprinted));
    }
    return printed;
}
