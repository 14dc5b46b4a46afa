#include "query/cli/live/screen.h"

#include "base/clock.h"
#include "query/cli/interrupt.h"
#include "query/cli/terminal.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>

#define RETRY_NS TMK_SECOND
#define PATIENCE_NS (3 * TMK_SECOND)

enum {
    IDLE_POLL_MS = 100,
    BUSY_POLL_MS = 10,
    ESCAPE_DELAY_MS = 50
};

/* It belongs to its thread until `done`. */
typedef struct {
    const tmk_view_type *type;
    void *job;
    tmk_target *target;
    GError *error;
    gint done;
    GThread *thread;
    int64_t began_ns;
    bool is_wanted; /* Its view is still the one shown. */
} errand;

typedef struct {
    tmk_target *target;
    GPtrArray *views; /* The last is shown. */
    errand *errand;
    int64_t due_ns, heard_ns;
    bool is_loaded; /* The view that is shown has had a job back. */
    GError *trouble;
} live_screen;

static void release_view(void *view)
{
    ((tmk_view *)view)->type->release(view);
}

static tmk_view *shown_view(const live_screen *screen)
{
    return screen->views->pdata[screen->views->len - 1];
}

bool tmk_view_load(tmk_view *view, tmk_target *target, GError **error)
{
    void *job = view->type->ask(view);
    bool fetched = view->type->fetch(job, target, error);
    if (fetched) {
        view->type->take(view, job);
    }
    view->type->free_job(job);
    return fetched;
}

static void *run_errand(void *data)
{
    errand *self = data;
    self->type->fetch(self->job, self->target, &self->error);
    g_atomic_int_set(&self->done, 1);
    return NULL;
}

