/* How datagrams and signals reach their objects, from libuv or from a simulated system. */
#ifndef AC_IO_DELIVERY_H
#define AC_IO_DELIVERY_H

#include <asynccancel.h>

/* `size` may be an error. A simulated socket whose queue is full drops the datagram. */
void ac__deliver_datagram(ac_udp_t *udp, const char *bytes, ssize_t size,
                          const struct sockaddr *from);

void ac__deliver_signal(ac_signal_t *catcher);

#endif
