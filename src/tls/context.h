/* The contexts that the library makes, and the mark of one that verifies nothing. */
#ifndef AC_TLS_CONTEXT_H
#define AC_TLS_CONTEXT_H

#include <asynccancel/tls.h>

/* A client's, which trusts the system's roots. Borrowed. NULL until the next function's task has
 * succeeded once. */
SSL_CTX *ac__default_context(void);

/* Both run on the thread pool. A handshake on the default context pauses if it needs the second. */
ac_task_t *ac__make_default_context(ac_loop_t *loop);
ac_task_t *ac__load_bundle(ac_loop_t *loop);

static inline bool ac__waits_for_bundle(const SSL *ssl) {
  return SSL_want_retry_verify(ssl) && SSL_get_SSL_CTX(ssl) == ac__default_context();
}

bool ac__trusts_anyone(const SSL_CTX *context);

#endif