static void start_errand(live_screen *screen)
{
    tmk_view *view = shown_view(screen);
    screen->due_ns = INT64_MAX;
    screen->errand = g_new(errand, 1);
    *screen->errand = (errand){.type = view->type,
                               .job = view->type->ask(view),
                               .target = screen->target,
                               .began_ns = tmk_clock_boot_ns(),
                               .is_wanted = true};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    screen->errand->thread = g_thread_new("fetch", run_errand, screen->errand);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A slow query is asked again less often, so that watching never takes a whole worker. */
static void plan_next(live_screen *screen, int64_t began_ns)
{
    int64_t now_ns = tmk_clock_boot_ns();
    int64_t pace_ns = screen->trouble != NULL ? RETRY_NS : shown_view(screen)->pace_ns;
    if (pace_ns != 0) {
        screen->due_ns = MIN(screen->due_ns, began_ns + MAX(pace_ns, 2 * (now_ns - began_ns)));
    }
}

static void finish_errand(live_screen *screen)
{
    g_autofree errand *self = g_steal_pointer(&screen->errand);
    g_thread_join(self->thread);
    if (self->is_wanted) {
        g_clear_error(&screen->trouble);
        screen->trouble = g_steal_pointer(&self->error);
        if (screen->trouble == NULL) {
            self->type->take(shown_view(screen), self->job);
            screen->heard_ns = tmk_clock_boot_ns();
            screen->is_loaded = true;
        }
        plan_next(screen, self->began_ns);
    }
    g_clear_error(&self->error);
    self->type->free_job(self->job);
}

/* The levels are 0, 95, 135, 175, 215 and 255. */
static int cube_level(int channel)
{
    return channel < 115 ? channel >= 48 : (channel - 35) / 40;
}

/* The nearest of xterm's 6 x 6 x 6 colours, or of the basic eight. */
static int terminal_colour(tmk_ink ink)
{
    int red = (int)(ink >> 16 & 0xff);
    int green = (int)(ink >> 8 & 0xff);
    int blue = (int)(ink & 0xff);
    if (COLORS == 256) {
        return 16 + 36 * cube_level(red) + 6 * cube_level(green) + cube_level(blue);
    }
    int half = MAX(MAX(red, green), blue) / 2;
    return (red > half) | (green > half) << 1 | (blue > half) << 2;
}

static void put_run(const tmk_sheet_run *run, int first_row)
{
    attr_t attributes = (run->ink & TMK_INK_BOLD ? A_BOLD : 0) |
                        (run->ink & TMK_INK_DIM ? A_DIM : 0) |
                        (run->ink & TMK_INK_REVERSE ? A_REVERSE : 0);
    bool has_colour = (run->ink & TMK_INK_COLOUR) && COLOR_PAIRS > 0;
    int pair = has_colour ? alloc_pair(terminal_colour(run->ink), -1) : 0;
    attr_set(attributes, (short)MAX(pair, 0), NULL);
    mvaddstr(first_row + run->row, run->column, run->text);
}

static void put_sheet(const tmk_sheet *sheet, int first_row)
{
    for (size_t i = 0; i < sheet->runs->len; i++) {
        put_run(&g_array_index(sheet->runs, tmk_sheet_run, i), first_row);
    }
}

static void draw_footer(const live_screen *screen, tmk_sheet *sheet)
{
    int64_t now_ns = tmk_clock_boot_ns();
    if (screen->trouble != NULL) {
        tmk_sheet_printf(sheet, TMK_INK_ALARM, "No news for %d s, trying again: %s",
                         (int)((now_ns - screen->heard_ns) / TMK_SECOND), screen->trouble->message);
    } else if (screen->errand != NULL && now_ns - screen->errand->began_ns > PATIENCE_NS) {
        tmk_sheet_printf(sheet, TMK_INK_ALARM, "No news for %d s: waiting for %s",
                         (int)((now_ns - screen->heard_ns) / TMK_SECOND),
                         tmk_target_name(screen->target));
    } else {
        tmk_sheet_printf(sheet, TMK_INK_DIM, "q quit  %s%s",
                         screen->views->len > 1 ? "Esc back  " : "", shown_view(screen)->keys);
    }
}

static void draw(const live_screen *screen)
{
    g_auto(tmk_sheet) body;
    g_auto(tmk_sheet) footer;
    tmk_sheet_init(&body, COLS, MAX(LINES - 1, 1));
    tmk_sheet_init(&footer, COLS, LINES > 1);
    if (screen->is_loaded) {
        shown_view(screen)->type->draw(shown_view(screen), &body);
    } else {
        tmk_sheet_add(&body, TMK_INK_DIM, "Loading");
    }
    draw_footer(screen, &footer);
    erase();
    put_sheet(&body, 0);
    put_sheet(&footer, LINES - 1);
    refresh();
}

/* False if there is none. One that means nothing here is 0. */
static bool read_key(gunichar *key)
{
    static const gunichar special[][2] = {
        {KEY_UP, TMK_KEY_UP},
        {KEY_DOWN, TMK_KEY_DOWN},
        {KEY_LEFT, TMK_KEY_LEFT},
        {KEY_RIGHT, TMK_KEY_RIGHT},
        {KEY_PPAGE, TMK_KEY_PAGE_UP},
        {KEY_NPAGE, TMK_KEY_PAGE_DOWN},
        {KEY_HOME, TMK_KEY_HOME},
        {KEY_END, TMK_KEY_END},
        {KEY_BTAB, TMK_KEY_BACK_TAB},
        {KEY_ENTER, TMK_KEY_ENTER},
        {KEY_BACKSPACE, TMK_KEY_BACKSPACE},
    };
    wint_t code = 0;
    int kind = get_wch(&code);
    *key = kind != OK ? 0 : code == '\b' || code == 127 ? TMK_KEY_BACKSPACE : code;
    for (size_t i = 0; kind == KEY_CODE_YES && i < G_N_ELEMENTS(special); i++) {
        *key = special[i][0] == code ? special[i][1] : *key;
    }
    return kind != ERR;
}

static void change_view(live_screen *screen, bool is_loaded)
{
    if (screen->errand != NULL) {
        screen->errand->is_wanted = false;
    }
    screen->is_loaded = is_loaded;
    screen->due_ns = 0;
}

/* False to quit. */
static bool press(live_screen *screen, gunichar key)
{
    tmk_view *view = shown_view(screen);
    tmk_key_result result = screen->is_loaded ? view->type->press(view, key) : (tmk_key_result){0};
    if (result.next != NULL) {
        g_ptr_array_add(screen->views, result.next);
        change_view(screen, false);
    } else if (result.refetch) {
        screen->due_ns = 0;
    } else if (!result.taken && (key == TMK_KEY_ESCAPE || key == TMK_KEY_BACKSPACE) &&
               screen->views->len > 1) {
        g_ptr_array_set_size(screen->views, (int)screen->views->len - 1);
        change_view(screen, true);
    }
    return result.taken || key != 'q';
}

static void run_loop(live_screen *screen)
{
    int64_t drawn_ns = 0;
    while (!tmk_interrupt_is_set()) {
        for (gunichar key; read_key(&key); drawn_ns = 0) {
            if (!press(screen, key)) {
                return;
            }
        }
        if (screen->errand != NULL && g_atomic_int_get(&screen->errand->done)) {
            finish_errand(screen);
            drawn_ns = 0;
        }
        int64_t now_ns = tmk_clock_boot_ns();
        if (screen->errand == NULL && now_ns >= screen->due_ns) {
            start_errand(screen);
        }
        if (drawn_ns == 0 || now_ns - drawn_ns >= TMK_SECOND) {
            draw(screen);
            drawn_ns = now_ns;
        }
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        int64_t idle_ms = CLAMP((screen->due_ns - now_ns) / TMK_MS, 1, IDLE_POLL_MS);
        if (poll(&input, 1, screen->errand != NULL ? BUSY_POLL_MS : (int)idle_ms) > 0 &&
            (input.revents & ~POLLIN) != 0) {
            return; /* The terminal is gone. */
        }
    }
}

/* NULL if the terminal cannot be drawn on. */
static SCREEN *open_terminal(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) ||
        g_strcmp0(g_getenv("TERM"), "dumb") == 0) {
        return NULL;
    }
    tmk_interrupt_catch_all();
    g_unsetenv("COLUMNS"); /* They would pin the size. */
    g_unsetenv("LINES");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (terminal == NULL) {
        tmk_hint(
            "This prints once, because the terminal type '%s' is unknown here. Try TERM=xterm.",
            g_getenv("TERM") ?: "");
        return NULL;
    }
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    if (tmk_terminal_has_colour() && has_colors()) {
        start_color();
        use_default_colors();
    }
    return terminal;
}

