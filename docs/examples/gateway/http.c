#include "http.h"

#include <asynccancel/coroutine.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static int on_target(http_parser *parser, const char *at, size_t size) {
  message_t *self = parser->data;
  self->target = (ac_chunk_t){self->head + (at - self->piece), size};
  return 0;
}

/* Returns 1 if no body follows, whatever the head says. */
static int on_head(http_parser *parser) {
  message_t *self = parser->data;
  unsigned status = parser->status_code;
  self->has_head = true;
  self->left = parser->flags & F_CHUNKED ? 0 : parser->content_length; /* with none, AC_TO_END */
  return self->answers_head || status / 100 == 1 || status == 204 || status == 304;
}

static int on_chunk(http_parser *parser) {
  ((message_t *)parser->data)->left = parser->content_length;
  return 0;
}

static int on_body(http_parser *parser, const char *at, size_t size) {
  message_t *self = parser->data;
  self->left -= size;
  if (self->to) return 0;
  char *larger = realloc(self->body.data, self->body.size + size);
  if (!larger) return UV_ENOMEM;
  memcpy(larger + self->body.size, at, size);
  self->body = (ac_chunk_t){larger, self->body.size + size};
  return 0;
}

static int on_end(http_parser *parser) {
  ((message_t *)parser->data)->is_whole = true;
  return 0;
}

static int parse(message_t *self, size_t size) {
  static const http_parser_settings callbacks = {.on_url = on_target,
                                                 .on_headers_complete = on_head,
                                                 .on_chunk_header = on_chunk,
                                                 .on_body = on_body,
                                                 .on_message_complete = on_end};
  http_parser_execute(&self->parser, &callbacks, self->piece, size);
  if (self->parser.http_errno == HPE_CB_body) return UV_ENOMEM;
  if (self->parser.http_errno || (self->has_head && self->parser.http_major != 1)) return 400;
  return !self->to && !self->is_whole && self->left > self->body_limit - self->body.size ? 413 : 0;
}

static bool begins(const char *line, const char *start) {
  return strncasecmp(line, start, strlen(start)) == 0;
}

/* A request is framed anew. The body of a reply passes as it is. */
static bool is_for_this_hop(const message_t *self, const char *line) {
  bool is_framing = begins(line, "Content-Length:") || begins(line, "Transfer-Encoding:");
  return (is_framing && self->parser.type == HTTP_REQUEST) || begins(line, "Connection:") ||
         begins(line, "Keep-Alive:") || begins(line, "Upgrade:") || begins(line, "TE:") ||
         begins(line, "Expect:") || begins(line, "X-Request-Id:");
}

/* Whatever another server could read as a different line or name is refused. */
static int take_line(message_t *self, size_t size) {
  char *line = self->piece;
  size -= size > 1 && line[size - 2] == '\r' ? 2 : 1;
  for (size_t i = 0; i < size; i++) {
    if (iscntrl((unsigned char)line[i]) && line[i] != '\t') return 400;
  }
  memcpy(line + size, "\r\n", sizeof "\r\n");
  if (size && self->head_size && line[strcspn(line, ": \t")] != ':') return 400;
  if (begins(line, "Transfer-Encoding:") && strchr(line, ',')) return 501;
  self->expects_continue |= begins(line, "Expect:");
  if (size && !is_for_this_hop(self, line)) {
    if (self->head_size + size + 2 > HEAD_LIMIT) return 431;
    memcpy(self->head + self->head_size, line, size + 2);
    self->head_size += size + 2;
  }
  return parse(self, size + 2);
}

static ac_task_t *read_head(ac_co_t *co, void *state) {
  message_t *self = *(message_t **)state;
  AC_BEGIN(co);
  while (!self->has_head) {
    AC_TRY(co, ac_read_until(self->from, self->piece, HEAD_LIMIT, "\n", 1));
    int error = co->result.error == UV_EMSGSIZE ? 431 : co->result.error;
    if (!error) error = co->result.num ? take_line(self, (size_t)co->result.num) : UV_EOF;
    if (error) AC_RETURN(co, ac_error(error));
  }
  AC_END(co);
}

static ac_task_t *read_piece(message_t *self) {
  return self->left
             ? ac_read(self->from, self->piece, self->left < HEAD_LIMIT ? self->left : HEAD_LIMIT)
             : ac_read_until(self->from, self->piece, HEAD_LIMIT, "\n", 1);
}

static ac_task_t *read_body(ac_co_t *co, void *state) {
  message_t *self = *(message_t **)state;
  AC_BEGIN(co);
  if (self->to && self->left && !self->is_whole) {
    AC_AWAIT(co, ac_copy(self->from, self->to, self->left));
    self->is_whole = self->left == AC_TO_END || self->left == (uint64_t)co->result.num;
    if (!self->is_whole) AC_RETURN(co, ac_error(UV_EOF));
  }
  while (!self->is_whole) {
    AC_AWAIT(co, read_piece(self));
    int error = co->result.num ? parse(self, (size_t)co->result.num) : UV_EOF;
    if (error) AC_RETURN(co, ac_error(error));
    if (self->to) AC_AWAIT(co, ac_put(self->to, self->piece, (size_t)co->result.num));
  }
  AC_END(co);
}

void http_init(message_t *message, enum http_parser_type type, ac_stream_t *from) {
  memset(message, 0, offsetof(message_t, head));
  http_parser_init(&message->parser, type);
  message->parser.data = message;
  message->from = from;
  message->body_limit = AC_TO_END;
}

ac_task_t *http_read_head(message_t *message) {
  return ac_coroutine(ac_io_loop(message->from), read_head, &message, sizeof(message_t *));
}

ac_task_t *http_read_body(message_t *message) {
  return ac_coroutine(ac_io_loop(message->from), read_body, &message, sizeof(message_t *));
}
