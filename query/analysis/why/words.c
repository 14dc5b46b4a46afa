/* Puts an answer in plain words. */
#include "query/analysis/why/why.h"

#include "base/readable.h"
#include "base/values.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    const char *does;
    const char *to_subject; /* Joins the subject to it. */
    bool vague;             /* What the host's counters did is then worth a mention. */
} phrase;

static const phrase phrases[TMK_CAUSES] = {
    [TMK_CAUSE_RUNNING] = {"runs on the CPU for longer", NULL, true},
    [TMK_CAUSE_PREEMPTED] = {"is preempted", "by", false},
    [TMK_CAUSE_LOCK] = {"waits for a lock", "in", false},
    [TMK_CAUSE_DISK] = {"waits for the disk", "in", false},
    [TMK_CAUSE_NETWORK] = {"waits for the network", "in", false},
    [TMK_CAUSE_SLEEP] = {"sleeps", "in", false},
    [TMK_CAUSE_PAGE_FAULTS] = {"takes many page faults", NULL, false},
    [TMK_CAUSE_BLOCKED] = {"is blocked", "in", true},
    [TMK_CAUSE_WAITING] = {"is preempted or blocked", NULL, true},
    [TMK_CAUSE_TRANSIT] = {"gets its input late, from a queue or the network", NULL, true},
    [TMK_CAUSE_UNKNOWN] = {"takes longer", NULL, true},
    [TMK_CAUSE_MORE_WORK] = {"does more work", NULL, false},
    [TMK_CAUSE_SLOWER_CPU] = {"runs fewer instructions per cycle", NULL, true},
    [TMK_CAUSE_THROTTLED] = {"is throttled by a CPU limit", "on the cgroup", false},
};

typedef struct {
    tmk_why *why;
    const tmk_inquiry *inquiry;
    const tmk_why_request *request;
    const char *name;
} writer;

static const char *time_text(const writer *words, double ns)
{
    return tmk_inquiry_amount(words->inquiry, ns, "ns");
}

static const char *count_text(const writer *words, double count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_readable_integer(text, llround(count), "");
    return g_string_chunk_insert(words->inquiry->texts, text->str);
}

/* As a flag takes it, rounded down to two digits. */
static const char *flag_text(const writer *words, double ns)
{
    double unit = pow(10, MAX(0, floor(log10(MAX(ns, 1))) - 1));
    g_autofree char *text = tmk_print_duration((int64_t)CLAMP(floor(ns / unit) * unit, 1, 9e18));
    return g_string_chunk_insert(words->inquiry->texts, text);
}

G_GNUC_PRINTF(2, 3) static void note(const writer *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(words->why->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static void append_place(GString *text, const writer *words, const tmk_finding *finding)
{
    if (finding->host_count == 1) {
        g_string_append_printf(text, "on %s",
                               tmk_span_graph_host_name(words->inquiry->graph, finding->host));
    } else {
        g_string_append_printf(text, "on %s%s hosts",
                               finding->everywhere && finding->host_count > 2 ? "all " : "",
                               count_text(words, (double)finding->host_count));
    }
}

static void append_deed(GString *text, const tmk_finding *finding)
{
    const phrase *said = &phrases[finding->cause];
    g_string_append_printf(text, " %s", said->does);
    if (finding->subject != NULL && said->to_subject != NULL) {
        g_string_append_printf(text, " %s %s", said->to_subject, finding->subject);
    } else if (said->vague && finding->coincidence != NULL) {
        g_string_append_printf(text, ", while %s", finding->coincidence);
    }
}

static char *summarise(const writer *words, const tmk_finding *finding)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "'%s' ", tmk_inquiry_span(words->inquiry, finding->name));
    append_place(text, words, finding);
    append_deed(text, finding);
    return g_string_free(text, FALSE);
}

/* "because 'render' on web-2 is preempted", or of the span itself "on web-2 because it is". */
static void append_reason(GString *text, const writer *words, const tmk_finding *finding,
                          const char *because)
{
    if (finding->name == words->why->instances.name) {
        append_place(text, words, finding);
        g_string_append_printf(text, " %s it", because);
        append_deed(text, finding);
    } else {
        g_autofree char *summary = summarise(words, finding);
        g_string_append_printf(text, "%s %s", because, summary);
    }
}

static bool share_a_subject(const tmk_finding *a, const tmk_finding *b)
{
    return a->name == b->name && a->host_count == 1 && b->host_count == 1 && a->host == b->host;
}

static double slow_duration(const tmk_instances *instances)
{
    double total = 0;
    double count = 0;
    for (size_t i = 0; i < instances->sample->len; i++) {
        const tmk_instance *instance = tmk_instance_at(instances, i);
        total += instance->slow ? instance->weight * instance->dur_ns : 0;
        count += instance->slow ? instance->weight : 0;
    }
    return total / count;
}

