#include "base/clock.h"
#include "base/options.h"
#include "tests/unit/unit.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <unistd.h>

static const char *const colours[] = {"red", "green", "blue", NULL};

static const tmk_option table[] = {
    {.name = "pace",
     .type = TMK_OPTION_DURATION,
     .initial = "1s",
     .minimum = 10 * TMK_MS,
     .help = "How often"},
    {.name = "room", .type = TMK_OPTION_SIZE, .initial = "1M", .help = "How much"},
    {.name = "count",
     .type = TMK_OPTION_NUMBER,
     .initial = "3",
     .maximum = 2000,
     .help = "How many"},
    {.name = "title", .help = "What to call it"},
    {.name = "loud", .type = TMK_OPTION_BOOL, .help = "Shout"},
    {.name = "wake", .type = TMK_OPTION_SIGNAL, .initial = "HUP", .help = "What wakes it"},
    {.name = "ink", .type = TMK_OPTION_ENUM, .initial = "red", .choices = colours, .help = "Ink"},
    {.name = "paints", .type = TMK_OPTION_SET, .choices = colours, .help = "Paints"},
    {.name = "items", .type = TMK_OPTION_LIST, .initial = "x,y", .help = "Items"},
    {.name = "match", .type = TMK_OPTION_GLOB, .initial = "*", .help = "Which"},
    {.name = "pin", .type = TMK_OPTION_NUMBER, .secret = true, .help = "The code"},
    {0},
};

static const tmk_option show_options[] = {
    {.name = "output", .letter = 'o', .flag_only = true, .help = "Where to"},
    {.name = "depth", .type = TMK_OPTION_NUMBER, .help = "How deep"},
    {0},
};

static const tmk_command show = {.name = "show",
                                 .summary = "Shows",
                                 .arguments = "[A [B]]",
                                 .options = show_options,
                                 .max_arguments = 2};
static const tmk_command run = {.name = "run",
                                .summary = "Runs",
                                .arguments = "CMD...",
                                .min_arguments = 1,
                                .max_arguments = -1,
                                .stops_at_argument = true};
static const tmk_command *const commands[] = {&show, &run, NULL};
static const tmk_program program = {.name = "tmk-test",
                                    .summary = "Tests",
                                    .tables = {table},
                                    .commands = commands,
                                    .plain_log = true};

typedef struct {
    tmk_options *options;
    int status;
    char *out;
    char *err;
} outcome;

static void outcome_clear(outcome *result)
{
    g_clear_pointer(&result->options, tmk_options_free);
    g_free(result->out);
    g_free(result->err);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outcome, outcome_clear)

typedef struct {
    int descriptor;
    int saved;
    char *path;
} diversion;

static diversion divert(int descriptor)
{
    fflush(NULL);
    diversion result = {.descriptor = descriptor, .saved = dup(descriptor)};
    int file = g_file_open_tmp("tmk-out-XXXXXX", &result.path, NULL);
    dup2(file, descriptor);
    close(file);
    return result;
}

static char *restore(diversion diverted)
{
    fflush(NULL);
    dup2(diverted.saved, diverted.descriptor);
    close(diverted.saved);
    char *text = NULL;
    g_file_get_contents(diverted.path, &text, NULL, NULL);
    g_remove(diverted.path);
    g_free(diverted.path);
    return text;
}

/* `variables` is "NAME=value NAME=value", without their prefix. */
static void set_only(const char *variables)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name != NULL; name++) {
        if (g_str_has_prefix(*name, "TELEMARK_")) {
            g_unsetenv(*name);
        }
    }
    g_auto(GStrv) words = g_strsplit_set(variables, " =", -1);
    for (char **word = words; *word != NULL; word += 2) {
        g_autofree char *name = g_strconcat("TELEMARK_", word[0], NULL);
        g_setenv(name, word[1], TRUE);
    }
}

static outcome start(const char *line, const char *variables, const char *config)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("tmk-conf-XXXXXX", &path, NULL));
    assert_true(g_file_set_contents_full(path, config, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    set_only(variables);
    g_setenv("TELEMARK_CONFIG", path, TRUE);
    g_autofree char *whole = g_strconcat("tmk-test ", line, NULL);
    g_auto(GStrv) argv = NULL;
    assert_true(g_shell_parse_argv(whole, NULL, &argv, NULL));

    outcome result = {0};
    diversion out = divert(STDOUT_FILENO);
    diversion err = divert(STDERR_FILENO);
    result.options = tmk_program_start(&program, argv, &result.status);
    result.err = restore(err);
    result.out = restore(out);
    g_remove(path);
    return result;
}

static void assert_stops(const char *line, const char *variables, const char *config,
                         const char *part)
{
    g_auto(outcome) result = start(line, variables, config);
    assert_null(result.options);
    assert_int_equal(result.status, TMK_EXIT_USAGE);
    assert_string_equal(result.out, "");
    assert_contains(result.err, part);
}

static void assert_arguments(const outcome *result, const char *expected)
{
    g_autofree char *joined = g_strjoinv("|", (char **)tmk_options_arguments(result->options));
    assert_string_equal(joined, expected);
}

static void a_flag_beats_a_variable_which_beats_the_file(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) result =
        start("show --pace 3s", "PACE=2s ROOM=2k COUNT=", "pace=4s\nroom=4k\ncount=4\n");
    assert_int_equal(tmk_options_int(result.options, "pace"), 3 * TMK_SECOND);
    assert_int_equal(tmk_options_int(result.options, "room"), 2048);
    assert_int_equal(tmk_options_int(result.options, "count"), 4);
    assert_int_equal(tmk_options_source(result.options, "count"), TMK_FROM_FILE);
    assert_int_equal(tmk_options_source(result.options, "wake"), TMK_FROM_DEFAULT);
    assert_string_equal(result.err, "");
}

