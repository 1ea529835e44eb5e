#include "address.h"

#include <string.h>

#ifndef _WIN32
#include <sys/un.h>
#endif

int ac__parse_address(const char *ip, int port, struct sockaddr_storage *address) {
  char bare[INET6_ADDRSTRLEN + UV_IF_NAMESIZE];
  size_t length = ip ? strlen(ip) : 0;
  if (!length || length >= sizeof bare || port < 0 || port > UINT16_MAX) return UV_EINVAL;
  memset(address, 0, sizeof *address);
  if (uv_ip4_addr(ip, port, (struct sockaddr_in *)address) == 0) return 0;
  size_t bracket = ip[0] == '[' && ip[length - 1] == ']';
  memcpy(bare, ip + bracket, length - 2 * bracket);
  bare[length - 2 * bracket] = '\0';
  return uv_ip6_addr(bare, port, (struct sockaddr_in6 *)address) == 0 ? 0 : UV_EINVAL;
}

int ac__copy_address(const struct sockaddr *from, struct sockaddr_storage *to) {
  if (from->sa_family != AF_INET && from->sa_family != AF_INET6) return UV_EINVAL;
  memset(to, 0, sizeof *to);
  memcpy(to, from,
         from->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6));
  return 0;
}

int ac__check_pipe_path(const char *path) {
  if (!path || !*path) return UV_EINVAL;
#ifndef _WIN32
  if (strlen(path) >= sizeof((struct sockaddr_un){0}).sun_path) return UV_ENAMETOOLONG;
#endif
  return 0;
}
