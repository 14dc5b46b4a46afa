#include "nvml.h"

#include <dlfcn.h>
#include <stddef.h>

bool nvml_find_functions(void *library, nvml_functions *nvml)
{
    *nvml = (nvml_functions){
        .init = dlsym(library, "nvmlInit_v2"),
        .shutdown = dlsym(library, "nvmlShutdown"),
        .error_string = dlsym(library, "nvmlErrorString"),
        .count = dlsym(library, "nvmlDeviceGetCount_v2"),
        .device = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
        .uuid = dlsym(library, "nvmlDeviceGetUUID"),
        .utilization = dlsym(library, "nvmlDeviceGetUtilizationRates"),
        .memory = dlsym(library, "nvmlDeviceGetMemoryInfo"),
        .clock = dlsym(library, "nvmlDeviceGetClockInfo"),
        .power = dlsym(library, "nvmlDeviceGetPowerUsage"),
        .power_limit = dlsym(library, "nvmlDeviceGetEnforcedPowerLimit"),
        .energy = dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"),
        .temperature = dlsym(library, "nvmlDeviceGetTemperatureV"),
        .old_temperature = dlsym(library, "nvmlDeviceGetTemperature"),
        .reasons = dlsym(library, "nvmlDeviceGetCurrentClocksEventReasons"),
        .ecc_errors = dlsym(library, "nvmlDeviceGetTotalEccErrors"),
        .pcie_throughput = dlsym(library, "nvmlDeviceGetPcieThroughput"),
        .pcie_replays = dlsym(library, "nvmlDeviceGetPcieReplayCounter"),
        .pcie_generation = dlsym(library, "nvmlDeviceGetCurrPcieLinkGeneration"),
        .pcie_width = dlsym(library, "nvmlDeviceGetCurrPcieLinkWidth"),
        .pcie_max_width = dlsym(library, "nvmlDeviceGetMaxPcieLinkWidth"),
    };
    if (nvml->reasons == NULL) { /* Its earlier name. */
        nvml->reasons = dlsym(library, "nvmlDeviceGetCurrentClocksThrottleReasons");
    }
    return nvml->init != NULL && nvml->shutdown != NULL && nvml->error_string != NULL &&
           nvml->count != NULL && nvml->device != NULL;
}