static void every_type_takes_its_spellings(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) result = start("--count=1.5k --no-loud --wake sigusr1 show --Ink BLUE --paints "
                                   "blue --paints Red --items a --items b,c",
                                   "LOUD=True", "");
    assert_int_equal(tmk_options_int(result.options, "count"), 1500);
    assert_false(tmk_options_bool(result.options, "loud"));
    assert_int_equal(tmk_options_int(result.options, "wake"), SIGUSR1);
    assert_string_equal(tmk_options_text(result.options, "ink"), "blue");
    assert_int_equal(tmk_options_int(result.options, "paints"), 5);
    assert_string_equal(tmk_options_text(result.options, "items"), "a,b,c");
    assert_string_equal(tmk_options_list(result.options, "items")[2], "c");
    assert_arguments(&result, "");
}

static void flags_mix_with_arguments_until_a_command_line_begins(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) mixed = start("show '-- SQL comment' -o - -- --loud", "", "");
    assert_ptr_equal(tmk_options_command(mixed.options), &show);
    assert_string_equal(tmk_options_text(mixed.options, "output"), "-");
    assert_arguments(&mixed, "-- SQL comment|--loud");
    g_auto(outcome) ran = start("run --loud ls -l --help -- x", "", "");
    assert_true(tmk_options_bool(ran.options, "loud"));
    assert_arguments(&ran, "ls|-l|--help|--|x");
}

static void wrong_usage_names_the_mend(void **state G_GNUC_UNUSED)
{
    assert_stops("show --pcae 1", "", "", "did you mean --pace?");
    assert_stops("show -output x", "", "", "did you mean --output?");
    assert_stops("shwo", "", "", "did you mean 'show'?");
    assert_stops("show --title --loud", "", "", "--title needs a value");
    assert_stops("show a b c", "", "", "unexpected argument 'c'");
    assert_stops("run", "", "", "tmk-test run CMD...");
    assert_stops("", "", "", "Commands:");
    assert_stops("'\x1b[2J'", "", "", "'\\x1b[2J'");
}

static void a_bad_value_stops_the_start_with_its_place_and_syntax(void **state G_GNUC_UNUSED)
{
    assert_stops("show --pace 1ms", "", "", "(flag --pace): expected a duration of at least 10ms");
    assert_stops("show --room 1", "ROOM=lots", "", "(variable TELEMARK_ROOM): expected a size");
    assert_stops("show", "", "\nink = gren", "line 2): expected one of red, green, blue");
    assert_stops("show --count 3k", "", "", "from 0 to 2000");
    assert_stops("show --match 'a[b'", "", "", "lacks a ]");
    assert_stops("show", "", "pace 1s", "line 1: expected key = value");
    assert_stops("show", "", "title = \"open", "line 1: expected key = value");
    assert_stops("show", "", "title\u00a0= a", "line 1 has a no-break space");
    assert_stops("show", "", "title =\u00a0a", "line 1 has a no-break space");
    assert_stops("show", "", "title = a\u00a0# b", "line 1 has a no-break space");
    assert_stops("show", "", "title = \u201ca\u201d", "curly quote");
    assert_stops("show --config /dev/zero", "", "", "too large");
    assert_stops("show --config /dev/null/x", "", "", "cannot read the config file");
}

static void a_file_as_people_save_it_reads_like_a_clean_one(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) result = start(
        "show", "",
        "\ufeff  Pace = 500 MS  # quick\r\n\r\n# note\r\nTELEMARK_LOG_LEVEL='warn'\r\ntitle=a#b\r\n"
        "match = \u00e0\u00a0b\u2019s # \u201cc\u201d\u00a0");
    assert_string_equal(result.err, "");
    assert_int_equal(tmk_options_int(result.options, "pace"), 500 * TMK_MS);
    assert_string_equal(tmk_options_text(result.options, "log-level"), "warn");
    assert_string_equal(tmk_options_text(result.options, "title"), "a#b");
    assert_string_equal(tmk_options_text(result.options, "match"), "\u00e0\u00a0b\u2019s");
}

