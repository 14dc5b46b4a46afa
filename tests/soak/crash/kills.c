/* Kills a real collector while hosts publish to it, and audits its store each time. Some kills come
 * at any moment, and the others a moment after the collector has begun a given chore. */
#include "rpc/client.h"
#include "schema/message.h"
#include "telemark/v1/ingest.pb-c.h"
#include "tests/soak/crash/audit.h"
#include "tests/soak/crash/witness.h"
#include "tests/unit/storage/history.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    ROUNDS_A_STORE = 20,
    MOST_ROUNDS = 80, /* A store gets more until it has been tried enough. */
    LONG_STORES = 5,  /* Of each kind. */
    BATCHES_A_ROUND = 48,
    CALL_PAUSE_US = 10000,
    LATEST_KILL_MS = 400,
    PATIENCE_MS = 1500 /* For a chore that does not come. */
};

typedef struct {
    const char *name;
    const char *flags[2];
    int span_bytes;
} store_kind;

static const store_kind by_age = {"age", {"--keep-samples=2s", "--keep-timeline=3s"}, 100};
static const store_kind by_size = {"size", {"--max-size=16MiB", "--max-samples-size=48KiB"}, 2000};

/* What each round aims at, in turn. CHORES is any moment. */
static const chore aims[] = {CHORES,       CHORE_COMPACTION, CHORE_INGEST, CHORE_IMPORT,    CHORES,
                             CHORE_ROLLUP, CHORE_CHECKPOINT, CHORES,       CHORE_RETENTION, CHORES};

typedef struct {
    const store_kind *kind;
    char *store, *url, *witness;
    publisher publishers[PUBLISHERS];
    audit_totals totals;
    int kills, kills_during[CHORES];
    bool samples_in_flux, spans_in_flux; /* An audit has found some expired, and some not. */
} trial;

typedef struct {
    publisher *from;
    tmk_rpc_client *client;
    GRand *random;
    GThread *thread;
    GError *error;
} sender;

/* False once the collector is gone. */
static bool send_call(sender *self)
{
    g_autoptr(GPtrArray) batches = publisher_call(self->from, g_rand_int_range(self->random, 1, 5));
    g_autofree ProtobufCBinaryData *packed = g_new(ProtobufCBinaryData, batches->len);
    for (guint i = 0; i < batches->len; i++) {
        packed[i] = tmk_message_borrow_bytes(batches->pdata[i]);
    }
    g_autoptr(GBytes) layout = publisher_layout();
    Telemark__V1__PublishRequest request = TELEMARK__V1__PUBLISH_REQUEST__INIT;
    request.n_batches = batches->len;
    request.batches = packed;
    request.n_layouts = self->from->layout_wanted;
    request.layouts = (ProtobufCBinaryData[]){tmk_message_borrow_bytes(layout)};
    Telemark__V1__PublishResponse *response =
        tmk_rpc_unary(self->client, &telemark__v1__ingest__descriptor, "Publish", &request.base,
                      &(tmk_rpc_options){.wait_for_connection = true}, NULL);
    bool answered = response != NULL;
    for (size_t i = 0; answered && i < response->n_receipts; i++) {
        answered =
            publisher_settle(self->from, (tmk_outcome)response->receipts[i]->outcome, &self->error);
    }
    tmk_message_free(response);
    return answered;
}

static void *send_calls(void *data)
{
    sender *self = data;
    int end = self->from->acknowledged / SLOTS_A_GROUP * SLOTS_A_GROUP + BATCHES_A_ROUND;
    while (self->from->acknowledged < end && send_call(self)) {
        g_usleep(g_rand_int_range(self->random, 0, CALL_PAUSE_US));
    }
    return NULL;
}

