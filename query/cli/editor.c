#include "query/cli/editor.h"

#include "query/cli/completion.h"
#include "query/cli/terminal.h"

#include <histedit.h>

enum {
    HISTORY_ENTRIES = 1000,
    MAX_LISTED = 200
};

struct tmk_editor {
    EditLine *line;
    History *history;
    char *history_path;
    const char *prompt;
    tmk_editor_completer complete;
    void *data;
};

static tmk_editor *editor_of(EditLine *line)
{
    tmk_editor *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static char *current_prompt(EditLine *line)
{
    return (char *)editor_of(line)->prompt;
}

static void list_completions(GStrv completions)
{
    int count = (int)g_strv_length(completions);
    int listed = MIN(count, MAX_LISTED);
    int width = 0;
    for (int i = 0; i < listed; i++) {
        width = MAX(width, tmk_terminal_text_width(completions[i]) + 2);
    }
    int per_line = MAX(1, tmk_terminal_columns() / MAX(1, width));
    for (int i = 0; i < listed; i++) {
        (void)fprintf(stderr, "%s%s%*s", i % per_line == 0 ? "\n" : "", completions[i],
                      width - tmk_terminal_text_width(completions[i]), "");
    }
    (void)fputc('\n', stderr);
    if (listed < count) {
        tmk_hint("and %d more", count - listed);
    }
}

static unsigned char complete_word(EditLine *line, int key G_GNUC_UNUSED)
{
    const tmk_editor *editor = editor_of(line);
    const LineInfo *info = el_line(line);
    g_autofree char *text = g_strndup(info->buffer, (size_t)(info->cursor - info->buffer));
    size_t typed_bytes = 0;
    g_auto(GStrv) completions = editor->complete(text, &typed_bytes, editor->data);
    if (completions[0] == NULL || typed_bytes > strlen(text)) {
        return CC_REFRESH_BEEP;
    }
    g_autofree char *prefix = tmk_completions_prefix((const char *const *)completions);
    if (completions[1] != NULL && strlen(prefix) <= typed_bytes) {
        list_completions(completions);
        return CC_REDISPLAY;
    }
    el_deletestr(line, (int)g_utf8_strlen(text + strlen(text) - typed_bytes, -1));
    el_insertstr(line, prefix);
    return CC_REFRESH;
}

tmk_editor *tmk_editor_new(const char *history_path, tmk_editor_completer complete, void *data)
{
    tmk_editor *editor = g_new(tmk_editor, 1);
    *editor = (tmk_editor){.line = el_init("telemark", stdin, stderr, stderr),
                           .history = history_init(),
                           .history_path = g_strdup(history_path),
                           .prompt = "",
                           .complete = complete,
                           .data = data};
    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_ENTRIES);
    history(editor->history, &event, H_SETUNIQUE, 1);
    history(editor->history, &event, H_LOAD, history_path);

    EditLine *line = editor->line;
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_SIGNAL, 1);
    el_set(line, EL_PROMPT, current_prompt);
    el_set(line, EL_HIST, history, editor->history);
    el_wset(line, EL_ADDFN, L"complete", L"Complete a word", complete_word); /* el_set leaks. */
    el_set(line, EL_BIND, "^I", "complete", NULL);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_source(line, NULL); /* The user's ~/.editrc. */
    return editor;
}

void tmk_editor_free(tmk_editor *editor)
{
    el_end(editor->line);
    history_end(editor->history);
    g_free(editor->history_path);
    g_free(editor);
}

const char *tmk_editor_read(tmk_editor *editor, const char *prompt)
{
    editor->prompt = prompt;
    /* libedit shows the prompt first, and a key pressed before it takes the terminal is echoed
     * twice or, if it is Ctrl-D, lost. */
    el_set(editor->line, EL_PREP_TERM, 1);
    int count = 0;
    const char *text = el_gets(editor->line, &count);
    return count > 0 ? text : NULL;
}

void tmk_editor_remember(tmk_editor *editor, const char *entry)
{
    HistEvent event;
    history(editor->history, &event, H_ENTER, entry);
    g_autofree char *folder = g_path_get_dirname(editor->history_path);
    if (g_mkdir_with_parents(folder, 0700) == 0) {
        history(editor->history, &event, H_SAVE, editor->history_path);
    }
}