static void unused_names_get_a_warning_that_can_be_silenced(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) warned =
        start("show", "LOG_LEVL=debug COLECTOR=x", "rom = 1\ncount=1\ncount=2");
    assert_non_null(warned.options);
    assert_contains(warned.err, "TELEMARK_LOG_LEVL; did you mean TELEMARK_LOG_LEVEL?");
    assert_contains(warned.err, "did you mean TELEMARK_COLLECTOR?");
    assert_contains(warned.err, "line 1: unknown key 'rom'; did you mean 'room'?");
    assert_contains(warned.err, "line 3: 'count' replaces");
    g_auto(outcome) silenced = start("show", "LOG_LEVL=debug", "rom = 1\nwarn-unused = no");
    assert_string_equal(silenced.err, "");
}

static void names_of_other_programs_and_commands_are_not_unused(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) result = start("run x", "SOCKET=a COLLECTOR=b STORE=c DEPTH=1", "depth = 2");
    assert_non_null(result.options);
    assert_string_equal(result.err, "");
}

static void the_printed_config_reads_back_the_same(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) printed =
        start("--print-config --title ' a \"b\" \\ #c\n\u00fc' --items '' --pace 90m",
              "PAINTS=green,red", "");
    assert_int_equal(printed.status, TMK_EXIT_OK);
    assert_contains(
        printed.out,
        "# How often (duration of at least 10ms).\n# From: flag --pace\npace = 1h30m\n");
    assert_contains(printed.out, "# From: variable TELEMARK_PAINTS\npaints = red,green\n");
    g_auto(outcome) again = start("show", "", printed.out);
    assert_string_equal(again.err, "");
    assert_string_equal(tmk_options_text(again.options, "title"), " a \"b\" \\ #c\n\u00fc");
    assert_null(tmk_options_list(again.options, "items")[0]);
    assert_int_equal(tmk_options_int(again.options, "pace"), 90 * TMK_MINUTE);
}

static void a_secret_is_never_printed(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) printed = start("--print-config", "PIN=31415926", "");
    assert_contains(printed.out, "# pin = (secret)");
    assert_null(strstr(printed.out, "31415926"));
    g_auto(outcome) refused = start("show", "PIN=31415926x", "");
    assert_contains(refused.err, "bad value for pin");
    assert_null(strstr(refused.err, "31415926"));
    g_auto(outcome) started = start("show", "PIN=31415926", "");
    g_autofree char *shown = tmk_options_get(started.options, "pin", NULL);
    assert_string_equal(shown, "(secret)");
}

static void help_is_given_even_if_the_config_is_broken(void **state G_GNUC_UNUSED)
{
    g_auto(outcome) result = start("help show", "", "pace = x");
    assert_int_equal(result.status, TMK_EXIT_OK);
    assert_contains(result.out, "Usage: tmk-test show [OPTIONS] [A [B]]");
    assert_contains(result.out, "-o, --output TEXT");
    assert_contains(result.out, "describes:\n  --pace --room ");
    g_auto(outcome) whole = start("--help", "", "pace = x");
    assert_contains(whole.out, "How often (default: 1s)");
    assert_contains(whole.out, "--ink red|green|blue\n        Ink (default: red)");
    assert_contains(whole.out, "Paints. Any of red, green, blue");
    g_auto(outcome) version = start("--version", "", "");
    assert_string_equal(version.out, "tmk-test " TMK_VERSION "\n");
}

static void a_clone_is_apart_and_a_refused_value_keeps_the_old(void **state G_GNUC_UNUSED)
{
    tmk_options *original = tmk_options_new(&program, &show);
    assert_true(tmk_options_set(original, "ITEMS", "p,q", NULL));
    g_autoptr(tmk_options) clone = tmk_options_clone(original);
    assert_true(tmk_options_set(original, "items", "r", NULL));
    tmk_options_free(original);
    assert_string_equal(tmk_options_list(clone, "items")[1], "q");

    g_autoptr(GError) error = NULL;
    assert_false(tmk_options_set(clone, "pace", "1ms", NULL));
    g_autofree char *pace = tmk_options_get(clone, "pace", NULL);
    assert_string_equal(pace, "1s");
    assert_null(tmk_options_get(clone, "pase", &error));
    assert_int_equal(tmk_error_code(error), TMK_NOT_FOUND);
    assert_contains(error->message, "did you mean 'pace'?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flag_beats_a_variable_which_beats_the_file),
        cmocka_unit_test(every_type_takes_its_spellings),
        cmocka_unit_test(flags_mix_with_arguments_until_a_command_line_begins),
        cmocka_unit_test(wrong_usage_names_the_mend),
        cmocka_unit_test(a_bad_value_stops_the_start_with_its_place_and_syntax),
        cmocka_unit_test(a_file_as_people_save_it_reads_like_a_clean_one),
        cmocka_unit_test(unused_names_get_a_warning_that_can_be_silenced),
        cmocka_unit_test(names_of_other_programs_and_commands_are_not_unused),
        cmocka_unit_test(the_printed_config_reads_back_the_same),
        cmocka_unit_test(a_secret_is_never_printed),
        cmocka_unit_test(help_is_given_even_if_the_config_is_broken),
        cmocka_unit_test(a_clone_is_apart_and_a_refused_value_keeps_the_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
