tmk_library(tmk_sources
  SOURCES
    # What runs a source.
    counter.c list.c reading.c sampler.c tile.c
    # What sources read with.
    cpu_set.c host.c keys.c mounts.c net_files.c prober.c scan.c
    # The sources.
    cpu.c disk.c filesystems.c interrupts.c load.c memory.c net.c pressure.c protocols.c vm.c
    perf.c
  USES tmk_base tmk_schema tmk_perf)
