// A shared object with two levels of inlining.
#include "pricing.h"

namespace pricing
{
template <typename Number> inline __attribute__((always_inline)) Number discount(Number price)
{
    return price * price / 7 + (price >> 3);
}

inline __attribute__((always_inline)) uint64_t with_tax(uint64_t price)
{
    for (int i = 0; i < 100000; i++)
        price += discount(price) % 1009;
    return price;
}

uint64_t quote(uint64_t seed)
{
    return with_tax(seed) + 1;
}
} // namespace pricing
