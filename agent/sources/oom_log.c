#include "agent/sources/oom_log.h"

#include "base/clock.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    RECORD_BYTES = 8192, /* The most that the kernel gives at once. */
    MAX_READS = 50000,   /* At one call, so that a flood cannot keep it. */
    KERNEL_PRIORITIES = 8
};

/* The log does not mark the end of a group's kills. They come one right after another. */
#define GROUP_PAUSE_NS (100 * TMK_MS)

/* All follow "priority,sequence,microseconds,flags;". The kernel leaves the first out when kills
 * come fast, and old ones lack parts of the second. */
static const char summary_pattern[] =
    "^oom-kill:constraint=.*?(?:,oom_memcg=(.*?))?(?:,global_oom)?,task_memcg=(.*?),task=.*,"
    "pid= *(\\d+),uid= *\\d+$";
static const char group_pattern[] = "^Tasks in (.*) are going to be killed due to memory.oom.group";
static const char kill_pattern[] =
    "^(?:(Memory cgroup out|Out) of memory[^:]*: )?Killed process (\\d{1,9}) \\((.*)\\) "
    "total-vm:\\d+kB, anon-rss:(\\d{1,14})kB, file-rss:(\\d{1,14})kB(?:, shmem-rss:(\\d{1,14})kB)?";

struct tmk_oom_log {
    int file;
    GRegex *summary, *group, *kill;
    GString *unread; /* The start of a line. */
    uint64_t next_sequence;
    /* From the last summary. */
    int64_t summary_pid;
    char *cgroup, *limit_cgroup;
    bool on_some_nodes;
    int first_pid;      /* The last victim that was chosen, and not just a member of its group. */
    char *group_cgroup; /* Whose members are being killed after it, or NULL. */
    int64_t group_ns;   /* Of the last line about that. */
};

tmk_oom_log *tmk_oom_log_open(const tmk_host *host, GError **error)
{
    g_autofree char *path = tmk_host_path(host, "dev/kmsg");
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0) {
        int cause = errno;
        g_set_error(error, TMK_ERROR, (int)tmk_code_from_errno(cause), "cannot read %s: %s; %s",
                    path, g_strerror(cause),
                    cause == ENOENT ? "give the agent that device"
                                    : "give the agent CAP_SYSLOG and that device, and check that "
                                      "the sysctl kernel.printk_devkmsg is not off");
        return NULL;
    }
    tmk_oom_log *log = g_new(tmk_oom_log, 1);
    *log = (tmk_oom_log){.file = file,
                         .summary = g_regex_new(summary_pattern, G_REGEX_RAW, 0, NULL),
                         .group = g_regex_new(group_pattern, G_REGEX_RAW, 0, NULL),
                         .kill = g_regex_new(kill_pattern, G_REGEX_RAW, 0, NULL),
                         .unread = g_string_new(NULL)};
    return log;
}

void tmk_oom_log_close(tmk_oom_log *log)
{
    close(log->file);
    g_regex_unref(log->summary);
    g_regex_unref(log->group);
    g_regex_unref(log->kill);
    g_free(log->group_cgroup);
    g_string_free(log->unread, TRUE);
    g_free(log->cgroup);
    g_free(log->limit_cgroup);
    g_free(log);
}

/* The kernel writes a backslash, and any byte that is not printable ASCII, as \xNN. */
static char *fetch_text(const GMatchInfo *match, int group)
{
    char *text = g_match_info_fetch(match, group);
    char *out = text;
    for (const char *in = text; *in != '\0'; out++) {
        bool escape =
            in[0] == '\\' && in[1] == 'x' && g_ascii_isxdigit(in[2]) && g_ascii_isxdigit(in[3]);
        *out =
            (char)(escape ? g_ascii_xdigit_value(in[2]) << 4 | g_ascii_xdigit_value(in[3]) : *in);
        in += escape ? strlen("\\xNN") : 1;
    }
    *out = '\0';
    return text;
}

static int64_t fetch_number(const GMatchInfo *match, int group)
{
    g_autofree char *text = g_match_info_fetch(match, group);
    return text != NULL ? strtoll(text, NULL, 10) : 0;
}

static void scan_summary(tmk_oom_log *log, const char *message)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(log->summary, message, 0, &match)) {
        g_free(log->limit_cgroup);
        g_free(log->cgroup);
        log->limit_cgroup = fetch_text(match, 1);
        log->cgroup = fetch_text(match, 2);
        log->summary_pid = fetch_number(match, 3);
        log->on_some_nodes = g_str_has_prefix(message, "oom-kill:constraint=CONSTRAINT_CPUSET") ||
                             g_str_has_prefix(message, "oom-kill:constraint=CONSTRAINT_MEMORY_");
        g_clear_pointer(&log->group_cgroup, g_free);
    }
}

