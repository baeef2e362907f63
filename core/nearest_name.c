/* core/nearest_name.c: names are compared by their edit distance. One that contains the other, as "jdk.SocketRead" does
 * "SocketRead", is near however much is missing. */
#include "core/nearest_name.h"

#include "core/text.h"

#define SUBSTRING_DISTANCE 2

bool nearest_name_offer(struct nearest_name *nearest, const char *candidate)
{
    size_t distance = text_distance(nearest->wanted, candidate);

    if (strstr(candidate, nearest->wanted) || strstr(nearest->wanted, candidate))
        distance = MIN(distance, SUBSTRING_DISTANCE);
    if (nearest->name && distance >= nearest->distance)
        return false;
    nearest->name = candidate;
    nearest->distance = distance;
    return true;
}

bool nearest_name_is_likely(const struct nearest_name *nearest)
{
    return nearest->name && nearest->distance < 3 + strlen(nearest->wanted) / 8;
}
