/* Certificates that the tests make for themselves, all from one authority unless they sign their
 * own. */
#ifndef TESTS_CERTIFICATES_H
#define TESTS_CERTIFICATES_H

#include <asynccancel/tls.h>

typedef struct {
  const char *names; /* as in "DNS:localhost,IP:127.0.0.1"; NULL for no certificate at all */
  bool has_expired, signs_itself;
  bool is_ed25519; /* whose signatures have one length */
} identity_t;

/* A context that has this identity and trusts the authority. It lasts for the test. */
SSL_CTX *context_of(identity_t identity);

/* One for "localhost", 127.0.0.1 and ::1, and one with no certificate. */
SSL_CTX *server_context(void);
SSL_CTX *client_context(void);

#endif
