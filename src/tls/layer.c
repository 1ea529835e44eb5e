/* Moving bytes between an SSL and the stream that carries it.
 *
 * An SSL_write that has to wait must be repeated with the same bytes, which a cancel would not
 * allow. So none ever has to: one begins only if the lower stream has room, and the BIO then takes
 * what comes. */
#include "layer.h"

#include <asynccancel/transport.h>
#include <openssl/err.h>
#include <string.h>

#include "context.h"
#include "error.h"

enum {
  RECORD = SSL3_RT_MAX_PLAIN_LENGTH,
  ROOM = 64 * 1024,        /* in the lower stream's write buffer, for a record to begin */
  MOST_QUEUED = 512 * 1024 /* a peer can provoke alerts, and never read them */
};

typedef struct {
  SSL *ssl;
  ac_stream_t *lower;
  int lower_error; /* in the call that is running */
  int error;       /* after it, the SSL may not be used */
  bool lower_ended, is_closing;
} tls_t;

/* ---- The BIO ---- */

static int read_lower(BIO *bio, char *buffer, int size) {
  tls_t *self = BIO_get_data(bio);
  ssize_t got = ac_try_read(self->lower, buffer, (size_t)size);
  BIO_clear_retry_flags(bio);
  self->lower_ended = !got;
  if (got == UV_EAGAIN) {
    BIO_set_retry_read(bio);
  } else if (got < 0) {
    self->lower_error = (int)got;
  }
  return got < 0 ? -1 : (int)got;
}

static int write_lower(BIO *bio, const char *bytes, int size) {
  tls_t *self = BIO_get_data(bio);
  ac_set_outbox_limit(self->lower, self->is_closing ? SIZE_MAX : MOST_QUEUED);
  int error = ac_try_put(self->lower, bytes, (size_t)size);
  BIO_clear_retry_flags(bio);
  if (error) self->lower_error = error == UV_EAGAIN ? UV_ENOBUFS : error;
  return error ? -1 : size;
}

static long control(BIO *bio, int command, long number, void *pointer) {
  (void)number, (void)pointer;
  return command == BIO_CTRL_FLUSH ||
         (command == BIO_CTRL_EOF && ((tls_t *)BIO_get_data(bio))->lower_ended);
}

static BIO_METHOD *method;

static void make_method(void) {
  method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "asynccancel stream");
  if (!method) return;
  BIO_meth_set_read(method, read_lower);
  BIO_meth_set_write(method, write_lower);
  BIO_meth_set_ctrl(method, control);
}

/* ---- The transport ---- */

/* The queue is the thread's, and SSL_get_error would blame this call for what another left
 * in it. */
static bool may_call(tls_t *self) {
  if (ERR_peek_error()) ERR_clear_error();
  self->lower_error = 0;
  return !self->error;
}

/* For a call that has failed. Returns 0 at the peer's close_notify, or a code. */
static int explain(tls_t *self, int returned) {
  int kind = SSL_get_error(self->ssl, returned);
  if (kind == SSL_ERROR_WANT_READ) return UV_EAGAIN;
  if (kind == SSL_ERROR_ZERO_RETURN && !self->lower_error) return 0;
  bool is_from_below =
      self->lower_error && kind != SSL_ERROR_SSL; /* and not just that of an alert */
  int error = ac__take_tls_error(self->ssl);
  return self->error = is_from_below ? self->lower_error : error;
}

/* SSL_has_pending does not count a record whose header alone has come. */
static bool holds_input(void *data) {
  const SSL *ssl = ((tls_t *)data)->ssl;
  return SSL_has_pending(ssl) || strcmp(SSL_rstate_string(ssl), "RB") == 0;
}

static ssize_t read_plaintext(void *data, void *buffer, size_t size) {
  tls_t *self = data;
  size_t total = 0;
  for (size_t got = 0; total < size; total += got) {
    if (!may_call(self)) return total ? (ssize_t)total : self->error;
    if (!SSL_read_ex(self->ssl, (char *)buffer + total, size - total, &got)) {
      int error = explain(self, 0);
      return total ? (ssize_t)total : error;
    }
    /* Reading a ticket makes a write buffer, which would stay until the next write. Before OpenSSL
     * 3.0.14 this call is safe only between records, as here. */
    if (!holds_input(self)) SSL_free_buffers(self->ssl);
  }
  return (ssize_t)total;
}

