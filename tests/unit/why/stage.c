#include "tests/unit/why/stage.h"

#include "base/clock.h"
#include "tests/unit/unit.h"

enum {
    WORKER = 100,
    SERVER = 101,
    RIVAL = 200
};

stage *stage_new(void)
{
    stage *scene = g_new(stage, 1);
    *scene = (stage){.store = scratch_store_new(),
                     .blocks = {tmk_timeline_new(), tmk_timeline_new(), tmk_timeline_new()},
                     .now = TMK_HOUR,
                     .has_schedule = true,
                     .has_faults = true,
                     .name = "request"};
    return scene;
}

void stage_free(stage *scene)
{
    g_clear_pointer(&scene->engine, tmk_engine_close);
    for (size_t i = 0; i < G_N_ELEMENTS(scene->blocks); i++) {
        tmk_timeline_free(scene->blocks[i]);
    }
    scratch_store_free(scene->store);
    g_free(scene);
}

static void run(stage *scene, tmk_timeline *block, tmk_sched_record row, const char *comm)
{
    row.ts = scene->now;
    row.comm = tmk_timeline_intern(block, comm);
    row.faults = scene->has_faults ? row.faults : -1;
    if (scene->has_schedule && comm != NULL) {
        tmk_timeline_add(block, TMK_SCHED, &row);
    }
    scene->now += row.dur;
}

static void act(stage *scene, tmk_timeline *block, int64_t tid, const phase *step)
{
    int64_t ns = (int64_t)(step->ms * TMK_MS);
    if (step->does == RUNS) {
        run(scene, block, (tmk_sched_record){.dur = ns, .tid = tid, .faults = step->faults}, "app");
        return;
    }
    bool blocks = step->does == BLOCKS_ON;
    run(scene, block,
        (tmk_sched_record){.dur = TMK_US,
                           .tid = tid,
                           .preempted = step->does == PREEMPTED_BY,
                           .blocked_in = tmk_timeline_intern(block, step->call),
                           .blocked_on = tmk_timeline_intern(block, blocks ? step->what : NULL)},
        "app");
    ns -= 2 * TMK_US;
    tmk_span_record holding = {.id = INT64_MAX - scene->last_id,
                               .ts = scene->now,
                               .dur = ns,
                               .tid = RIVAL,
                               .name = tmk_timeline_intern(block, "holding")};
    if (blocks) {
        tmk_timeline_add(block, TMK_SPANS, &holding);
    }
    run(scene, block, (tmk_sched_record){.dur = ns, .tid = RIVAL}, blocks ? "holder" : step->what);
    run(scene, block,
        (tmk_sched_record){.dur = TMK_US,
                           .tid = tid,
                           .queued_ns = step->does == WAKES_BEHIND ? ns : 0,
                           .waker_tid = blocks ? RIVAL : 0},
        "app");
}

static void add_span(stage *scene, tmk_timeline *block, tmk_span_record span, const char *name,
                     const char *args)
{
    span.dur = scene->now - span.ts;
    span.pid = WORKER;
    span.name = tmk_timeline_intern(block, name);
    span.args = tmk_timeline_intern(block, args);
    tmk_timeline_add(block, TMK_SPANS, &span);
}

int64_t stage_play(stage *scene, char host, const phase *phases)
{
    tmk_span_record request = {.id = ++scene->last_id, .ts = scene->now, .tid = WORKER};
    for (const phase *step = phases; step->span != NULL; step++) {
        tmk_timeline *block = scene->blocks[(step->host != 0 ? step->host : host) - 'a'];
        tmk_span_record child = {.id = ++scene->last_id,
                                 .ts = scene->now,
                                 .tid = step->host != 0 ? SERVER : WORKER,
                                 .parent_id = request.id};
        act(scene, block, child.tid, step);
        add_span(scene, block, child, step->span, step->args);
    }
    add_span(scene, scene->blocks[host - 'a'], request, scene->name, NULL);
    scene->now += TMK_MS;
    return request.id;
}

tmk_engine *stage_engine(stage *scene)
{
    if (scene->engine == NULL) {
        for (size_t i = 0; i < G_N_ELEMENTS(scene->blocks); i++) {
            scratch_store_add_block(scene->store, (char[]){(char)('a' + i), 0}, 1,
                                    scene->blocks[i]);
        }
        scene->engine = tmk_engine_open(scene->store->path, NULL);
    }
    return scene->engine;
}

void assert_says(stage *scene, const char *sql, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(sql_answer) answer = answer_from_engine(stage_engine(scene), sql, &error);
    assert_no_error(error);
    g_autofree char *text = answer_to_text(answer);
    assert_contains(text, part);
}
