/* One line as a person types it: every kind of value, times, URLs, globs and SQL statements. */
#include "tests/fuzz/fuzz.h"

#include "agent/sources/host.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "query/cli/completion.h"
#include "query/cli/time_range.h"
#include "query/sql/statements.h"
#include "rpc/url.h"

#include <stdio.h>

static void start(void)
{
    FUZZ_SEED_TEXTS("1.5k", "-9223372036854775807", "4 MiB", "inf", "1h30m", "1.5 hours ago", "Yes",
                    "SIGHUP", "a, [b,c],{d,e},cpu/event=1,umask=2/", "0-3,8", "14:03:07.250\fnow",
                    "2026-03-01T14:03:07Z\f2026-03-01 14:03+01:00", "@1700000000.5\f10m",
                    "1700000000000000000", "tcp://[::1]:7411", "ipc://./a.sock", "localhost:1",
                    "c[!a-z]*u?\fc1pu0", "\xef\xbb\xbfSELECT ';' /* ; */;\r\n-- a\n[b];",
                    "SELECT ho", "name = 'cpu", "\x1b[1m\xe2\x80\xa8");
}

static void read_and_print(const char *text, bool (*parse)(const char *, int64_t *, GError **),
                           char *(*print)(int64_t))
{
    g_autoptr(GError) error = NULL;
    int64_t value = 0;
    int64_t again = 0;
    if (fuzz_outcome(parse(text, &value, &error), &error) && print != NULL) {
        g_autofree char *printed = print(value);
        g_assert(parse(printed, &again, NULL) && again == value);
    }
}

static void read_values(const char *text)
{
    read_and_print(text, tmk_parse_number, NULL);
    read_and_print(text, tmk_parse_size, tmk_print_size);
    read_and_print(text, tmk_parse_duration, tmk_print_duration);
    g_autoptr(GError) error = NULL;
    fuzz_outcome(tmk_parse_bool(text, &(bool){0}, &error), &error);
    fuzz_outcome(tmk_parse_signal(text, &(int){0}, &error), &error);
    const char *const choices[] = {"table", "csv", NULL};
    fuzz_outcome(tmk_parse_choice(text, choices, &(int){0}, &error), &error);
    g_strfreev(tmk_parse_list(text));
}

static void read_cpus(const char *text)
{
    g_autoptr(GError) error = NULL;
    tmk_cpu_set cpus = {0};
    tmk_cpu_set again = {0};
    if (fuzz_outcome(tmk_cpu_set_parse(text, &cpus, &error), &error)) {
        g_autofree char *printed = tmk_cpu_set_format(&cpus);
        g_assert(tmk_cpu_set_parse(printed, &again, NULL) &&
                 memcmp(&cpus, &again, sizeof cpus) == 0);
    }
}

static void read_url(const char *text)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(tmk_rpc_url) url = tmk_rpc_url_parse(text, &error);
    if (fuzz_outcome(url != NULL, &error)) {
        g_autoptr(tmk_rpc_url) again = tmk_rpc_url_parse(url->text, NULL);
        g_assert(again != NULL && tmk_rpc_url_is_local(again) == tmk_rpc_url_is_local(url));
    }
}

static void read_statements(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_auto(tmk_statements) statements = {0};
    for (size_t i = 0; i <= size; i++) {
        g_autofree char *statement = NULL;
        fuzz_outcome(tmk_statements_feed(&statements, i < size ? data[i] : EOF, &statement, &error),
                     &error);
    }
}

static void complete(const char *text)
{
    const tmk_vocabulary vocabulary = {.words = (char *[]){"hosts", "host", "ago(", NULL},
                                       .quoted = (char *[]){"cpu.user", "caf\xc3\xa9", NULL},
                                       .dot_commands = (const char *[]){".help", NULL}};
    size_t typed_bytes;
    g_strfreev(tmk_complete(&vocabulary, text, &typed_bytes));
    g_assert(typed_bytes <= strlen(text));
}

static void run(const uint8_t *data, size_t size)
{
    g_auto(GStrv) parts = fuzz_parts(data, size, 2);
    read_values(parts[0]);
    read_cpus(parts[0]);
    read_url(parts[0]);
    complete(parts[0]);
    read_statements(data, size);
    (void)tmk_glob_match(parts[0], parts[1]);

    g_autoptr(GError) error = NULL;
    tmk_time_range range;
    fuzz_outcome(tmk_time_range_parse(parts[0], parts[1], 1800000000 * TMK_SECOND, &range, &error),
                 &error);

    g_autofree char *shown = tmk_text_for_terminal((const char *)data, (gssize)size);
    g_assert(g_utf8_validate(shown, -1, NULL));
    for (const char *at = shown; *at != '\0'; at = g_utf8_next_char(at)) {
        g_assert(!tmk_steers_terminal(g_utf8_get_char(at)));
    }
}

const fuzz_target fuzz_values = {.name = "values", .start = start, .run = run};
