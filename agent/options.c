#include "access/credentials.h"
#include "agent/identity.h"
#include "agent/modules/modules.h"
#include "agent/plan.h"
#include "agent/trigger_rules.h"
#include "base/clock.h"
#include "base/crash.h"
#include "rpc/url.h"
#include "schema/limits.h"
#include "sdk/handshake.h"
#include "stats/monitor.h"

static const char *const formats[] = {"table", "csv", "json", NULL};

static const char *const sched_modes[] = {"off", "ring", "stream", NULL};

static const char *const pmu_modes[] = {"take", "release", NULL};

static bool check_categories(const char *text, GError **error)
{
    return strlen(text) < TMK_HANDSHAKE_RULES_BYTES ||
           tmk_fail(error, TMK_INVALID_ARGUMENT, "the rules may have %d bytes, not %zu; use a *",
                    TMK_HANDSHAKE_RULES_BYTES - 1, strlen(text));
}

static const tmk_option publishing[] = {
    {.name = "collector",
     .type = TMK_OPTION_LIST,
     .initial = "tcp://127.0.0.1:7470",
     .placeholder = "URL",
     .check = tmk_rpc_check_urls,
     .help = "The collector to publish to, which may start later than the agent. Of several, with "
             "commas, each host keeps to one"},
    {.name = "host",
     .placeholder = "NAME",
     .check = tmk_check_host_name,
     .help = "This host's name in the store. Empty: the kernel's host name"},
    {.name = "labels",
     .type = TMK_OPTION_LIST,
     .placeholder = "KEY=VALUE,...",
     .check = tmk_check_labels,
     .help = "This host's labels, such as job=train,rack=7"},
    {.name = "state",
     .placeholder = "DIR",
     .help = "The folder for the agent's id and spool; one agent at a time. Empty: "
             "/var/lib/telemark/agent for root, ~/.local/state/telemark/agent for others"},
    {.name = "socket",
     .placeholder = "PATH",
     .help = "The socket that applications connect to. Empty: /run/telemark/agent.sock for root; "
             "for others telemark/agent.sock in $XDG_RUNTIME_DIR, or /tmp/telemark-UID/agent.sock"},
    {.name = "publish-interval",
     .type = TMK_OPTION_DURATION,
     .initial = "1s",
     .minimum = 10 * TMK_MS,
     .maximum = TMK_HOUR,
     .help = "How often to send a batch"},
    {.name = "spool-size",
     .type = TMK_OPTION_SIZE,
     .initial = "128MiB",
     .minimum = 64 << 10,
     .help = "How much to keep for a collector that is away. Past it the oldest becomes a gap"},
    {0},
};

static const tmk_option reading[] = {
    {.name = "sources",
     .type = TMK_OPTION_LIST,
     .initial = "default",
     .help = "The sources to read, such as cpu,memory or default,-perf. It takes names, globs, "
             "default, all and none; a minus takes away. --doctor lists the names"},
    {.name = "interval",
     .type = TMK_OPTION_DURATION,
     .initial = "1s",
     .minimum = 10 * TMK_MS,
     .maximum = 24 * TMK_HOUR,
     .help = "How often to read counters"},
    {.name = "intervals",
     .type = TMK_OPTION_LIST,
     .placeholder = "SOURCE=DURATION,...",
     .help = "Sources with an interval of their own, such as cpu=10ms,disk=5s"},
    {.name = "events",
     .placeholder = "LIST",
     .help = "The events of the source perf, as perf spells them, such as "
             "{cycles,instructions},page-faults. Empty: the default set"},
    {.name = "perf-cpus",
     .placeholder = "LIST",
     .help = "The CPUs to count events on, such as 0-3,8. Empty: all but isolated ones"},
    {.name = "pmu",
     .type = TMK_OPTION_ENUM,
     .initial = "take",
     .choices = pmu_modes,
     .help = "release closes the sources that count perf's events, so that another tool can"},
    {.name = "release-signal",
     .type = TMK_OPTION_SIGNAL,
     .initial = "USR1",
     .check = tmk_check_spare_signal,
     .help = "This signal makes the agent let go of the PMU, and the next one take it again"},
    {.name = "include",
     .type = TMK_OPTION_LIST,
     .placeholder = "SOURCE=GLOB,...",
     .help = "The only tiles to keep of those sources, such as net=eth*,net=ib*"},
    {.name = "exclude",
     .type = TMK_OPTION_LIST,
     .placeholder = "SOURCE=GLOB,...",
     .help = "Tiles to leave out, in place of the source's own list; net= leaves out none"},
    {.name = "max-series",
     .type = TMK_OPTION_NUMBER,
     .initial = "20k",
     .minimum = 1,
     .maximum = 250000,
     .help = "The most series, tiles times streams, that one source or application may have"},
    {.name = "source-timeout",
     .type = TMK_OPTION_DURATION,
     .initial = "2s",
     .minimum = 10 * TMK_MS,
     .maximum = TMK_HOUR,
     .help = "A source that takes longer than this over one reading is stuck"},
    {.name = "sched",
     .type = TMK_OPTION_ENUM,
     .initial = "off",
     .choices = sched_modes,
     .help = "Record which thread runs on which CPU. ring keeps the last seconds in memory until "
             "a capture asks; stream publishes it all"},
    {.name = "sched-detail",
     .type = TMK_OPTION_BOOL,
     .initial = "true",
     .help = "With --sched, also record what threads block on, their page faults, and how long "
             "they wait for a CPU once woken"},
    {.name = "sched-ring-size",
     .type = TMK_OPTION_SIZE,
     .initial = "2MiB",
     .minimum = 4 << 10,
     .maximum = 1 << 30,
     .help = "Locked memory for each CPU's schedule, at about 170 bytes a context switch, or 64 "
             "with --no-sched-detail. It is rounded up to a power of two. Wake-ups take a quarter "
             "as much again"},
    {.name = "categories",
     .placeholder = "RULES",
     .check = check_categories,
     .help = "Rules for the categories of every program that is connected, such as -*,db. They "
             "come after the program's own"},
    {.name = "root", .initial = "/", .placeholder = "DIR", .help = "Where proc/ and sys/ are"},
    {0},
};

