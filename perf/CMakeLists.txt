tmk_library(tmk_perf
  SOURCES counters.c diagnose.c events.c group.c kernel.c names.c pmu.c record.c resolve.c ring.c stacks.c
          scaler.c self_test.c task.c terms.c
  USES tmk_base)