static bool print_once(tmk_view *view, GError **error)
{
    g_auto(tmk_sheet) sheet;
    tmk_sheet_init(&sheet, tmk_terminal_columns(), TMK_SHEET_ENDLESS);
    view->type->draw(view, &sheet);
    g_autoptr(GString) text = g_string_new(NULL);
    tmk_sheet_append_plain(&sheet, text);
    return tmk_stdout_write(text, error);
}

bool tmk_screen_show(tmk_view *view, tmk_target *target, bool once, GError **error)
{
    g_autoptr(GPtrArray) views = g_ptr_array_new_with_free_func(release_view);
    g_ptr_array_add(views, view);
    if (!tmk_view_load(view, target, error)) {
        return false;
    }
    SCREEN *terminal = once ? NULL : open_terminal();
    if (terminal == NULL) {
        return print_once(view, error);
    }
    live_screen screen = {.target = target,
                          .views = views,
                          .due_ns = INT64_MAX,
                          .heard_ns = tmk_clock_boot_ns(),
                          .is_loaded = true};
    plan_next(&screen, screen.heard_ns);
    run_loop(&screen);
    endwin();
    delscreen(terminal);
    if (screen.errand != NULL) {
        screen.errand->is_wanted = false;
        raise(SIGINT); /* It is caught, and cancels the query. */
        finish_errand(&screen);
    }
    g_clear_error(&screen.trouble);
    return true;
}
