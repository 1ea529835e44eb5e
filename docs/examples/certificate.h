/* The options --tls-cert and --tls-key of proxy and gateway. */
#ifndef CERTIFICATE_H
#define CERTIFICATE_H

#include <asynccancel/tls.h>

/* Returns a server's context, or NULL if neither is set. Refuses files that cannot be used. */
SSL_CTX *read_certificate(const char *certificate, const char *key);

#endif
