#include "query/cli/terminal.h"

#include "base/text.h"
#include "query/cli/interrupt.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

G_DEFINE_QUARK(tmk_closed_pipe, tmk_closed_pipe)

static int write_errno;

static void do_nothing(int signal_number G_GNUC_UNUSED)
{
}

void tmk_terminal_init(void)
{
    (void)setlocale(LC_CTYPE, ""); /* Numbers stay in the C locale. */
    /* A handler, because children would inherit SIG_IGN. */
    sigaction(SIGPIPE, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

bool tmk_terminal_has_unicode(void)
{
    return g_get_charset(NULL);
}

bool tmk_terminal_has_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && (no_colour == NULL || *no_colour == '\0') &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static struct winsize window_size(void)
{
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0) {
        return size;
    }
    const char *variable = g_getenv("COLUMNS");
    guint64 columns = 80;
    g_ascii_string_to_unsigned(variable != NULL ? variable : "", 10, 1, 10000, &columns, NULL);
    return (struct winsize){.ws_row = 24, .ws_col = (unsigned short)columns};
}

int tmk_terminal_columns(void)
{
    return window_size().ws_col;
}

int tmk_terminal_rows(void)
{
    return window_size().ws_row;
}

char *tmk_terminal_escape(const char *bytes, gssize size)
{
    g_autofree char *safe = tmk_text_for_terminal(bytes, size);
    if (g_str_is_ascii(safe) || tmk_terminal_has_unicode()) {
        return g_steal_pointer(&safe);
    }
    GString *ascii = g_string_new(NULL);
    for (const guchar *at = (const guchar *)safe; *at != '\0'; at++) {
        g_string_append_printf(ascii, *at < 0x80 ? "%c" : "\\x%02x", *at);
    }
    return g_string_free(ascii, FALSE);
}

int tmk_terminal_text_width(const char *text)
{
    int width = 0;
    for (const char *at = text; *at != '\0'; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        width +=
            character < 0x80 ? 1 : !g_unichar_iszerowidth(character) + g_unichar_iswide(character);
    }
    return width;
}

int tmk_terminal_cut(char *text, int cells)
{
    int used = 0;
    for (char *at = text; *at != '\0'; at = g_utf8_next_char(at)) {
        char character[8] = "";
        g_utf8_strncpy(character, at, 1);
        int width = tmk_terminal_text_width(character);
        if (used + width > cells) {
            *at = '\0';
            break;
        }
        used += width;
    }
    return used;
}

char *tmk_terminal_fit(const char *text, int cells)
{
    g_autofree char *kept = g_strdup(text);
    bool is_long = cells != 0 && tmk_terminal_text_width(kept) > abs(cells);
    int spare = abs(cells) - is_long - tmk_terminal_cut(kept, abs(cells) - is_long);
    const char *mark = !is_long ? "" : tmk_terminal_has_unicode() ? "…" : "~";
    return g_strdup_printf("%*s%s%s%*s", cells < 0 ? spare : 0, "", kept, mark,
                           cells < 0 ? 0 : spare, "");
}

void tmk_terminal_wrap(GString *out, const char *lead, const char *text, int width)
{
    g_autofree char *safe_lead = tmk_terminal_escape(lead, -1);
    g_autofree char *safe = tmk_terminal_escape(text, -1);
    g_auto(GStrv) words =
        g_regex_split_simple("(?<!\\d) | (?!([num]?s|([KMGTPE]i)?B)\\b)", safe, 0, 0);
    int indent = tmk_terminal_text_width(safe_lead);
    int used = indent;
    g_string_append(out, safe_lead);
    for (char **word = words; *word != NULL; word++) {
        int cells = tmk_terminal_text_width(*word);
        if (word != words && cells >= width - used) {
            g_string_append_printf(out, "\n%*s", indent, "");
            used = indent;
        } else if (word != words) {
            g_string_append_c(out, ' ');
            used++;
        }
        g_string_append(out, *word);
        used += cells;
    }
    g_string_append_c(out, '\n');
}

bool tmk_stdout_write(GString *text, GError **error)
{
    g_autoptr(GError) failure = NULL;
    for (size_t done = 0; done < text->len && tmk_interrupt_check(&failure);) {
        ssize_t count = write(STDOUT_FILENO, text->str + done, text->len - done);
        if (count < 0 && errno != EINTR) {
            write_errno = errno;
            g_set_error(&failure, write_errno == EPIPE ? TMK_CLOSED_PIPE : TMK_ERROR,
                        (int)tmk_code_from_errno(write_errno), "cannot write the result: %s",
                        g_strerror(write_errno));
            break;
        }
        done += (size_t)MAX(count, 0);
    }
    g_string_truncate(text, 0);
    if (failure != NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return true;
}

bool tmk_stdout_has_failed(void)
{
    return write_errno != 0;
}

bool tmk_stdout_is_closed(void)
{
    return write_errno == EPIPE;
}

void tmk_hint(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = tmk_terminal_escape(text, -1);
    (void)fprintf(stderr, "%s\n", safe);
}
