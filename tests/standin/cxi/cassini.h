// HPE's declarations of the library and of the NIC's commands and events.
#pragma once

#include <cstdint>
#include <cstring>

extern "C" {
#include <libcxi/libcxi.h>
}
