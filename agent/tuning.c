#include "agent/tuning.h"

#include "base/clock.h"
#include "base/protobuf.h"
#include "base/text.h"

#define ORIGIN "telemark tune"
#define SETTLE_NS (2 * TMK_SECOND)

/* All that a collector can change or see. None names a file, a command or an address, or sets how
 * much memory is locked. `sources` loads nothing new: see tmk_modules_bar_unplanned. */
static const char *const allowed[] = {
    "interval",   "intervals", "publish-interval", "sources",  "events", "pmu",
    "categories", "sched",     "log-level",        "triggers", NULL};

static bool refuse(const char *name, GError **error)
{
    g_autofree char *all = g_strjoinv(", ", (char **)allowed);
    g_autofree char *hint = tmk_did_you_mean(name, allowed);
    return tmk_fail(error, TMK_PERMISSION_DENIED,
                    "'%s' cannot be tuned from the collector, which may set only %s%s", name, all,
                    hint);
}

/* Adds to `names` those that the order gives, once each. */
static bool admit(const Telemark__V1__Tune *order, GPtrArray *names, GError **error)
{
    for (size_t i = 0; i < order->n_words; i++) {
        const char *word = order->words[i];
        g_autofree char *typed = g_strndup(word, order->reset ? strlen(word) : strcspn(word, "="));
        g_autofree char *name = tmk_option_fold_name(typed);
        if (!g_strv_contains(allowed, name)) {
            return refuse(name, error);
        }
        if (g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL)) {
            return tmk_fail(error, TMK_INVALID_ARGUMENT,
                            "%s is given twice; give it once, and a list with commas", name);
        }
        g_ptr_array_add(names, g_steal_pointer(&name));
    }
    return true;
}

static bool carry_out(tmk_controls *controls, const Telemark__V1__Tune *order, GError **error)
{
    g_autofree const char **words = g_new0(const char *, order->n_words + 1);
    for (size_t i = 0; i < order->n_words; i++) {
        words[i] = order->words[i];
    }
    g_auto(GStrv) changes =
        order->reset
            ? tmk_controls_reset(controls, order->n_words > 0 ? words : allowed, ORIGIN, error)
            : tmk_controls_tune(controls, words, ORIGIN, error);
    return changes != NULL;
}

/* A flag or a variable can set bytes that a message's string may not hold. */
static char *text_of(const tmk_options *options, const char *name, GPtrArray *owner)
{
    char *text = g_utf8_make_valid(tmk_options_text(options, name), -1);
    g_ptr_array_add(owner, text);
    return text;
}

/* An order that names nothing is answered with everything, or if it resets with what it changed. */
static Telemark__V1__TuneResult *report(tmk_controls *controls, const tmk_options *before,
                                        const Telemark__V1__Tune *order, GPtrArray *names,
                                        const char *delay, GError **error)
{
    g_autoptr(tmk_options) after = tmk_controls_options(controls);
    g_autoptr(tmk_options) configured = tmk_controls_configured(controls);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    Telemark__V1__Setting settings[G_N_ELEMENTS(allowed)];
    Telemark__V1__Setting *pointers[G_N_ELEMENTS(allowed)];
    Telemark__V1__TuneResult result = TELEMARK__V1__TUNE_RESULT__INIT;
    result.settings = pointers;
    result.pending = (char *)delay;
    for (const char *const *name = allowed; *name != NULL; name++) {
        Telemark__V1__Setting *setting = &settings[result.n_settings];
        telemark__v1__setting__init(setting);
        setting->name = (char *)*name;
        setting->value = text_of(after, *name, texts);
        setting->before = text_of(before, *name, texts);
        setting->configured = text_of(configured, *name, texts);
        if (names->len > 0 ? g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL)
                           : !order->reset || !g_str_equal(setting->value, setting->before)) {
            pointers[result.n_settings++] = setting;
        }
    }
    return tmk_message_copy(&result.base, error);
}

Telemark__V1__TuneResult *tmk_tuning_obey(tmk_controls *controls, tmk_recorders *recorders,
                                          const Telemark__V1__Tune *order, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(tmk_options) before = tmk_controls_options(controls);
    bool changes = order->reset || order->n_words > 0;
    if (changes && (!admit(order, names, error) || !carry_out(controls, order, error))) {
        return NULL;
    }
    const char *late = tmk_recorders_settle(recorders, changes ? SETTLE_NS : 0);
    g_autofree char *delay =
        late != NULL
            ? g_strdup_printf("the source %s is held up, and follows once it is free", late)
            : g_strdup("");
    return report(controls, before, order, names, delay, error);
}
