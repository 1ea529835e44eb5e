/* Addresses as users write them. */
#ifndef AC_IO_ADDRESS_H
#define AC_IO_ADDRESS_H

#include <stddef.h>
#include <string.h>
#include <uv.h>

/* Reads an IPv4 or IPv6 number, the second with or without brackets and a zone. Returns 0,
 * UV_ENODEV for a zone that is unknown, or UV_EINVAL. */
int ac__parse_address(const char *ip, int port, struct sockaddr_storage *address);

/* That, for an address to bind, which may also be "localhost". */
int ac__parse_local_address(const char *ip, int port, struct sockaddr_storage *address);

/* 0 if it is neither IPv4 nor IPv6. */
static inline size_t ac__address_size(const struct sockaddr *address) {
  if (address->sa_family == AF_INET) return sizeof(struct sockaddr_in);
  return address->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : 0;
}

/* Both families have their port in the same place. */
static inline int ac__port_of(const struct sockaddr *address) {
  uint16_t port = 0;
  memcpy(&port, (const char *)address + offsetof(struct sockaddr_in, sin_port), sizeof port);
  return ntohs(port);
}

static inline void ac__set_port(struct sockaddr_storage *address, int port) {
  uint16_t field = htons((uint16_t)port);
  memcpy((char *)address + offsetof(struct sockaddr_in, sin_port), &field, sizeof field);
}

/* Copies an IPv4 or IPv6 address. Returns 0 or UV_EINVAL. */
int ac__copy_address(const struct sockaddr *from, struct sockaddr_storage *to);

/* Returns 0, UV_EINVAL or UV_ENAMETOOLONG. libuv would cut a long one short. */
int ac__check_pipe_path(const char *path);

#endif
