/* The little of NVIDIA's management library that the module uses. The library comes with the
 * driver, so it is loaded at run time, and nothing of NVIDIA's is needed to build. Its enums are
 * ints. */
#pragma once

#include <stdbool.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_OPERATING_SYSTEM = 17,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_GPU_NOT_FOUND = 28,
};

enum {
    NVML_CLOCK_SM = 1,
    NVML_CLOCK_MEM = 2,
    NVML_TEMPERATURE_GPU = 0,
    NVML_MEMORY_ERROR_TYPE_CORRECTED = 0,
    NVML_MEMORY_ERROR_TYPE_UNCORRECTED = 1,
    NVML_VOLATILE_ECC = 0,
    NVML_PCIE_UTIL_TX_BYTES = 0,
    NVML_PCIE_UTIL_RX_BYTES = 1,
    NVML_DEVICE_UUID_V2_BUFFER_SIZE = 96,
};

/* Why the clocks are held down. */
enum {
    NVML_REASON_SW_POWER_CAP = 0x4,
    NVML_REASON_HW_SLOWDOWN = 0x8,
    NVML_REASON_SW_THERMAL = 0x20,
    NVML_REASON_HW_THERMAL = 0x40,
    NVML_REASON_HW_POWER_BRAKE = 0x80,
};

typedef struct nvml_device *nvml_device;

typedef struct {
    unsigned gpu, memory; /* Percent. */
} nvml_utilization;

typedef struct {
    unsigned long long total, free, used;
} nvml_memory;

typedef struct {
    unsigned version;
    int sensor;
    int celsius;
} nvml_temperature;

#define NVML_TEMPERATURE_V1 ((unsigned)sizeof(nvml_temperature) | 1U << 24)

/* Those from `uuid` on are NULL where the driver is too old, or too new, to have them. */
typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*error_string)(int result);
    int (*count)(unsigned *count);
    int (*device)(unsigned index, nvml_device *device);
    int (*uuid)(nvml_device, char *uuid, unsigned size);
    int (*utilization)(nvml_device, nvml_utilization *utilization);
    int (*memory)(nvml_device, nvml_memory *bytes);
    int (*clock)(nvml_device, int type, unsigned *megahertz);
    int (*power)(nvml_device, unsigned *milliwatts);
    int (*power_limit)(nvml_device, unsigned *milliwatts);
    int (*energy)(nvml_device, unsigned long long *millijoules);
    int (*temperature)(nvml_device, nvml_temperature *temperature);
    int (*old_temperature)(nvml_device, int sensor, unsigned *celsius);
    int (*reasons)(nvml_device, unsigned long long *mask);
    int (*ecc_errors)(nvml_device, int error_type, int counter_type, unsigned long long *count);
    int (*pcie_throughput)(nvml_device, int counter, unsigned *kilobytes_a_second);
    int (*pcie_replays)(nvml_device, unsigned *count);
    int (*pcie_generation)(nvml_device, unsigned *generation);
    int (*pcie_width)(nvml_device, unsigned *lanes);
    int (*pcie_max_width)(nvml_device, unsigned *lanes);
} nvml_functions;

/* `library` is from dlopen. False if it lacks a function that every driver has. */
bool nvml_find_functions(void *library, nvml_functions *nvml);
