/* OpenSSL's errors, as the codes of results. */
#ifndef AC_TLS_ERROR_H
#define AC_TLS_ERROR_H

#include <asynccancel/tls.h>

/* Empties this thread's error queue, and returns a code for its first cause. `ssl` may be NULL. */
int ac__take_tls_error(const SSL *ssl);

/* AC_TLS_CERTIFICATE_ERROR, with its words made known. */
int ac__certificate_error(long code);

#endif