static void start_sender(sender *self, publisher *from, const char *url)
{
    const tmk_rpc_client_options eager = {.min_redial_ns = 5 * TMK_MS,
                                          .max_redial_ns = 20 * TMK_MS};
    *self = (sender){.from = from,
                     .client = tmk_rpc_client_new(url, &eager, NULL),
                     .random = g_rand_new_with_seed(g_random_int())};
    self->thread = g_thread_new("sender", send_calls, self);
}

static void stop_sender(sender *self)
{
    tmk_rpc_client_cancel(self->client);
    g_thread_join(self->thread);
    tmk_rpc_client_free(self->client);
    g_rand_free(self->random);
}

static void die_with_parent(G_GNUC_UNUSED void *data)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static GPid start_collector(const trial *self)
{
    const char *arguments[] = {COLLECTOR_PROGRAM,
                               "--store",
                               self->store,
                               "--listen",
                               self->url,
                               "--http=off",
                               "--log-level=error",
                               "--compact-after=50ms",
                               self->kind->flags[0],
                               self->kind->flags[1],
                               NULL};
    g_auto(GStrv) variables = g_get_environ();
    variables = g_environ_setenv(variables, WITNESS_VARIABLE, self->witness, true);
    variables = g_environ_setenv(variables, "LD_PRELOAD", WITNESS_LIBRARY, true);
    variables = g_environ_setenv(variables, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
    GPid pid = 0;
    g_autoptr(GError) error = NULL;
    g_spawn_async(NULL, (char **)arguments, variables,
                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, die_with_parent, NULL,
                  &pid, &error);
    g_assert_no_error(error); /* Nothing may go on to signal pid 0. */
    return pid;
}

static bool ends_within(GPid pid, int timeout_ms, int *status)
{
    int64_t deadline_ns = tmk_clock_boot_ns() + timeout_ms * TMK_MS;
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (tmk_clock_boot_ns() >= deadline_ns) {
            return false;
        }
        g_usleep(1000);
    }
    return true;
}

/* The moments count from when it answers, so that a slow machine is tested alike. */
static int see_to_its_end(GPid pid, chore aim, tmk_rpc_client *client)
{
    int status;
    while (!tmk_rpc_client_wait(client, 10 * TMK_MS, NULL)) {
        if (ends_within(pid, 0, &status)) {
            return status;
        }
    }
    if (ends_within(pid, g_random_int_range(0, LATEST_KILL_MS), &status)) {
        return status;
    }
    if (aim == CHORE_CHECKPOINT) {
        kill(pid, SIGTERM);
    }
    if (aim == CHORES || !ends_within(pid, PATIENCE_MS, &status)) {
        kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }
    return status;
}

static void check_store(trial *self)
{
    g_autoptr(GError) error = NULL;
    audit_store(self->store, self->publishers, &self->totals, &error);
    assert_no_error(error);
    const audit_totals *found = &self->totals;
    self->samples_in_flux |= found->samples_expired > 0 && found->samples_expired < found->samples;
    self->spans_in_flux |= found->spans_expired > 0 && found->spans_expired < found->spans;

    const char *arguments[] = {CLI_PROGRAM, "check", "--store", self->store, NULL};
    g_autofree char *said = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char **)arguments, NULL, 0, NULL, NULL, NULL, &said, &status, &error);
    assert_no_error(error);
    assert_contains(said, "No faults");
    assert_int_equal(status, 0);
}