static char *verdict_of_causes(const writer *words, const GPtrArray *findings)
{
    const tmk_instances *instances = &words->why->instances;
    const tmk_finding *first = findings->pdata[0];
    const tmk_finding *second = findings->len > 1 ? findings->pdata[1] : NULL;
    bool has_two = second != NULL && second->share >= first->share / 2 && !second->is_jitter;
    g_autoptr(GString) reasons = g_string_new(NULL);
    double others = 0;
    for (size_t i = 1; i < findings->len; i++) {
        const tmk_finding *other = findings->pdata[i];
        others += other->is_jitter ? 0 : other->share;
    }
    append_reason(reasons, words, first,
                  first->share < others && !has_two ? "in part because" : "because");
    if (has_two && share_a_subject(first, second)) {
        append_deed(g_string_append(reasons, ", and"), second);
    } else if (has_two) {
        append_reason(g_string_append(reasons, ", and "), words, second, "because");
    }
    bool of_all = has_two || first->count == 0;
    double count = of_all ? (double)instances->slow_count : first->count;
    const char *slow = time_text(words, of_all ? slow_duration(instances) : first->slow_ns);
    const char *typical = time_text(words, instances->typical_ns);
    if (words->request->id != 0) {
        return g_strdup_printf("This '%s' took %s instead of %s %s.", words->name, slow, typical,
                               reasons->str);
    }
    return g_strdup_printf("'%s' is slow %s: %s of %s take%s %s instead of %s.", words->name,
                           reasons->str, count_text(words, count),
                           count_text(words, (double)instances->count), count < 1.5 ? "s" : "",
                           slow, typical);
}

static char *verdict_of_nothing(const writer *words)
{
    const tmk_instances *instances = &words->why->instances;
    const char *count = count_text(words, (double)instances->count);
    const char *typical = time_text(words, instances->typical_ns);
    if (instances->count == 0) {
        return g_strdup_printf("Nothing stands out: no '%s' has ended in that time.", words->name);
    }
    if (instances->count == instances->slow_count || isinf(instances->threshold_ns)) {
        note(words, "`telemark path %" PRId64 "` shows where the time of the slowest went.",
             tmk_span_graph_nodes(words->inquiry->graph, NULL)[instances->slowest].id);
        return g_strdup_printf(
            "Nothing stands out: among %s '%s', too few are typical to compare with.", count,
            words->name);
    }
    if (words->request->id != 0) {
        return g_strdup_printf("Nothing stands out: this '%s' is no slower than the typical %s.",
                               words->name, typical);
    }
    return g_strdup_printf("Nothing stands out among %s '%s': the typical one takes %s, and 99%% "
                           "take at most %s.",
                           count, words->name, typical, time_text(words, instances->p99_ns));
}

static void note_what_was_passed_over(const writer *words)
{
    const tmk_instances *instances = &words->why->instances;
    if (instances->slow_count > 0) {
        bool is_one = instances->slow_count == 1;
        double total = MAX(instances->typical_ns, 1) * (double)instances->count;
        note(words,
             "%s %s slower, and added %s to the total time; no cause or host rises above "
             "noise. `--slower-than %s` explains %s all the same.",
             count_text(words, (double)instances->slow_count), is_one ? "was" : "were",
             tmk_inquiry_percent(words->inquiry, instances->extra_ns / total),
             flag_text(words, MIN(instances->threshold_ns, instances->p99_ns)),
             is_one ? "it" : "them");
    } else if (instances->p99_ns > 2 * instances->typical_ns &&
               instances->p99_ns <= instances->threshold_ns) {
        note(words,
             "Their durations vary widely, with no slow group apart. `--slower-than %s` explains "
             "the tail.",
             flag_text(words, instances->p99_ns));
    }
    if (instances->low_ns < instances->typical_ns / 2) {
        note(words,
             "A tenth take under %s. If most are too slow, `--slower-than %s` compares them with "
             "those.",
             time_text(words, instances->low_ns),
             flag_text(words, sqrt(instances->low_ns * instances->typical_ns)));
    }
    note(words, "If all of them are too slow, `telemark path` shows where their time goes, and "
                "`telemark changes` what changed.");
}

static bool has_thread(const writer *words, const tmk_finding *finding)
{
    const tmk_node *nodes = tmk_span_graph_nodes(words->inquiry->graph, NULL);
    const tmk_charge *charge = finding->charges->len > 0 ? finding->charges->pdata[0] : NULL;
    return charge == NULL || (nodes[charge->steps->node].kind == TMK_SPAN_SYNC &&
                              nodes[charge->steps->node].tid != 0);
}

