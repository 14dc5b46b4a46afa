/* The streams of the space `nvidia`. */
#pragma once

#include <telemark_module.h>

enum {
    LOST,
    UTILIZATION,
    MEMORY_UTILIZATION,
    MEMORY_TOTAL,
    MEMORY_USED,
    SM_CLOCK,
    MEMORY_CLOCK,
    POWER,
    POWER_LIMIT,
    ENERGY,
    TEMPERATURE,
    THROTTLE_REASONS,
    THROTTLED_POWER,
    THROTTLED_THERMAL,
    THROTTLED_HARDWARE,
    ECC_CORRECTED,
    ECC_UNCORRECTED,
    PCIE_GENERATION,
    PCIE_WIDTH,
    PCIE_MAX_WIDTH,
    PCIE_REPLAYS,
    PCIE_TX,
    PCIE_RX,
    STREAM_COUNT
};

#define LEVEL(name, unit, help)                                                                    \
    {                                                                                              \
        name, unit, help, TMK_MODULE_GAUGE, TMK_MODULE_INT                                         \
    }
#define REAL(name, unit, help)                                                                     \
    {                                                                                              \
        name, unit, help, TMK_MODULE_GAUGE, TMK_MODULE_DOUBLE                                      \
    }
#define TOTAL(name, unit, help)                                                                    \
    {                                                                                              \
        name, unit, help, TMK_MODULE_CUMULATIVE, TMK_MODULE_INT                                    \
    }

static const tmk_module_stream streams[STREAM_COUNT] = {
    [LOST] = LEVEL("lost", "", "1 while the GPU is off the bus or needs a reset"),
    [UTILIZATION] = REAL("utilization", "ratio", "Time in which a kernel ran"),
    [MEMORY_UTILIZATION] = REAL("memory_utilization", "ratio", "Time reading or writing memory"),
    [MEMORY_TOTAL] = LEVEL("memory_total", "bytes", "The GPU's memory"),
    [MEMORY_USED] = LEVEL("memory_used", "bytes", "Memory allocated, or reserved by the driver"),
    [SM_CLOCK] = LEVEL("sm_clock", "hertz", "The clock of the multiprocessors"),
    [MEMORY_CLOCK] = LEVEL("memory_clock", "hertz", "The clock of the memory"),
    [POWER] = REAL("power", "watts", "Drawn by the GPU and its memory"),
    [POWER_LIMIT] = REAL("power_limit", "watts", "The limit that the driver enforces"),
    [ENERGY] = {"energy", "joules", "Used since the driver was loaded; its rate is in watts",
                TMK_MODULE_CUMULATIVE, TMK_MODULE_DOUBLE},
    [TEMPERATURE] = LEVEL("temperature", "celsius", "Of the die"),
    [THROTTLE_REASONS] = LEVEL("throttle_reasons", "", "NVML's mask of clock event reasons"),
    [THROTTLED_POWER] = LEVEL("throttled_power", "", "1 while slowed by the power cap or brake"),
    [THROTTLED_THERMAL] = LEVEL("throttled_thermal", "", "1 while slowed by heat"),
    [THROTTLED_HARDWARE] = LEVEL("throttled_hardware", "", "1 while hardware halves the clock"),
    [ECC_CORRECTED] = TOTAL("ecc_corrected", "", "Memory errors that were corrected"),
    [ECC_UNCORRECTED] = TOTAL("ecc_uncorrected", "", "Memory errors that were not corrected"),
    [PCIE_GENERATION] = LEVEL("pcie_generation", "", "The link's generation now"),
    [PCIE_WIDTH] = LEVEL("pcie_width", "", "The link's lanes now"),
    [PCIE_MAX_WIDTH] = LEVEL("pcie_max_width", "", "The lanes that the GPU and its slot allow"),
    [PCIE_REPLAYS] = TOTAL("pcie_replays", "", "Packets that the link had to send again"),
    [PCIE_TX] = LEVEL("pcie_tx", "bytes/s", "Sent by the GPU, over 20 ms"),
    [PCIE_RX] = LEVEL("pcie_rx", "bytes/s", "Received by the GPU, over 20 ms"),
};
