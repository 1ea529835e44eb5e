/* Addresses as users write them. */
#ifndef AC_IO_ADDRESS_H
#define AC_IO_ADDRESS_H

#include <uv.h>

/* Reads an IPv4 or IPv6 number, the second with or without brackets. Returns 0 or UV_EINVAL. */
int ac__parse_address(const char *ip, int port, struct sockaddr_storage *address);

/* Copies an IPv4 or IPv6 address. Returns 0 or UV_EINVAL. */
int ac__copy_address(const struct sockaddr *from, struct sockaddr_storage *to);

/* Returns 0, UV_EINVAL or UV_ENAMETOOLONG. libuv would cut a long one short. */
int ac__check_pipe_path(const char *path);

#endif
