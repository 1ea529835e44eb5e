/* The tasks that make a TLS stream, and what a client checks of its server. */
#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <limits.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "context.h"
#include "error.h"
#include "layer.h"

enum { ACCEPT_MS = 30000, LONGEST_HOST = 255 };

typedef struct {
  ac_stream_t *lower, *stream; /* with no lower stream yet, it connects to `port` */
  SSL *ssl;                    /* until the stream has it */
  int error;                   /* in setting up */
  int port;
  int64_t deadline_ms; /* of a server */
  bool is_server, verifies, is_address;
  char host[LONGEST_HOST + 1]; /* as the program gave it */
  char name[LONGEST_HOST + 1]; /* as a certificate has it */
} handshake_t;

/* ---- The server's name ---- */

/* Leaves out the brackets and the zone of an address, and the dot at the end of a name. OpenSSL
 * takes an empty name for none, and one that begins with a dot for any below it. */
static int read_host(handshake_t *self, const char *host) {
  size_t size = host ? strlen(host) : 0;
  if (!size || size > LONGEST_HOST || *host == '.') return UV_EINVAL;
  for (size_t i = 0; i < size; i++) {
    if ((unsigned char)host[i] > SCHAR_MAX) return ac__tls_error(AC__HOST_NOT_ASCII);
  }
  memcpy(self->host, host, size);
  size_t bracket = host[0] == '[' && host[size - 1] == ']';
  size -= 2 * bracket + (host[size - 1] == '.');
  memcpy(self->name, host + bracket, size);
  struct in6_addr number;
  bool is_six = uv_inet_pton(AF_INET6, self->name, &number) == 0;
  if (is_six) self->name[strcspn(self->name, "%")] = '\0';
  self->is_address = is_six || uv_inet_pton(AF_INET, self->name, &number) == 0;
  return bracket && !is_six ? UV_EINVAL : 0;
}

static int expect_host(handshake_t *self) {
  X509_VERIFY_PARAM *expected = SSL_get0_param(self->ssl);
  bool program_decides =
      SSL_get_verify_mode(self->ssl) & SSL_VERIFY_PEER && SSL_get_verify_callback(self->ssl);
  self->verifies = program_decides || !ac__trusts_anyone(SSL_get_SSL_CTX(self->ssl));
  SSL_set_verify(self->ssl, self->verifies ? SSL_VERIFY_PEER : SSL_VERIFY_NONE,
                 SSL_get_verify_callback(self->ssl));
  X509_VERIFY_PARAM_set_hostflags(
      expected, X509_VERIFY_PARAM_get_hostflags(expected) | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  bool is_set = self->is_address ? X509_VERIFY_PARAM_set1_ip_asc(expected, self->name)
                                 : X509_VERIFY_PARAM_set1_host(expected, self->name, 0) &&
                                       SSL_set_tlsext_host_name(self->ssl, self->name);
  return is_set ? 0 : ac__take_tls_error(NULL);
}

/* Returns an X509 code for what was found when the session was made, and for today's host. */
static long judge_session(const handshake_t *self, SSL *ssl, X509 *certificate) {
  if (SSL_get_verify_result(ssl) != X509_V_OK) return SSL_get_verify_result(ssl);
  if (self->is_address) {
    bool matches = X509_check_ip_asc(certificate, self->name, 0) == 1;
    return matches ? X509_V_OK : X509_V_ERR_IP_ADDRESS_MISMATCH;
  }
  unsigned flags = X509_VERIFY_PARAM_get_hostflags(SSL_get0_param(ssl));
  bool matches = X509_check_host(certificate, self->name, 0, flags, NULL) == 1;
  return matches ? X509_V_OK : X509_V_ERR_HOSTNAME_MISMATCH;
}

/* Verifies the certificate as a full handshake would, so that the program's callback decides. */
static bool callback_accepts(SSL *ssl, X509 *certificate) {
  X509_STORE_CTX *check = SSL_get_verify_callback(ssl) ? X509_STORE_CTX_new() : NULL;
  X509_STORE *store = SSL_CTX_get_cert_store(SSL_get_SSL_CTX(ssl));
  bool accepts = check &&
                 X509_STORE_CTX_init(check, store, certificate, SSL_get_peer_cert_chain(ssl)) &&
                 X509_STORE_CTX_set_default(check, "ssl_server") &&
                 X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(check), SSL_get0_param(ssl)) &&
                 X509_STORE_CTX_set_ex_data(check, SSL_get_ex_data_X509_STORE_CTX_idx(), ssl);
  if (accepts) X509_STORE_CTX_set_verify_cb(check, SSL_get_verify_callback(ssl));
  accepts = accepts && X509_verify_cert(check) == 1;
  X509_STORE_CTX_free(check);
  ERR_clear_error();
  return accepts;
}

/* OpenSSL verifies nothing in a session that is resumed, nor with a cipher that has
 * no certificate. */
