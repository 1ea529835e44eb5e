/* OpenSSL's errors, as the codes of results. */
#ifndef AC_TLS_ERROR_H
#define AC_TLS_ERROR_H

#include <asynccancel/tls.h>

/* Empties this thread's error queue, and returns a code for its first cause. `ssl` may be NULL. */
int ac__take_tls_error(const SSL *ssl);

/* Causes that OpenSSL has no words for, or misleading ones. */
typedef enum {
  AC__HOST_NOT_ASCII,
  AC__KEY_HAS_PASSWORD,
  AC__KEY_MISMATCH,
  AC__KEY_NOT_PEM,
  AC__CERTIFICATE_NOT_PEM,
  AC__TLS_CAUSES
} ac__tls_cause_t;

/* Empties this thread's error queue, and returns the code for `cause`. */
int ac__tls_error(ac__tls_cause_t cause);

/* AC_TLS_CERTIFICATE_ERROR, with its words made known. */
int ac__certificate_error(long code);

#endif
