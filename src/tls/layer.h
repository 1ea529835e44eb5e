/* The transport of a TLS stream. */
#ifndef AC_TLS_LAYER_H
#define AC_TLS_LAYER_H

#include <asynccancel/tls.h>

/* Puts a stream on `lower`, which takes over `ssl` unless this fails. Its first ac_flush is the
 * handshake, or as much of it as can be done without the bundle of roots. Returns 0 or a libuv
 * code. */
int ac__tls_layer(ac_stream_t *lower, SSL *ssl, ac_stream_t **stream);

#endif
