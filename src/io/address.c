/* Reading and copying addresses, and finding those of an object. */
#include "address.h"

#include <stdlib.h>
#include <string.h>

#include "handle/system.h"
#include "stream/stream.h"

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

static int ask_system(const ac__io_t *io, bool of_peer, struct sockaddr_storage *address) {
  if (ac__io_is_closed(io)) return UV_EBADF;
  const ac__system_t *system = ac__system(io->object.loop);
  if (system) {
    return of_peer ? UV_ENOTCONN : system->local_address(ac__io_base((ac__io_t *)io), address);
  }
  const void *uv = io->handle ? io->handle->uv : NULL;
  uv_handle_type type = uv ? io->handle->uv->type : UV_UNKNOWN_HANDLE;
  struct sockaddr *any = memset(address, 0, sizeof *address);
  int size = sizeof *address;
  if (type == UV_TCP) return (of_peer ? uv_tcp_getpeername : uv_tcp_getsockname)(uv, any, &size);
  if (type == UV_UDP) return (of_peer ? uv_udp_getpeername : uv_udp_getsockname)(uv, any, &size);
  return UV_ENOTSUP;
}

int(ac_io_peer_address)(const void *object, struct sockaddr_storage *address) {
  AC__REQUIRE(object, AC__IO);
  if (!address) return UV_EINVAL;
  ac__io_t *io = (ac__io_t *)object;
  const ac_stream_t *bottom = io->type->base ? (ac_stream_t *)ac__io_base(io) : NULL;
  bool is_kept = bottom && ac__kept_peer(bottom, address);
  return is_kept ? 0 : ask_system(io, true, address);
}

int(ac_io_local_address)(const void *object, struct sockaddr_storage *address) {
  AC__REQUIRE(object, AC__IO);
  return address ? ask_system(object, false, address) : UV_EINVAL;
}

int(ac_io_port)(const void *object) {
  AC__REQUIRE(object, AC__IO);
  struct sockaddr_storage address;
  int error = ask_system(object, false, &address);
  return error ? error : ac__port_of((struct sockaddr *)&address);
}