/* A clean stop may end before its kill comes, and then does not count. */
static void kill_once(trial *self, chore aim)
{
    bool is_rare = aim == CHORE_CHECKPOINT || aim == CHORE_CREATION;
    witness record = {.target = aim,
                      .countdown = is_rare ? 1 : g_random_int_range(1, aim == CHORE_ROLLUP ? 3 : 9),
                      .delay_ns = g_random_int_range(1, 20 * TMK_US << g_random_int_range(0, 8))};
    assert_true(g_file_set_contents(self->witness, (char *)&record, sizeof record, NULL));
    GPid pid = start_collector(self);
    sender senders[PUBLISHERS];
    for (int i = 0; i < PUBLISHERS; i++) {
        start_sender(&senders[i], &self->publishers[i], self->url);
    }
    int status = see_to_its_end(pid, aim, senders[0].client);
    for (int i = 0; i < PUBLISHERS; i++) {
        stop_sender(&senders[i]);
    }
    for (int i = 0; i < PUBLISHERS; i++) {
        assert_no_error(senders[i].error);
    }
    bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    assert_true(killed || (aim == CHORE_CHECKPOINT && status == 0));
    g_autofree char *last = NULL;
    assert_true(g_file_get_contents(self->witness, &last, NULL, NULL));
    self->kills += killed;
    for (int i = 0; i < CHORES; i++) {
        self->kills_during[i] += killed && (((witness *)last)->doing >> i & 1);
    }
}

/* CHORES if a kill has fallen in each that every store must meet. */
static chore first_missed(const trial *self)
{
    for (chore wanted = CHORE_INGEST; wanted <= CHORE_RETENTION; wanted++) {
        if (self->kills_during[wanted] == 0) {
            return wanted;
        }
    }
    return CHORES;
}

static bool is_tried_enough(const trial *self)
{
    return self->kills >= ROUNDS_A_STORE && first_missed(self) == CHORES && self->samples_in_flux &&
           self->spans_in_flux;
}

/* The first kill may leave no store yet, so the first audit follows the second. */
static void try_store(trial *self)
{
    kill_once(self, CHORE_CREATION);
    for (int round = 1; !is_tried_enough(self); round++) {
        assert_in_range(round, 1, MOST_ROUNDS);
        kill_once(self, self->kills < ROUNDS_A_STORE ? aims[round % G_N_ELEMENTS(aims)]
                                                     : first_missed(self));
        check_store(self);
        if (g_random_int_range(0, 3) == 0) {
            publisher_restart_import(&self->publishers[PUBLISHERS - 1]);
        }
    }
}

static void add_store(const store_kind *kind, int number, trial *sum)
{
    g_autofree char *name = g_strdup_printf("%s/%s-%d", g_get_tmp_dir(), kind->name, number);
    g_autofree char *store = g_strconcat(name, ".db", NULL);
    g_autofree char *url = g_strconcat("ipc://", name, ".sock", NULL);
    g_autofree char *record = g_strconcat(name, ".witness", NULL);
    trial self = {.kind = kind, .store = store, .url = url, .witness = record};
    for (int i = 0; i < PUBLISHERS; i++) {
        self.publishers[i] = (publisher){.number = i, .span_bytes = kind->span_bytes};
    }
    try_store(&self);
    sum->kills += self.kills;
    for (int i = 0; i < CHORES; i++) {
        sum->kills_during[i] += self.kills_during[i];
    }
    sum->totals.samples += self.totals.samples;
    sum->totals.spans += self.totals.spans;
}

static void no_kill_loses_or_doubles_what_was_acknowledged(void **state)
{
    const store_kind *kind = *state;
    int stores = g_strcmp0(g_getenv("TMK_SOAK"), "long") == 0 ? LONG_STORES : 1;
    trial sum = {0};
    for (int i = 0; i < stores; i++) {
        add_store(kind, i, &sum);
    }
    print_message("retention by %s: %d kills, %" G_GINT64_FORMAT " samples, %" G_GINT64_FORMAT
                  " spans\n",
                  kind->name, sum.kills, sum.totals.samples, sum.totals.spans);
    for (int i = 0; i < CHORES; i++) {
        print_message("  %3d during %s\n", sum.kills_during[i], chore_names[i]);
    }
}

int main(void)
{
    g_random_set_seed(history_seed());
    g_setenv("TELEMARK_CONFIG", "/dev/null", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(no_kill_loses_or_doubles_what_was_acknowledged, (void *)&by_age),
        cmocka_unit_test_prestate(no_kill_loses_or_doubles_what_was_acknowledged, (void *)&by_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
