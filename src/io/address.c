/* Reading and copying addresses, and finding an object's port. */
#include "address.h"

#include <stdlib.h>
#include <string.h>

#include "handle/object.h"

#ifndef _WIN32
#include <sys/un.h>
#endif

/* libuv takes a zone that is a number for a name on Unix, and one that is unknown for none. */
static int check_zone(const char *zone, struct sockaddr_in6 *address) {
  if (!address->sin6_scope_id && *zone && !zone[strspn(zone, "0123456789")]) {
    unsigned long long number = strtoull(zone, NULL, 10);
    address->sin6_scope_id = (uint32_t)number;
    return number <= UINT32_MAX ? 0 : UV_ENODEV;
  }
  return address->sin6_scope_id ? 0 : UV_ENODEV;
}

int ac__parse_address(const char *ip, int port, struct sockaddr_storage *address) {
  char bare[INET6_ADDRSTRLEN + UV_IF_NAMESIZE];
  size_t length = ip ? strlen(ip) : 0;
  if (!length || length >= sizeof bare || port < 0 || port > UINT16_MAX) return UV_EINVAL;
  memset(address, 0, sizeof *address);
  if (uv_ip4_addr(ip, port, (struct sockaddr_in *)address) == 0) return 0;
  size_t bracket = ip[0] == '[' && ip[length - 1] == ']';
  memcpy(bare, ip + bracket, length - 2 * bracket);
  bare[length - 2 * bracket] = '\0';
  if (uv_ip6_addr(bare, port, (struct sockaddr_in6 *)address) != 0) return UV_EINVAL;
  const char *percent = strchr(bare, '%');
  return percent ? check_zone(percent + 1, (struct sockaddr_in6 *)address) : 0;
}

int ac__parse_local_address(const char *ip, int port, struct sockaddr_storage *address) {
  return ac__parse_address(ip && strcmp(ip, "localhost") == 0 ? "127.0.0.1" : ip, port, address);
}

int ac__copy_address(const struct sockaddr *from, struct sockaddr_storage *to) {
  if (!ac__address_size(from)) return UV_EINVAL;
  memset(to, 0, sizeof *to);
  memcpy(to, from, ac__address_size(from));
  return 0;
}

int ac__check_pipe_path(const char *path) {
  if (!path || !*path) return UV_EINVAL;
#ifndef _WIN32
  if (strlen(path) >= sizeof((struct sockaddr_un){0}).sun_path) return UV_ENAMETOOLONG;
#endif
  return 0;
}

int(ac_io_port)(const void *object) {
  const ac__io_t *io = object;
  AC__REQUIRE(io, AC__IO);
  if (ac__io_is_closed(io)) return UV_EBADF;
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } address;
  int size = sizeof address;
  int error = UV_ENOTSUP;
  const uv_handle_t *uv = io->handle ? io->handle->uv : NULL;
  if (uv && uv->type == UV_TCP) {
    error = uv_tcp_getsockname((const uv_tcp_t *)uv, &address.any, &size);
  }
  if (uv && uv->type == UV_UDP) {
    error = uv_udp_getsockname((const uv_udp_t *)uv, &address.any, &size);
  }
  if (error) return error;
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}