static const tmk_option capturing[] = {
    {.name = "capture-sources",
     .type = TMK_OPTION_LIST,
     .initial = "auto",
     .help = "Those of --sources that are also read at a high rate, into memory, for captures. "
             "auto is cpu,pressure,vm with --sched ring, and otherwise none"},
    {.name = "capture-interval",
     .type = TMK_OPTION_DURATION,
     .initial = "100ms",
     .minimum = 10 * TMK_MS,
     .maximum = TMK_MINUTE,
     .help = "How often to read those"},
    {.name = "capture-memory",
     .type = TMK_OPTION_SIZE,
     .initial = "2MiB",
     .minimum = 4 << 10,
     .maximum = 1 << 30,
     .help = "How much of those readings to keep, at 9 bytes a sample"},
    {.name = "triggers",
     .type = TMK_OPTION_LIST,
     .initial = "call",
     .placeholder = "RULE,...",
     .check = tmk_trigger_rules_check,
     .help = "What starts a capture: rules such as 'span checkout > 200ms', "
             "'counter vm.major_faults > 100/s' and 'call', for tmk_trigger; or none"},
    {.name = "trigger-label",
     .initial = "job",
     .placeholder = "KEY",
     .help = "A trigger saves every host that has this host's value of this label. If this host "
             "has none, it saves alone"},
    {.name = "trigger-before",
     .type = TMK_OPTION_DURATION,
     .initial = "5s",
     .minimum = TMK_MS,
     .maximum = TMK_MAX_CAPTURE_SECONDS * TMK_SECOND,
     .help = "How long before its event a trigger's window begins"},
    {.name = "trigger-after",
     .type = TMK_OPTION_DURATION,
     .initial = "1s",
     .maximum = TMK_MAX_CAPTURE_SECONDS * TMK_SECOND,
     .help = "How long after its event it ends"},
    {.name = "trigger-pause",
     .type = TMK_OPTION_DURATION,
     .initial = "1m",
     .minimum = 100 * TMK_MS,
     .maximum = 24 * TMK_HOUR,
     .help = "For so long after a rule has fired, its firings are only counted"},
    {0},
};

static const tmk_option modes[] = {
    {.name = "once",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Print one reading and exit. It needs no collector and no state"},
    {.name = "doctor",
     .type = TMK_OPTION_BOOL,
     .flag_only = true,
     .help = "Say what works on this host, what does not, why, and the mend"},
    {.name = "format",
     .type = TMK_OPTION_ENUM,
     .initial = "table",
     .choices = formats,
     .help = "How --once and --doctor print"},
    {0},
};

const tmk_program tmk_agent_program = {
    .name = "telemark-agent",
    .summary = "Reads this host's counters and processes, and publishes them to a collector",
    .tables = {publishing, tmk_credential_options, reading, capturing, tmk_module_options, modes,
               tmk_control_options, tmk_crash_options, tmk_monitor_options},
};
