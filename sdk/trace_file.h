/* The start of a trace file. Records follow, and the last is an SDK_END. */
#pragma once

#include "sdk/format.h"

enum {
    SDK_FILE_VERSION = 1
};

typedef struct {
    char magic[8];
    uint32_t version, reserved;
    sdk_origin origin;
} sdk_file_header;
