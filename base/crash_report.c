/* The words about a crash, for the log, the record and the mail. Only one thread ever gets here. */
#include "base/crash_private.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MAX_FRAMES = 48,
    MAX_QUOTED_BYTES = 800, /* A line of a mail may have 998. */
    TEXT_BYTES = 16 << 10
};

typedef struct {
    size_t size;
    char bytes[TEXT_BYTES];
} text;

static int scratch = -1; /* A file in memory. */
static int spare = -1;   /* Closed to make room for the record's descriptor. */
static int record = -1;
static int64_t crashed_ns;
static text cause, frames;

bool tmk_crash_report_prepare(GError **error)
{
    void *frame;
    backtrace(&frame, 1); /* The first call loads the unwinder. */
    scratch = memfd_create("crash", MFD_CLOEXEC);
    spare = scratch >= 0 ? fcntl(scratch, F_DUPFD_CLOEXEC, 0) : -1;
    return spare >= 0 || tmk_fail(error, tmk_code_from_errno(errno),
                                  "cannot prepare for crashes: %s", g_strerror(errno));
}

static void add_bytes(text *out, const char *bytes, size_t size)
{
    size = MIN(size, sizeof out->bytes - out->size);
    memcpy(out->bytes + out->size, bytes, size);
    out->size += size;
}

static void add(text *out, const char *words)
{
    add_bytes(out, words, strlen(words));
}

static void add_number(text *out, const char *before, uint64_t number, unsigned base, size_t width)
{
    char digits[24];
    size_t count = 0;
    for (; number > 0 || count < width; number /= base) {
        digits[sizeof digits - ++count] = "0123456789abcdef"[number % base];
    }
    add(out, before);
    add_bytes(out, digits + sizeof digits - count, count);
}

/* As the log writes it; gmtime_r takes a lock. */
static void add_time(text *out, int64_t wall_ns)
{
    uint64_t ms = (uint64_t)(wall_ns / TMK_MS);
    uint64_t day = (uint64_t)(wall_ns / (24 * TMK_HOUR));
    GDateYear year = 1970;
    GDateMonth month = G_DATE_JANUARY;
    for (unsigned days; day >= (days = g_date_get_days_in_month(month, year)); day -= days) {
        year += month == G_DATE_DECEMBER;
        month = month % G_DATE_DECEMBER + 1;
    }
    add_number(out, "", year, 10, 4);
    add_number(out, "-", month, 10, 2);
    add_number(out, "-", day + 1, 10, 2);
    add_number(out, "T", ms / 3600000 % 24, 10, 2);
    add_number(out, ":", ms / 60000 % 60, 10, 2);
    add_number(out, ":", ms / 1000 % 60, 10, 2);
    add_number(out, ".", ms % 1000, 10, 3);
    add(out, "Z");
}

static void write_all(int descriptor, const char *bytes, size_t size)
{
    for (ssize_t written; size > 0 && (written = write(descriptor, bytes, size)) > 0;) {
        bytes += written;
        size -= (size_t)written;
    }
}

static void log_line(const char *bytes, size_t size)
{
    static text line;
    line.size = 0;
    add_time(&line, tmk_clock_wall_ns());
    add(&line, " error ");
    add_bytes(&line, bytes, size);
    int descriptor = tmk_log_descriptor();
    write_all(descriptor, line.bytes, line.size);
    if (descriptor != STDERR_FILENO) {
        write_all(STDERR_FILENO, line.bytes, line.size);
    }
}

void tmk_crash_report_note(const char *note)
{
    log_line(note, strlen(note));
}

static void add_thread(text *out)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    for (char *at = name; *at != '\0'; at++) {
        *at = g_ascii_isprint(*at) ? *at : '?';
    }
    add_number(out, " in thread ", (uint64_t)gettid(), 10, 1);
    add(out, " (");
    add(out, name);
    add(out, "): ");
}

static void add_signal(text *out, const siginfo_t *info)
{
    add(out, "signal ");
    add(out, sigabbrev_np(info->si_signo));
    if (info->si_code > 0 && info->si_code != SI_KERNEL) {
        add_number(out, " at address 0x", (uintptr_t)info->si_addr, 16, 1);
    } else if (info->si_code <= 0 && info->si_pid != getpid()) {
        add_number(out, ", sent by process ", (uint64_t)info->si_pid, 10, 1);
    }
}

static void add_quoted(text *out, const char *logged)
{
    const char *end = logged;
    g_utf8_validate_len(logged, strnlen(logged, MAX_QUOTED_BYTES), &end);
    add(out, "--log-level-trigger was met by: ");
    add_bytes(out, logged, (size_t)(end - logged));
}

static void begin_record(const tmk_crash_plan *plan, int number)
{
    static text head;
    add_number(&head, "\n" TMK_CRASH_HEADER " ", (uint64_t)crashed_ns, 10, 1);
    add_number(&head, " ", (uint64_t)getpid(), 10, 1);
    add_number(&head, " ", (uint64_t)gettid(), 10, 1);
    add(&head, " ");
    add(&head, plan->program);
    add(&head, " " TMK_VERSION " ");
    add(&head, sigabbrev_np(number));
    add(&head, "\n");
    add_bytes(&head, cause.bytes, cause.size);
    close(spare);
    record = open(plan->record_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (record >= 0 && lseek(record, 0, SEEK_END) >= TMK_CRASH_RECORD_BYTES) {
        close(record);
        record = -1;
    }
    write_all(record, head.bytes, head.size);
}

void tmk_crash_report_cause(const tmk_crash_plan *plan, const siginfo_t *info, const char *logged)
{
    crashed_ns = tmk_clock_wall_ns();
    add(&cause, plan->program);
    add(&cause, " " TMK_VERSION " crashed");
    add_thread(&cause);
    if (info != NULL) {
        add_signal(&cause, info);
    } else {
        add_quoted(&cause, logged);
    }
    add(&cause, "\n");
    begin_record(plan, info != NULL ? info->si_signo : SIGABRT);
    log_line(cause.bytes, cause.size);
}

void tmk_crash_report_backtrace(void)
{
    static void *addresses[MAX_FRAMES];
    backtrace_symbols_fd(addresses, backtrace(addresses, MAX_FRAMES), scratch);
    ssize_t size = pread(scratch, frames.bytes, sizeof frames.bytes, 0);
    frames.size = (size_t)MAX(size, 0);
    write_all(record, frames.bytes, frames.size);
    const char *last = frames.bytes + frames.size;
    for (const char *line = frames.bytes, *end;
         (end = memchr(line, '\n', (size_t)(last - line))) != NULL; line = end + 1) {
        log_line(line, (size_t)(end + 1 - line));
    }
}

void tmk_crash_report_close(void)
{
    close(record);
}

int tmk_crash_report_mail(const tmk_crash_plan *plan)
{
    static text body;
    add_time(&body, crashed_ns);
    add(&body, "\n\n");
    add_bytes(&body, cause.bytes, cause.size);
    add(&body, frames.size > 0 ? "\n" : "");
    off_t start = lseek(scratch, 0, SEEK_END);
    write_all(scratch, plan->mail_head, strlen(plan->mail_head));
    write_all(scratch, body.bytes, body.size);
    write_all(scratch, frames.bytes, frames.size);
    write_all(scratch, plan->mail_foot, strlen(plan->mail_foot));
    lseek(scratch, start, SEEK_SET);
    return scratch;
}