static void scan_group(tmk_oom_log *log, const char *message, int64_t log_ns)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(log->group, message, 0, &match)) {
        g_free(log->group_cgroup);
        log->group_cgroup = fetch_text(match, 1);
        log->group_ns = log_ns;
    }
}

static void place_in_group(tmk_oom_log *log, tmk_oom_kill *kill)
{
    if (log->group_cgroup != NULL && kill->log_ns - log->group_ns <= GROUP_PAUSE_NS) {
        log->group_ns = kill->log_ns;
        kill->repeats = kill->pid == log->first_pid;
    } else {
        g_clear_pointer(&log->group_cgroup, g_free);
        log->first_pid = kill->pid;
    }
}

static void write_text(tmk_json_writer *json, const char *key, const char *text)
{
    if (*text != '\0') {
        tmk_json_key(json, key);
        tmk_json_string(json, text);
    }
}

static void write_args(const tmk_oom_log *log, const GMatchInfo *match, const tmk_oom_kill *kill,
                       GString *out)
{
    g_autofree char *scope = g_match_info_fetch(match, 1);
    tmk_json_writer json = {.out = out};
    tmk_json_begin_object(&json);
    write_text(&json, "victim", kill->name);
    tmk_json_key(&json, "resident_bytes");
    tmk_json_int(&json,
                 1024 * (fetch_number(match, 4) + fetch_number(match, 5) + fetch_number(match, 6)));
    bool summarized = log->cgroup != NULL && log->summary_pid == log->first_pid;
    if (*scope != '\0') {
        const char *outside_cgroups = summarized && log->on_some_nodes ? "nodes" : "host";
        write_text(&json, "scope", g_str_equal(scope, "Out") ? outside_cgroups : "cgroup");
    }
    if (log->group_cgroup != NULL) {
        write_text(&json, "group_cgroup", log->group_cgroup);
    } else if (summarized) {
        write_text(&json, "cgroup", log->cgroup);
    }
    if (summarized) {
        write_text(&json, "limit_cgroup", log->limit_cgroup);
    }
    tmk_json_end_object(&json);
}

static void scan_line(tmk_oom_log *log, const char *line,
                      void (*visit)(const tmk_oom_kill *kill, void *data), void *data)
{
    const char *header_end = strchr(line, ';');
    if (!g_ascii_isdigit(*line) || header_end == NULL) {
        return;
    }
    const char *message = header_end + 1;
    char *cursor;
    uint64_t priority = strtoull(line, &cursor, 10);
    tmk_oom_kill kill = {.sequence = strtoull(cursor + 1, &cursor, 10)};
    uint64_t log_us = *cursor == ',' ? strtoull(cursor + 1, NULL, 10) : 0;
    kill.log_ns = (int64_t)MIN(log_us, INT64_MAX / 2 / TMK_US) * TMK_US;
    log->next_sequence = kill.sequence + 1;
    if (priority >= KERNEL_PRIORITIES) {
        return; /* A program wrote it. */
    }
    g_autoptr(GMatchInfo) match = NULL;
    if (g_str_has_prefix(message, "oom-kill:")) {
        scan_summary(log, message);
    } else if (g_str_has_prefix(message, "Tasks in ")) {
        scan_group(log, message, kill.log_ns);
    } else if (strstr(message, "Killed process") != NULL &&
               g_regex_match(log->kill, message, 0, &match)) {
        g_autofree char *name = fetch_text(match, 3);
        g_autoptr(GString) args = g_string_new(NULL);
        kill.pid = (int)fetch_number(match, 2);
        kill.name = name;
        place_in_group(log, &kill);
        write_args(log, match, &kill, args);
        kill.args = args->str;
        visit(&kill, data);
    }
}

uint64_t tmk_oom_log_read(tmk_oom_log *log, void (*visit)(const tmk_oom_kill *kill, void *data),
                          void *data)
{
    for (int reads = 0; reads < MAX_READS; reads++) {
        char record[RECORD_BYTES];
        ssize_t size = read(log->file, record, sizeof record);
        if (size < 0 && errno == EPIPE) {
            continue; /* Lines were overwritten before they were read. */
        }
        if (size <= 0) {
            break;
        }
        char *line = g_string_append_len(log->unread, record, size)->str;
        for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
            *end = '\0';
            scan_line(log, line, visit, data);
        }
        g_string_erase(log->unread, 0,
                       log->unread->len > 2 * sizeof record ? -1 : line - log->unread->str);
    }
    return log->next_sequence;
}
