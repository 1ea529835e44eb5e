/* The contexts that the library makes, and the mark of one that verifies nothing. */
#ifndef AC_TLS_CONTEXT_H
#define AC_TLS_CONTEXT_H

#include <asynccancel/tls.h>

/* A client's, which trusts the system's store. Borrowed. NULL if there was no memory. */
SSL_CTX *ac__default_context(void);

/* Until this has succeeded once, that is NULL. Parsing the system's roots takes about 30 ms, so it
 * is done on the thread pool. */
ac_task_t *ac__load_default_context(ac_loop_t *loop);

bool ac__trusts_anyone(const SSL_CTX *context);

#endif
