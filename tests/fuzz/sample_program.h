/* A program that uses all of libtelemark, for seeds. */
#pragma once

#include "sdk/include/telemark_reader.h"

/* Writes one record of each kind. With hundreds of tiles, its frame takes several chunks. */
void sample_program_record(uint32_t tile_count);
