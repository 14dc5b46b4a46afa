/* A stand-in for libnvidia-ml.so.1. $MOCK_NVML names a file that is read at each reading, with a
 * letter for each GPU: d datacentre, c consumer, m MIG, l lost, p no permission, s slow. A number
 * in place of the letters is what nvmlInit_v2 gives.
 *
 * With -DNVML_HEADER='"path/nvml.h"' it is built on NVIDIA's own declarations, and then the tests
 * check the module's against them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef NVML_HEADER
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include NVML_HEADER
#else
typedef int nvmlReturn_t, nvmlClockType_t, nvmlTemperatureSensors_t, nvmlMemoryErrorType_t,
    nvmlEccCounterType_t, nvmlPcieUtilCounter_t;
typedef struct nvmlDevice_st *nvmlDevice_t;
typedef struct {
    unsigned gpu, memory;
} nvmlUtilization_t;
typedef struct {
    unsigned long long total, free, used;
} nvmlMemory_t;
typedef struct {
    unsigned version;
    int sensorType, temperature;
} nvmlTemperature_t;
enum {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
    NVML_CLOCK_SM = 1,
    NVML_CLOCK_MEM = 2,
    NVML_TEMPERATURE_GPU = 0,
    NVML_MEMORY_ERROR_TYPE_CORRECTED = 0,
    NVML_VOLATILE_ECC = 0,
    NVML_PCIE_UTIL_TX_BYTES = 0,
    nvmlTemperature_v1 = 0x100000c,
    nvmlClocksEventReasonSwPowerCap = 0x4,
    nvmlClocksThrottleReasonHwSlowdown = 0x8,
    nvmlClocksThrottleReasonHwThermalSlowdown = 0x40,
};
#endif

static char gpus[100];

static void read_gpus(void)
{
    const char *path = getenv("MOCK_NVML");
    FILE *file = path != NULL ? fopen(path, "re") : NULL;
    if (file == NULL) {
        abort();
    }
    gpus[fread(gpus, 1, sizeof gpus - 1, file)] = '\0';
    fclose(file);
}

static unsigned index_of(nvmlDevice_t device)
{
    return (unsigned)((char *)device - gpus);
}

/* `lacking` holds the kinds of GPU that do not support the call. */
static nvmlReturn_t result_for(nvmlDevice_t device, const char *lacking)
{
    char kind = *(char *)device;
    if (kind == 's') {
        usleep(50 * 1000);
    }
    return kind == 'l'                     ? NVML_ERROR_GPU_IS_LOST
           : strchr(lacking, kind) != NULL ? NVML_ERROR_NOT_SUPPORTED
                                           : NVML_SUCCESS;
}

#define GETTER(name, lacking, value, ...)                                                          \
    nvmlReturn_t nvmlDeviceGet##name(nvmlDevice_t device, __VA_ARGS__)                             \
    {                                                                                              \
        *out = (value);                                                                            \
        return result_for(device, lacking);                                                        \
    }

nvmlReturn_t nvmlInit_v2(void)
{
    read_gpus();
    return (nvmlReturn_t)strtol(gpus, NULL, 10);
}

nvmlReturn_t nvmlShutdown(void)
{
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    static char text[32];
    snprintf(text, sizeof text, "error %d", (int)result);
    return text;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    read_gpus();
    *count = (unsigned)strlen(gpus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)&gpus[index];
    return gpus[index] == 'p' ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    snprintf(uuid, length, "GPU-%u", index_of(device));
    return result_for(device, "");
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *out)
{
    *out = (nvmlMemory_t){.total = 80ULL << 30, .free = 50ULL << 30, .used = 30ULL << 30};
    return *(char *)device == 'm' ? NVML_ERROR_NO_PERMISSION : result_for(device, "");
}

static unsigned long long reasons_of(nvmlDevice_t device)
{
    return index_of(device) == 0
               ? nvmlClocksEventReasonSwPowerCap
               : nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown;
}

GETTER(UtilizationRates, "m", ((nvmlUtilization_t){.gpu = 97 - index_of(device), .memory = 40}),
       nvmlUtilization_t *out)
GETTER(ClockInfo, "", type == NVML_CLOCK_SM ? 1980 : (type == NVML_CLOCK_MEM) * 2619,
       nvmlClockType_t type, unsigned *out)
GETTER(PowerUsage, "", 654321, unsigned *out)
GETTER(EnforcedPowerLimit, "", 700000, unsigned *out)
GETTER(TotalEccErrors, "c",
       counter != NVML_VOLATILE_ECC ? 1000 : 2 + (type == NVML_MEMORY_ERROR_TYPE_CORRECTED) * 15,
       nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter, unsigned long long *out)
GETTER(PcieThroughput, "", counter == NVML_PCIE_UTIL_TX_BYTES ? 1000 : 20000000,
       nvmlPcieUtilCounter_t counter, unsigned *out)
GETTER(PcieReplayCounter, "", 6, unsigned *out)
GETTER(CurrPcieLinkGeneration, "", 5, unsigned *out)
GETTER(CurrPcieLinkWidth, "", 8, unsigned *out)
GETTER(MaxPcieLinkWidth, "", 16, unsigned *out)

#ifdef OLD_DRIVER
GETTER(Temperature, "", sensor == NVML_TEMPERATURE_GPU ? 71 : 0, nvmlTemperatureSensors_t sensor,
       unsigned *out)
GETTER(CurrentClocksThrottleReasons, "", reasons_of(device), unsigned long long *out)
#else
GETTER(CurrentClocksEventReasons, "", reasons_of(device), unsigned long long *out)
GETTER(TotalEnergyConsumption, "c", 5000000000, unsigned long long *out)

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *out)
{
    out->temperature = out->sensorType == NVML_TEMPERATURE_GPU ? 71 : 0;
    return out->version == nvmlTemperature_v1 ? result_for(device, "")
                                              : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}
#endif
