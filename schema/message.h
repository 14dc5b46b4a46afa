/* Telemark's messages as protobuf-c structs: packing, and clean-up for unpacked ones. */
#pragma once

#include "base/protobuf.h"
#include "telemark/v1/batch.pb-c.h"
#include "telemark/v1/space.pb-c.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__Batch, tmk_message_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Telemark__V1__Layout, tmk_message_free)
