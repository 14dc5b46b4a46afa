add_subdirectory(sources)

tmk_library(tmk_agent
  SOURCES collector_choice.c doctor.c grid.c identity.c listing.c once.c options.c plan.c probe.c publish.c rounds.c
    recorders.c scheduler.c state.c stats.c tuning.c
    apps/drainer.c apps/listener.c apps/open_spans.c apps/program.c apps/roster.c apps/thread_ids.c
    timeline/connector.c timeline/exec_names.c timeline/process_cgroup.c timeline/process_watcher.c
    timeline/processes.c timeline/sched_cpus.c timeline/sched_names.c timeline/sched_recorder.c
    timeline/sched_detail.c timeline/sched_wakeups.c
    timeline/sched_rows.c timeline/sched_slicer.c timeline/sched_windows.c
    timeline/reboot.c
    frame_ring.c trigger_rules.c triggers.c uplink/alarms.c
    uplink/batcher.c uplink/clock_filter.c uplink/gaps.c uplink/orders.c uplink/outbox.c
    uplink/parcel.c uplink/refusals.c uplink/shelf.c uplink/spool.c uplink/uplink.c
  USES tmk_base tmk_schema tmk_access tmk_rpc tmk_perf tmk_recording tmk_sources tmk_migration
    tmk_crash tmk_stats PkgConfig::sqlite PkgConfig::xxhash)

add_subdirectory(modules)

tmk_program(telemark-agent SOURCES main.c USES tmk_agent)