/* Small buffers share a record. */
static uv_buf_t next_record(const uv_buf_t *buffers, size_t count, char gathered[RECORD]) {
  if (count == 1 || buffers->len >= RECORD) {
    return uv_buf_init(buffers->base, buffers->len < RECORD ? (unsigned)buffers->len : RECORD);
  }
  size_t size = 0;
  for (size_t i = 0; i < count && size < RECORD; i++) {
    size_t part = buffers[i].len < RECORD - size ? buffers[i].len : RECORD - size;
    memcpy(gathered + size, buffers[i].base, part);
    size += part;
  }
  return uv_buf_init(gathered, (unsigned)size);
}

static ssize_t write_plaintext(void *data, const uv_buf_t *buffers, size_t count, unsigned flags) {
  tls_t *self = data;
  self->is_closing = flags & AC_WRITE_LAST;
  ac_set_outbox_limit(self->lower, self->is_closing ? SIZE_MAX : ROOM);
  int error = may_call(self) ? ac_try_put(self->lower, NULL, 0) : self->error;
  if (error) return error;
  char gathered[RECORD];
  uv_buf_t record = next_record(buffers, count, gathered);
  size_t written = 0;
  if (SSL_write_ex(self->ssl, record.base, record.len, &written)) return (ssize_t)written;
  error = explain(self, 0);
  return error ? error : UV_EPIPE;
}

static int shake_hands(void *data) {
  tls_t *self = data;
  if (SSL_is_init_finished(self->ssl)) return 0;
  if (!may_call(self)) return self->error;
  int returned = SSL_do_handshake(self->ssl);
  if (returned == 1 || ac__waits_for_bundle(self->ssl)) return 0;
  int error = explain(self, returned);
  return error ? error : (self->error = UV_ECONNRESET);
}

static int send_close_notify(void *data) {
  tls_t *self = data;
  if (!may_call(self)) return self->error;
  if (SSL_get_shutdown(self->ssl) & SSL_SENT_SHUTDOWN) return 0; /* a second call would read */
  int returned = SSL_shutdown(self->ssl);
  return returned >= 0 ? 0 : explain(self, returned);
}

static void close_tls(void *data, bool is_complete) {
  tls_t *self = data;
  self->is_closing = true;
  if (is_complete && SSL_is_init_finished(self->ssl)) send_close_notify(self);
  SSL_free(self->ssl);
  self->ssl = NULL;
  ac_transport_closed(self);
}

static const ac_transport_t transport = {.read = read_plaintext,
                                         .write = write_plaintext,
                                         .end = send_close_notify,
                                         .close = close_tls,
                                         .flush = shake_hands,
                                         .holds_input = holds_input,
                                         .marks_end = true};

int ac__tls_layer(ac_stream_t *lower, SSL *ssl, ac_stream_t **stream) {
  static uv_once_t once = UV_ONCE_INIT;
  uv_once(&once, make_method);
  BIO *bio = method ? BIO_new(method) : NULL;
  void *data = NULL;
  int error = bio ? ac_transport_layer(lower, &transport, sizeof(tls_t), &data) : UV_ENOMEM;
  if (error) {
    BIO_free(bio);
    return error;
  }
  *(tls_t *)data = (tls_t){.ssl = ssl, .lower = lower};
  BIO_set_data(bio, data);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl, bio, bio);
  SSL_set_read_ahead(ssl, 1); /* one read for a record's header and its body */
  SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_AUTO_RETRY);
  *stream = ac_transport_stream(data);
  return 0;
}

SSL *ac_tls_ssl(ac_stream_t *stream) {
  const tls_t *self = ac_transport_data(stream, &transport);
  return self ? self->ssl : NULL;
}
