/* The module nvidia.so: a tile for each NVIDIA GPU, numbered as nvidia-smi numbers them. */
#include "nvml.h"
#include "streams.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define MAX_GPUS 64
#define MEGAHERTZ 1000000
#define KILOBYTE 1024

/* NVML takes 20 ms over each direction of each GPU's PCIe throughput. With less than this between
 * readings, that would cost rounds. */
#define THROUGHPUT_PAUSE_MS 250

typedef struct {
    nvml_device device;
    uint64_t identity;
    int trouble; /* The worst result of this reading. */
    const char *troubled_stream;
    bool is_set[STREAM_COUNT];
    int64_t values[STREAM_COUNT]; /* In thousandths, for a stream of doubles. */
} gpu;

static nvml_functions nvml;
static int64_t last_reading_ms = -THROUGHPUT_PAUSE_MS; /* When it ended. */

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_lost(int result)
{
    return result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED;
}

/* No GPU has everything, so what is not supported is no trouble. */
static bool succeeded(gpu *one, int stream, int result)
{
    bool routine = result == NVML_SUCCESS || result == NVML_ERROR_NOT_SUPPORTED ||
                   result == NVML_ERROR_FUNCTION_NOT_FOUND;
    if (!routine && (one->trouble == NVML_SUCCESS || is_lost(result))) {
        one->trouble = result;
        one->troubled_stream = streams[stream].name;
    }
    return result == NVML_SUCCESS;
}

/* Whether the function exists and succeeded. A lost GPU is asked no more: each call may be slow. */
#define ASK(one, stream, function, ...)                                                            \
    ((one)->device != NULL && !is_lost((one)->trouble) && nvml.function != NULL &&                 \
     succeeded(one, stream, nvml.function((one)->device, __VA_ARGS__)))

static void set(gpu *one, int stream, int64_t value)
{
    one->values[stream] = value;
    one->is_set[stream] = true;
}

static void find(gpu *one, unsigned index)
{
    int result = nvml.device(index, &one->device);
    if (result != NVML_SUCCESS) {
        *one = (gpu){.trouble = result, .troubled_stream = "it"};
    }
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE] = "";
    if (one->device != NULL && nvml.uuid != NULL &&
        nvml.uuid(one->device, uuid, sizeof uuid) == NVML_SUCCESS) {
        for (size_t i = 0; i < sizeof uuid && uuid[i] != '\0'; i++) {
            one->identity = one->identity * 131 + (unsigned char)uuid[i];
        }
    }
}

static void read_work(gpu *one)
{
    nvml_utilization percent = {0};
    if (ASK(one, UTILIZATION, utilization, &percent)) {
        set(one, UTILIZATION, (int64_t)percent.gpu * 10);
        set(one, MEMORY_UTILIZATION, (int64_t)percent.memory * 10);
    }
    nvml_memory bytes = {0};
    if (ASK(one, MEMORY_USED, memory, &bytes)) {
        set(one, MEMORY_TOTAL, (int64_t)bytes.total);
        set(one, MEMORY_USED, (int64_t)bytes.used);
    }
}

static void read_clocks(gpu *one)
{
    unsigned megahertz = 0;
    if (ASK(one, SM_CLOCK, clock, NVML_CLOCK_SM, &megahertz)) {
        set(one, SM_CLOCK, (int64_t)megahertz * MEGAHERTZ);
    }
    if (ASK(one, MEMORY_CLOCK, clock, NVML_CLOCK_MEM, &megahertz)) {
        set(one, MEMORY_CLOCK, (int64_t)megahertz * MEGAHERTZ);
    }
    unsigned long long mask = 0;
    if (ASK(one, THROTTLE_REASONS, reasons, &mask)) {
        set(one, THROTTLE_REASONS, (int64_t)mask);
        set(one, THROTTLED_POWER,
            (mask & (NVML_REASON_SW_POWER_CAP | NVML_REASON_HW_POWER_BRAKE)) != 0);
        set(one, THROTTLED_THERMAL,
            (mask & (NVML_REASON_SW_THERMAL | NVML_REASON_HW_THERMAL)) != 0);
        set(one, THROTTLED_HARDWARE, (mask & NVML_REASON_HW_SLOWDOWN) != 0);
    }
}

static void read_power(gpu *one)
{
    unsigned value = 0;
    if (ASK(one, POWER, power, &value)) {
        set(one, POWER, value);
    }
    if (ASK(one, POWER_LIMIT, power_limit, &value)) {
        set(one, POWER_LIMIT, value);
    }
    unsigned long long millijoules = 0;
    if (ASK(one, ENERGY, energy, &millijoules)) {
        set(one, ENERGY, (int64_t)millijoules);
    }
    nvml_temperature die = {.version = NVML_TEMPERATURE_V1, .sensor = NVML_TEMPERATURE_GPU};
    if (ASK(one, TEMPERATURE, temperature, &die)) {
        set(one, TEMPERATURE, die.celsius);
    } else if (ASK(one, TEMPERATURE, old_temperature, NVML_TEMPERATURE_GPU, &value)) {
        set(one, TEMPERATURE, value);
    }
}

static void read_errors(gpu *one)
{
    unsigned long long count = 0;
    if (ASK(one, ECC_CORRECTED, ecc_errors, NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC,
            &count)) {
        set(one, ECC_CORRECTED, (int64_t)count);
    }
    if (ASK(one, ECC_UNCORRECTED, ecc_errors, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC,
            &count)) {
        set(one, ECC_UNCORRECTED, (int64_t)count);
    }
}

