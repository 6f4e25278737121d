#include "tasks/filtering/documents/address_scope.h"

#include <glib.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    uint8_t prefix[16];
    unsigned bits;
    AddressScope scope;
    unsigned ipv4_offset; /* if not 0, the scope is that of the IPv4 address at this byte offset */
} AddressRange;

/* In both tables the first match applies, and the last row matches any address. */
static const AddressRange ipv4_ranges[] = {
    {{0}, 8, ADDRESS_SCOPE_LOOPBACK, 0}, /* Linux routes 0.0.0.0 to the local host */
    {{127}, 8, ADDRESS_SCOPE_LOOPBACK, 0},
    {{169, 254}, 16, ADDRESS_SCOPE_LINK_LOCAL, 0},
    {{10}, 8, ADDRESS_SCOPE_PRIVATE, 0},
    {{172, 16}, 12, ADDRESS_SCOPE_PRIVATE, 0},
    {{192, 168}, 16, ADDRESS_SCOPE_PRIVATE, 0},
    {{100, 64}, 10, ADDRESS_SCOPE_PRIVATE, 0}, /* carrier-grade NAT and VPNs */
    {{192, 0, 0}, 24, ADDRESS_SCOPE_PRIVATE, 0},
    {{198, 18}, 15, ADDRESS_SCOPE_PRIVATE, 0},
    {{224}, 3, ADDRESS_SCOPE_PRIVATE, 0}, /* multicast, reserved and broadcast */
    {{0}, 0, ADDRESS_SCOPE_PUBLIC, 0},
};

static const AddressRange ipv6_ranges[] = {
    {{0}, 96, ADDRESS_SCOPE_LOOPBACK, 0},
    {{[10] = 0xff, 0xff}, 96, .ipv4_offset = 12},       /* mapped */
    {{0, 0x64, 0xff, 0x9b}, 96, .ipv4_offset = 12},     /* NAT64 */
    {{0x20, 0x02}, 16, .ipv4_offset = 2},               /* 6to4 */
    {{0x20, 0x01, 0, 0}, 32, ADDRESS_SCOPE_PRIVATE, 0}, /* Teredo */
    {{0x20}, 3, ADDRESS_SCOPE_PUBLIC, 0},
    {{0xfe, 0x80}, 10, ADDRESS_SCOPE_LINK_LOCAL, 0},
    {{0}, 0, ADDRESS_SCOPE_PRIVATE, 0},
};

static bool contains_address(const AddressRange *range, const uint8_t *address)
{
    unsigned byte_count = range->bits / 8, remaining_bits = range->bits % 8;
    return memcmp(address, range->prefix, byte_count) == 0 &&
           (remaining_bits == 0 ||
            (address[byte_count] ^ range->prefix[byte_count]) >> (8 - remaining_bits) == 0);
}

static AddressScope find_scope(const AddressRange *range, const uint8_t *address)
{
    while (!contains_address(range, address))
        range++;
    return range->ipv4_offset ? find_scope(ipv4_ranges, address + range->ipv4_offset) : range->scope;
}

AddressScope address_get_scope(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return find_scope(ipv4_ranges, (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr);
    if (address->sa_family == AF_INET6)
        return find_scope(ipv6_ranges, ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr);
    return ADDRESS_SCOPE_ANY;
}
