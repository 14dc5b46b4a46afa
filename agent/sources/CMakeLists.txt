tmk_library(tmk_sources
  SOURCES
    # What runs a source.
    counter.c list.c reading.c sampler.c tile.c
    # What sources read with.
    cpu_set.c host.c keys.c mounts.c net_files.c prober.c scan.c
    # The sources that find their devices in sys/.
    hardware/device.c hardware/devices.c hardware/cpu_speed.c hardware/edac.c hardware/hwmon.c
    hardware/infiniband.c hardware/numa.c hardware/rapl.c hardware/thermal.c
    # Cgroups and processes.
    cgroup.c cgroup_cpu.c cgroup_mounts.c cgroup_perf.c cgroup_quota.c cgroup_tree.c
    oom.c oom_log.c process_stat.c top.c top_census.c
    # The other sources.
    cpu.c disk.c filesystems.c interrupts.c load.c memory.c net.c pressure.c protocols.c vm.c
    perf.c
  USES tmk_base tmk_schema tmk_perf)