static void read_link(gpu *one)
{
    unsigned value = 0;
    if (ASK(one, PCIE_GENERATION, pcie_generation, &value)) {
        set(one, PCIE_GENERATION, value);
    }
    if (ASK(one, PCIE_WIDTH, pcie_width, &value)) {
        set(one, PCIE_WIDTH, value);
    }
    if (ASK(one, PCIE_MAX_WIDTH, pcie_max_width, &value)) {
        set(one, PCIE_MAX_WIDTH, value);
    }
    if (ASK(one, PCIE_REPLAYS, pcie_replays, &value)) {
        set(one, PCIE_REPLAYS, value);
    }
}

static void read_throughput(gpu *one)
{
    unsigned kilobytes = 0;
    if (ASK(one, PCIE_TX, pcie_throughput, NVML_PCIE_UTIL_TX_BYTES, &kilobytes)) {
        set(one, PCIE_TX, (int64_t)kilobytes * KILOBYTE);
    }
    if (ASK(one, PCIE_RX, pcie_throughput, NVML_PCIE_UTIL_RX_BYTES, &kilobytes)) {
        set(one, PCIE_RX, (int64_t)kilobytes * KILOBYTE);
    }
}

static const char *mend_for(int result)
{
    switch (result) {
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_OPERATING_SYSTEM:
        return "let the agent open /dev/nvidia*; with MIG, some readings need root";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "reload the kernel module nvidia, or reboot";
    case NVML_ERROR_GPU_IS_LOST:
    case NVML_ERROR_RESET_REQUIRED:
        return "look for Xid in the kernel's log, and reset the GPU or reboot";
    default:
        return "see what nvidia-smi says";
    }
}

static void hand_over(const tmk_module_agent *agent, gpu *one, unsigned index)
{
    char name[16];
    snprintf(name, sizeof name, "%u", index);
    agent->tile(agent, name, one->identity);
    if (one->device != NULL || is_lost(one->trouble)) {
        set(one, LOST, is_lost(one->trouble));
    }
    for (uint32_t i = 0; i < STREAM_COUNT; i++) {
        if (one->is_set[i] && streams[i].type == TMK_MODULE_DOUBLE) {
            agent->set_double(agent, i, (double)one->values[i] / 1000);
        } else if (one->is_set[i]) {
            agent->set_int(agent, i, one->values[i]);
        }
    }
    if (one->trouble != NVML_SUCCESS) {
        agent->report(agent, "GPU %u: cannot read %s: %s; %s", index,
                      is_lost(one->trouble) ? "it" : one->troubled_stream,
                      nvml.error_string(one->trouble), mend_for(one->trouble));
    }
}

static int fail(const tmk_module_agent *agent, const char *what, int result, int status)
{
    agent->report(agent, "cannot %s: %s; %s", what, nvml.error_string(result), mend_for(result));
    return status;
}

static int read_gpus(const tmk_module_agent *agent)
{
    bool has_time = now_ms() - last_reading_ms >= THROUGHPUT_PAUSE_MS;
    unsigned count = 0;
    int result = nvml.count(&count);
    if (result != NVML_SUCCESS) {
        return fail(agent, "count the GPUs", result, TMK_MODULE_FAILED);
    }
    if (count == 0) {
        agent->report(agent, "this host has no NVIDIA GPU");
        return TMK_MODULE_ABSENT;
    }
    if (count > MAX_GPUS) {
        agent->report(agent, "only the first %d of %u GPUs are read", MAX_GPUS, count);
        count = MAX_GPUS;
    }
    gpu gpus[MAX_GPUS] = {0};
    for (unsigned i = 0; i < count; i++) {
        find(&gpus[i], i);
        read_work(&gpus[i]);
        read_clocks(&gpus[i]);
        read_power(&gpus[i]);
        read_errors(&gpus[i]);
        read_link(&gpus[i]);
    }
    /* What is slow comes last, so that the rest is read near the frame's time. */
    for (unsigned i = 0; i < count; i++) {
        if (has_time) {
            read_throughput(&gpus[i]);
        }
        hand_over(agent, &gpus[i], i);
    }
    last_reading_ms = now_ms();
    return TMK_MODULE_OK;
}

static int open_nvml(const tmk_module_agent *agent)
{
    void *library = dlopen(NVML_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        const char *why = dlerror();
        if (strncmp(why, NVML_LIBRARY ":", strlen(NVML_LIBRARY ":")) == 0 &&
            strstr(why, "No such file") != NULL) {
            agent->report(agent, "this host has no NVIDIA driver (" NVML_LIBRARY ")");
            return TMK_MODULE_ABSENT;
        }
        agent->report(agent, "cannot load NVML: %s; reinstall the NVIDIA driver", why);
        return TMK_MODULE_UNAVAILABLE;
    }
    if (!nvml_find_functions(library, &nvml)) {
        agent->report(agent, NVML_LIBRARY " lacks basic functions; reinstall the NVIDIA driver");
        return TMK_MODULE_UNAVAILABLE;
    }
    int result = nvml.init();
    /* One image often serves hosts with GPUs and hosts without. */
    if (result == NVML_ERROR_DRIVER_NOT_LOADED || result == NVML_ERROR_GPU_NOT_FOUND) {
        agent->report(agent, "this host has no NVIDIA GPU with its driver loaded");
        return TMK_MODULE_ABSENT;
    }
    return result == NVML_SUCCESS ? TMK_MODULE_OK
                                  : fail(agent, "start NVML", result, TMK_MODULE_UNAVAILABLE);
}

static void close_nvml(const tmk_module_agent *agent)
{
    (void)agent;
    nvml.shutdown();
}

const tmk_module *tmk_module_describe(void)
{
    static const tmk_module module = {
        TMK_MODULE_HEADER,  .help = "NVIDIA GPUs",        .tile_title = "GPU",
        .streams = streams, .stream_count = STREAM_COUNT, .open = open_nvml,
        .read = read_gpus,  .close = close_nvml,
    };
    return &module;
}
