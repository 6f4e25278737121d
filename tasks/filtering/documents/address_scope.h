/* address_scope.h: classifies an IP address as public, private, loopback or link-local. */
#pragma once

#include <sys/socket.h>

/* A response from one scope may link or redirect only to that scope or an earlier one. Link-local is last,
 * because cloud metadata services serve credentials at a link-local address. */
typedef enum {
    ADDRESS_SCOPE_PUBLIC,
    ADDRESS_SCOPE_PRIVATE,
    ADDRESS_SCOPE_LOOPBACK,
    ADDRESS_SCOPE_LINK_LOCAL,
    ADDRESS_SCOPE_ANY = ADDRESS_SCOPE_LINK_LOCAL
} AddressScope;

/* An IPv6 address that embeds an IPv4 address has the scope of the IPv4 address. */
AddressScope address_get_scope(const struct sockaddr *address);