static int check_unverified(const handshake_t *self) {
  SSL *ssl = ac_tls_ssl(self->stream);
  if (!ssl) return UV_EBADF;
  if (!SSL_is_init_finished(ssl)) return UV_EPROTO;
  X509 *certificate = SSL_get0_peer_certificate(ssl);
  if (!self->verifies || (certificate && !SSL_session_reused(ssl))) return 0;
  if (!certificate) return ac__certificate_error(X509_V_ERR_CERT_UNTRUSTED);
  long code = judge_session(self, ssl, certificate);
  return code == X509_V_OK || callback_accepts(ssl, certificate) ? 0 : ac__certificate_error(code);
}

/* ---- The task ---- */

static ac_task_t *finish_handshake(const handshake_t *self) {
  ac_task_t *handshake = ac_named(ac_flush(self->stream), "TLS handshake");
  return self->is_server ? ac_wait_until(handshake, self->deadline_ms) : handshake;
}

static ac_task_t *shake_hands(handshake_t *self) {
  ac_loop_t *loop = ac_io_loop(self->lower);
  int error = ac__tls_layer(self->lower, self->ssl, &self->stream);
  if (error) return ac_ready(loop, ac_error(error));
  self->ssl = NULL;
  return finish_handshake(self);
}

/* Returns 0 or an error. */
static int set_up(handshake_t *self) {
  SSL *ssl = self->ssl;
  if (!ssl) return ac__take_tls_error(NULL);
  if (SSL_get_min_proto_version(ssl) < TLS1_2_VERSION) {
    SSL_set_min_proto_version(ssl, TLS1_2_VERSION);
  }
  SSL_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  (self->is_server ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
  return self->is_server ? 0 : expect_host(self);
}

AC_COROUTINE(run, handshake_t) {
  AC_BEGIN(co);
  if (!self->error && !self->ssl) {
    if (!ac__default_context()) AC_AWAIT(co, ac__make_default_context(co->loop));
    self->ssl = SSL_new(ac__default_context());
    self->error = set_up(self);
  }
  if (self->error) AC_RETURN(co, ac_error(self->error));
  if (!self->lower) {
    AC_AWAIT(co, ac_tcp_connect(co->loop, self->host, self->port));
    self->lower = ac_take(&co->result);
  }
  self->deadline_ms = ac_now_ms(co->loop) + ACCEPT_MS;
  const ac_client_t *server = self->is_server ? ac_server_of(ac_current(co->loop)) : NULL;
  if (server) {
    AC_AWAIT(co, ac_wait_until(ac_next_request(self->lower, server->draining), self->deadline_ms));
    if (!co->result.num) AC_RETURN(co, ac_cancelled());
  }
  AC_AWAIT(co, shake_hands(self));
  if (ac_tls_ssl(self->stream) && !SSL_is_init_finished(ac_tls_ssl(self->stream))) {
    AC_AWAIT(co, ac_after(ac__load_bundle(co->loop), finish_handshake(self)));
  }
  self->error = check_unverified(self);
  if (self->error) AC_RETURN(co, ac_error(self->error));
  AC_RETURN(co, ac_ok_ptr(ac_io_ref(self->stream), ac_io_unref));
  AC_FINALLY(co);
  SSL_free(self->ssl);
  ac_io_unref(self->stream);
  ac_io_unref(self->lower);
  AC_END(co);
}

ac_task_t *ac_tls_accept(ac_stream_t *stream, SSL_CTX *context) {
  handshake_t self = {
      .lower = ac_io_ref(stream), .ssl = context ? SSL_new(context) : NULL, .is_server = true};
  self.error = context ? set_up(&self) : UV_EINVAL;
  return AC_TASK_FROM(ac_io_loop(stream), run, &self);
}

/* With neither `context` nor `ssl`, it has the default context. */
static ac_task_t *new_client(ac_loop_t *loop, ac_stream_t *lower, const char *host, int port,
                             SSL_CTX *context, SSL *ssl) {
  handshake_t self = {
      .lower = ac_io_ref(lower), .ssl = context ? SSL_new(context) : ssl, .port = port};
  self.error = read_host(&self, host);
  if (!self.error && (context || ssl)) self.error = set_up(&self);
  return AC_TASK_FROM(loop, run, &self);
}

ac_task_t *ac_tls_connect_ssl(ac_stream_t *stream, const char *host, SSL *ssl) {
  if (!ssl) return ac_ready(ac_io_loop(stream), ac_error(UV_EINVAL));
  return new_client(ac_io_loop(stream), stream, host, 0, NULL, ssl);
}

ac_task_t *ac_tls_connect(ac_stream_t *stream, const char *host, SSL_CTX *context) {
  return new_client(ac_io_loop(stream), stream, host, 0, context, NULL);
}

ac_task_t *ac_tls_dial(ac_loop_t *loop, const char *host, int port, SSL_CTX *context) {
  return new_client(loop, NULL, host, port, context, NULL);
}
