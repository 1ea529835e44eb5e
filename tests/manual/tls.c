#include <openssl/pem.h>
#include <unistd.h>
#include <tls.inc>

#include "support/certificates.h"
#include "support/links.h"

TLS_SUITE(tls_page);

static int choose_first(SSL *ssl, const unsigned char **chosen, unsigned char *size,
                        const unsigned char *offered, unsigned offered_size, void *data) {
  *chosen = offered + 1;
  *size = *offered;
  return SSL_TLSEXT_ERR_OK;
}

/* Returns the client's stream, which has been greeted, or NULL. */
static ac_stream_t *visit(SSL_CTX *server, SSL_CTX *client, SSL_SESSION *earlier) {
  char got[8];
  ac_stream_t *plain[2];
  link_streams(IN_MEMORY, plain);
  ac_detach(greet_securely(&(ac_client_t){.stream = plain[1], .data = server}), NULL, NULL);
  ac_result_t secure = ac_run(resume(plain[0], "localhost", client, earlier));
  release_both(plain);
  ac_stream_t *stream = ac_take(&secure);
  if (ac_run(ac_read_exactly(stream, got, 6)).status == AC_OK) {
    cr_assert(memcmp(got, "hello\n", 6) == 0 && number_of(ac_read(stream, got, 1)) == 0);
    return stream;
  }
  ac_io_unref(stream);
  return NULL;
}

Test(tls_page, the_server_greets_a_client_that_offers_http2_and_then_resumes) {
  SSL_CTX_set_alpn_select_cb(server_context(), choose_first, NULL);
  cr_assert(offer_http2(client_context()));
  ac_stream_t *first = visit(server_context(), client_context(), NULL);
  cr_assert(speaks_http2(first));
  ac_stream_t *second =
      visit(server_context(), client_context(), SSL_get0_session(ac_tls_ssl(first)));
  cr_assert(SSL_session_reused(ac_tls_ssl(second)));
  ac_io_unref(first);
  ac_io_unref(second);
}

Test(tls_page, only_a_client_with_a_certificate_is_greeted) {
  SSL_CTX *client = context_of((identity_t){.names = "DNS:client.test", .signs_itself = true});
  char path[] = P_tmpdir "/issuers-XXXXXX";
  FILE *issuers = fdopen(mkstemp(path), "w");
  PEM_write_X509(issuers, SSL_CTX_get0_certificate(client));
  fclose(issuers);
  cr_assert(demand_client_certificates(server_context(), path));
  unlink(path);
  ac_stream_t *stream = visit(server_context(), client, NULL);
  cr_assert(stream && !visit(server_context(), client_context(), NULL));
  expect_report(AC_REPORT_ERROR, "did not return a certificate");
  ac_io_unref(stream);
}
