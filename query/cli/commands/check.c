/* telemark check: is everything in the store still as it was written. */
#include "query/cli/command.h"

#include "query/cli/output.h"
#include "query/cli/terminal.h"
#include "storage/check.h"

#include <inttypes.h>

static const tmk_output_column columns[] = {
    {.name = "piece"},
    {.name = "id"},
    {.name = "host"},
    {.name = "space"},
    {.name = "first_ts", .meaning = TELEMARK__V1__MEANING__MEANING_TIMESTAMP},
    {.name = "last_ts", .meaning = TELEMARK__V1__MEANING__MEANING_TIMESTAMP},
    {.name = "problem"},
};

typedef struct {
    tmk_output *output;
    uint64_t pieces;
    bool in_parts;
} findings;

static Telemark__V1__Value text_or_null(const char *text)
{
    return tmk_sql_text(*text != '\0' ? text : NULL);
}

static Telemark__V1__Value int_or_null(bool known, int64_t value)
{
    return known ? tmk_sql_int(value) : tmk_sql_text(NULL);
}

static bool take_part(const Telemark__V1__CheckStoreResponse *part, void *data, GError **error)
{
    findings *found = data;
    found->pieces = part->pieces;
    found->in_parts = part->in_parts;
    const Telemark__V1__Fault *fault = part->fault;
    if (fault == NULL) {
        return true;
    }
    Telemark__V1__Value values[] = {
        tmk_sql_text(fault->piece),
        int_or_null(fault->id != 0, fault->id),
        text_or_null(fault->host),
        text_or_null(fault->space),
        int_or_null(fault->timed, fault->first_ts),
        int_or_null(fault->timed, fault->last_ts),
        tmk_sql_text(fault->problem),
    };
    return tmk_output_add_values(found->output, values, error);
}

static bool take_message(const void *part, void *found, GError **error)
{
    return take_part(part, found, error);
}

static bool find_faults(tmk_target *target, findings *found, GError **error)
{
    if (tmk_target_is_store(target)) {
        const char *path = tmk_target_name(target);
        return tmk_check_store(path, tmk_check_is_in_use(path), take_part, found, error);
    }
    Telemark__V1__CheckStoreRequest request = TELEMARK__V1__CHECK_STORE_REQUEST__INIT;
    return tmk_target_stream(target, &telemark__v1__admin__descriptor, "CheckStore", &request.base,
                             take_message, found, error);
}

static bool check(const tmk_options *options, tmk_target *target, GError **error)
{
    g_autoptr(tmk_output) output = tmk_output_new(tmk_format_of(options));
    findings found = {.output = output};
    tmk_output_set_columns(output, columns, G_N_ELEMENTS(columns));
    if (!find_faults(target, &found, error)) {
        return false;
    }
    size_t faults = tmk_output_rows(output);
    if (faults > 0) {
        return tmk_output_finish(output, error) &&
               tmk_fail(error, TMK_DATA_LOSS,
                        "found %zu %s in %" PRIu64 " pieces; docs/store.md says what to do", faults,
                        faults == 1 ? "fault" : "faults", found.pieces);
    }
    if (tmk_format_of(options) != TMK_FORMAT_TABLE && !tmk_output_finish(output, error)) {
        return false;
    }
    tmk_hint("No faults in %" PRIu64 " pieces.%s", found.pieces,
             found.in_parts ? " The store is large and in use, so the "
                              "chunks' indexes were left out: check a backup for those."
                            : "");
    return true;
}

static int run(const tmk_options *options)
{
    int status = tmk_command_run_on_target(options, check);
    /* A check that nobody read to its end has not shown that the store is sound. */
    return tmk_stdout_is_closed() ? TMK_EXIT_FAILURE : status;
}

const tmk_command tmk_command_check = {
    .name = "check",
    .summary = "Verify every checksum in the store, and list what is damaged",
    .description = "It repairs nothing, and the collector may go on running. It prints a row for\n"
                   "each fault, and exits with 1 if there is any.",
    .run = run,
};
