#include "agent/sources/process_stat.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Numbered as in proc(5). */
enum {
    STATE = 3,
    PARENT = 4,
    FLAGS = 9,
    MAJOR_FAULTS = 12,
    USER = 14,
    SYSTEM = 15,
    THREADS = 20,
    START = 22,
    RESIDENT = 24
};

enum {
    KERNEL_THREAD_FLAG = 0x00200000
};

static bool is_time(int64_t ticks)
{
    return ticks >= 0 && ticks < INT64_C(1) << 38;
}

static bool parse(char *text, tmk_process_stat *stat)
{
    /* The name may hold anything, parentheses too; nothing after it does. */
    char *name = strchr(text, '(');
    char *cursor = strrchr(text, ')');
    if (name == NULL || cursor == NULL || cursor < name || cursor[1] != ' ' || cursor[2] == '\0') {
        return false;
    }
    *cursor = '\0';
    g_strlcpy(stat->name, name + 1, sizeof stat->name);
    char state = cursor[2];
    cursor += 3;

    int64_t fields[RESIDENT + 1];
    for (int i = STATE + 1; i <= RESIDENT; i++) {
        char *end;
        fields[i] = strtoll(cursor, &end, 10);
        if (end == cursor) {
            return false;
        }
        cursor = end;
    }
    stat->parent = (int)fields[PARENT];
    stat->start_ticks = fields[START];
    stat->user_ticks = fields[USER];
    stat->system_ticks = fields[SYSTEM];
    stat->major_faults = fields[MAJOR_FAULTS];
    stat->threads = fields[THREADS];
    stat->resident_pages = fields[RESIDENT];
    stat->kernel_thread = (fields[FLAGS] & KERNEL_THREAD_FLAG) != 0;
    stat->main_thread_ended = state == 'Z' || state == 'X';
    stat->ended = stat->main_thread_ended && fields[THREADS] <= 1;
    return is_time(fields[START]) && is_time(fields[USER]) && is_time(fields[SYSTEM]);
}

bool tmk_process_stat_read(const char *proc_path, int pid, tmk_process_stat *stat)
{
    char path[PATH_MAX];
    g_snprintf(path, sizeof path, "%s/%d/stat", proc_path, pid);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
        return false;
    }
    char text[2048];
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[MAX(size, 0)] = '\0';
    return parse(text, stat);
}

bool tmk_proc_is_own(const char *proc_path)
{
    g_autofree char *link = g_build_filename(proc_path, "self", NULL);
    g_autofree char *target = g_file_read_link(link, NULL);
    return target != NULL && strtol(target, NULL, 10) == getpid();
}

bool tmk_proc_hides_others(const char *proc_path)
{
    tmk_process_stat init;
    return tmk_proc_is_own(proc_path) && !tmk_process_stat_read(proc_path, 1, &init);
}
