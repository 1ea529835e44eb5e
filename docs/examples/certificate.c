#include "certificate.h"

#include "arguments.h"

SSL_CTX *read_certificate(const char *certificate, const char *key) {
  if (!certificate && !key) return NULL;
  if (!certificate || !key) refuse_arguments("--tls-cert and --tls-key go together");
  SSL_CTX *context = NULL;
  ac_result_t outcome = ac_error(ac_tls_server_context(certificate, key, &context));
  if (context) return context;
  char why[AC_TEXT_SIZE];
  refuse_arguments("cannot use '%s' and '%s': %s", certificate, key,
                   ac_result_text(&outcome, why, sizeof why));
}
