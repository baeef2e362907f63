/* The shared library of the native workload. */
#pragma once

#include <cstdint>

namespace pricing
{
uint64_t quote(uint64_t seed);
}
