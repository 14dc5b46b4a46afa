#include "tests/workloads/puppet.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <telemark_reader.h>
#include <unistd.h>

enum {
    MAX_WORDS = 8,
    PATIENCE_MS = 50000
};

/* BACKENDS HINT_KB */
static int64_t init(char **words)
{
    tmk_init_args args = TMK_INIT_DEFAULTS;
    args.backends = (uint32_t)number(words[0]);
    args.shmem_size_hint_kb = (uint32_t)number(words[1]);
    return tmk_init(&args);
}

/* [TIMEOUT_MS] */
static int64_t flush(char **words)
{
    return tmk_flush(*words[0] != '\0' ? (uint32_t)number(words[0]) : PATIENCE_MS);
}

static int64_t dropped(char **words)
{
    return (int64_t)tmk_dropped((uint32_t)number(words[0]));
}

static int64_t write_file(char **words)
{
    return tmk_trace_write_file(words[0]);
}

static int64_t begin(char **words)
{
    return tmk_span_begin("test", words[0]);
}

static int64_t end(char **words)
{
    tmk_span_end(number(words[0]));
    return 0;
}

/* NAME COUNT. Gives the last id. */
static int64_t spans(char **words)
{
    int64_t id = 0;
    for (int64_t left = number(words[1]); left > 0; left--) {
        id = tmk_span_begin("test", words[0]);
        tmk_span_end(id);
    }
    return id;
}

/* SPAN TEXT: an argument of each type, one of them twice. */
static int64_t annotate(char **words)
{
    TMK_SPAN_ARGS(number(words[0]), tmk_arg_int("int", 1), tmk_arg_uint("uint", UINT64_MAX),
                  tmk_arg_double("double", 0.25), tmk_arg_bool("bool", true),
                  tmk_arg_string("string", words[1]), tmk_arg_int("int", INT64_MIN));
    return 0;
}

static int64_t async(char **words)
{
    tmk_async_span span;
    int64_t id = tmk_async_begin(&span, "test", words[0]);
    tmk_async_end(&span, (tmk_arg[]){tmk_arg_int("status", 200)}, 1);
    return id;
}

static int64_t instant(char **words)
{
    return tmk_instant("test", words[0], (tmk_arg[]){tmk_arg_int("n", 3)}, 1);
}

static int64_t trigger(char **words)
{
    return tmk_trigger(words[0]);
}

/* SPAN ROLE KEY */
static int64_t flow(char **words)
{
    tmk_flow(number(words[0]), (uint32_t)number(words[1]), tmk_flow_key(words[2]));
    return 0;
}

/* NAME VALUE */
static int64_t counter(char **words)
{
    if (strchr(words[1], '.') != NULL) {
        TMK_COUNTER(words[0], strtod(words[1], NULL));
    } else {
        TMK_COUNTER(words[0], number(words[1]));
    }
    return 0;
}

static int64_t name_thread(char **words)
{
    tmk_set_thread_name(words[0]);
    return 0;
}

/* SPAN: an entity that owns it and has a label, and an event class. Gives the entity. */
static int64_t graph(char **words)
{
    int64_t entity = tmk_declare_entity("network");
    int64_t role = tmk_declare_event_class("start_of_life");
    tmk_declare_link(TMK_RELATION_RETENTION, entity, number(words[0]), role);
    tmk_declare_link(TMK_RELATION_LABEL, entity, tmk_declare_label("resnet"), 0);
    return entity;
}

/* The child takes the commands, and answers with its pid. The parent answers once it has exited. */
static int64_t fork_and_wait(char **words)
{
    (void)words;
    pid_t child = fork();
    if (child <= 0) {
        return child < 0 ? -1 : getpid();
    }
    int status;
    return waitpid(child, &status, 0) == child ? status : -1;
}

static int64_t exit_now(char **words)
{
    (void)words;
    _exit(0);
}

/* It answers first, since the new program knows nothing of the command. */
static int64_t exec_self(char **words)
{
    (void)words;
    puts("0");
    execl("/proc/self/exe", "sdk-puppet", NULL);
    abort();
}

static const puppet_command basics[] = {
    {"init", init},
    {"flush", flush},
    {"dropped", dropped},
    {"write", write_file},
    {"begin", begin},
    {"end", end},
    {"spans", spans},
    {"annotate", annotate},
    {"async", async},
    {"instant", instant},
    {"flow", flow},
    {"counter", counter},
    {"trigger", trigger},
    {"name", name_thread},
    {"graph", graph},
    {"fork", fork_and_wait},
    {"exit", exit_now},
    {"exec", exec_self},
    {0},
};

static const puppet_command *find(const char *name)
{
    const puppet_command *tables[] = {basics, puppet_mischief, puppet_spaces, puppet_threads, NULL};
    for (const puppet_command **table = tables; *table != NULL; table++) {
        for (const puppet_command *command = *table; command->name != NULL; command++) {
            if (strcmp(command->name, name) == 0) {
                return command;
            }
        }
    }
    abort();
}

int main(void)
{
    (void)setvbuf(stdin, NULL, _IONBF, 0); /* A child, or the next program, reads on. */
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[4096]; fgets(line, sizeof line, stdin) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        char *words[MAX_WORDS];
        char *rest = line;
        for (size_t i = 0; i < MAX_WORDS; i++) {
            words[i] = rest != NULL ? strsep(&rest, "\t") : "";
        }
        printf("%" PRId64 "\n", find(words[0])->run(words + 1));
    }
    tmk_shutdown();
    return 0;
}