static void note_how_to_learn_more(const writer *words, const tmk_finding *finding)
{
    const char *host = tmk_span_graph_host_name(words->inquiry->graph, finding->host);
    const char *span = tmk_inquiry_span(words->inquiry, finding->name);
    tmk_cause cause = finding->cause;
    bool lacks_subject = finding->subject == NULL && phrases[cause].to_subject != NULL;
    if (cause == TMK_CAUSE_UNKNOWN && !has_thread(words, finding)) {
        note(words,
             "'%s' is tied to no thread, so the schedule cannot say what it did. Record "
             "spans inside it to learn more.",
             span);
    } else if (cause == TMK_CAUSE_UNKNOWN) {
        note(words,
             "To learn whether '%s' ran, was preempted or was blocked, give the agent on %s "
             "`--sched stream`, or `--sched ring` and a trigger; or call tmk_span_measure "
             "in the span.",
             span, host);
    } else if (cause == TMK_CAUSE_THROTTLED && lacks_subject) {
        note(words,
             "To learn which cgroup's limit it is, keep the sources `process` and "
             "`cgroup_quota` on at %s.",
             host);
    } else if (cause == TMK_CAUSE_WAITING || (lacks_subject && !finding->has_schedule)) {
        note(words,
             "To learn what '%s' waited for, give the agent on %s `--sched stream`, or `--sched "
             "ring` and a trigger.",
             span, host);
    } else if (cause == TMK_CAUSE_PREEMPTED && lacks_subject &&
               tmk_schedule_is_partial(words->inquiry->schedule, finding->host)) {
        note(words,
             "The schedule on %s is partial, and does not show who had the CPU; its row in the "
             "table `sources` gives the mend.",
             host);
    } else if (cause == TMK_CAUSE_BLOCKED && lacks_subject) {
        note(words,
             "The schedule on %s does not say what threads block on; its row in the table "
             "`sources` gives the mend.",
             host);
    } else if (cause == TMK_CAUSE_NETWORK) {
        note(words,
             "To follow '%s' to the host that it waits for, join the spans at both ends with "
             "tmk_flow.",
             span);
    } else if (cause == TMK_CAUSE_RUNNING) {
        note(words,
             "To tell more work from page faults and from a slower CPU, call "
             "tmk_span_measure in '%s'.",
             span);
    } else if (cause == TMK_CAUSE_MORE_WORK && finding->charges->len > 0) {
        const tmk_charge *charge = finding->charges->pdata[0];
        if (!charge->more_calls &&
            !tmk_usage_knows(&charge->steps->usage, TMK_MEASURED_INSTRUCTIONS)) {
            note(words, "Instructions were not counted, so a slower CPU would look the same. "
                        "tmk_span_measure counts them on a host with a PMU.");
        }
    }
}

static void shorten(void *sentence, void *id)
{
    g_autofree char *shorter = g_regex_replace(id, sentence, -1, 0, "\\1", 0, NULL);
    if (shorter != NULL) {
        g_strlcpy(sentence, shorter, strlen(sentence) + 1);
    }
}

/* A container's id has 64 digits, of which its own tools show 12. */
static void shorten_ids(tmk_why *why)
{
    g_autoptr(GRegex) id = g_regex_new("([0-9a-f]{12})[0-9a-f]{52}", G_REGEX_RAW, 0, NULL);
    shorten(why->verdict, id);
    g_ptr_array_foreach(why->summaries, shorten, id);
    for (size_t i = 0; i < why->findings->len; i++) {
        g_ptr_array_foreach(((tmk_finding *)why->findings->pdata[i])->evidence, shorten, id);
    }
}

void tmk_why_put_in_words(tmk_why *why, const tmk_inquiry *inquiry, const tmk_why_request *request)
{
    const tmk_instances *instances = &why->instances;
    writer words = {why, inquiry, request, request->name};
    for (size_t i = 0; i < why->findings->len; i++) {
        g_ptr_array_add(why->summaries, summarise(&words, why->findings->pdata[i]));
    }
    if (why->findings->len > 0) {
        why->verdict = verdict_of_causes(&words, why->findings);
        note_how_to_learn_more(&words, why->findings->pdata[0]);
    } else {
        why->verdict = verdict_of_nothing(&words);
        if (request->id == 0 && request->slower_than_ns == 0 && isfinite(instances->threshold_ns)) {
            note_what_was_passed_over(&words);
        }
    }
    if (instances->open_count > 0) {
        note(&words, "Left out: %s '%s' with no end yet.",
             count_text(&words, (double)instances->open_count), words.name);
    }
    shorten_ids(why);
}
