#include "http.h"

#include <asynccancel/coroutine.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Gives the line that was read a plain end. Refuses what another server could read as two. */
static int tidy_line(message_t *self, ac_result_t read) {
  if (read.error == UV_EMSGSIZE) return self->head_size ? 431 : 414;
  if (read.error || !read.num) return read.error ? read.error : UV_EOF;
  char *end = self->line + read.num;
  while (end > self->line && isspace((unsigned char)end[-1])) end--;
  if (end == self->line && self->line[0] != '\n' && self->line[0] != '\r') return 400;
  for (const char *at = self->line; at < end; at++) {
    if (iscntrl((unsigned char)*at) && *at != '\t') return 400;
  }
  memcpy(end, "\r\n", sizeof "\r\n");
  return 0;
}

static ac_task_t *read_line(message_t *self) {
  return ac_read_until(self->from, self->line, HEAD_LIMIT, "\n", 1);
}

/* ---- The head ---- */

static int on_target(http_parser *parser, const char *at, size_t size) {
  message_t *self = parser->data;
  self->target = (ac_chunk_t){self->head + (at - self->line), size};
  return 0;
}

static int on_head(http_parser *parser) {
  message_t *self = parser->data;
  unsigned status = parser->status_code;
  self->has_head = true;
  self->size = parser->flags & F_CHUNKED ? 0 : parser->content_length;
  self->is_whole = self->answers_head || status / 100 == 1 || status == 204 || status == 304 ||
                   (parser->type == HTTP_REQUEST && self->size == AC_TO_END) ||
                   !parser->content_length;
  if (self->is_whole) self->size = 0;
  return 1; /* the body is not the parser's */
}

static int check_head(const message_t *self) {
  const http_parser *parser = &self->parser;
  if (parser->http_major != 1) return 400;
  if (parser->type == HTTP_RESPONSE) return parser->status_code < 100 ? 400 : 0;
  if (self->hosts > 1 || (!self->hosts && parser->http_minor)) return 400;
  if (parser->method == HTTP_CONNECT) return 501;
  return self->size > self->body_limit ? 413 : 0;
}

static bool begins(const char *line, const char *start) {
  return strncasecmp(line, start, strlen(start)) == 0;
}

/* A request is framed anew. The body of a reply passes as it is. */
static bool is_for_this_hop(const message_t *self, const char *line) {
  bool is_framing = begins(line, "Content-Length:") || begins(line, "Transfer-Encoding:");
  return (is_framing && self->parser.type == HTTP_REQUEST) || begins(line, "Connection:") ||
         begins(line, "Proxy-Connection:") || begins(line, "Keep-Alive:") ||
         begins(line, "Upgrade:") || begins(line, "TE:") || begins(line, "Expect:") ||
         begins(line, "X-Request-Id:");
}

static int take_line(message_t *self) {
  static const http_parser_settings callbacks = {.on_url = on_target,
                                                 .on_headers_complete = on_head};
  const char *line = self->line;
  const char *colon = line + strcspn(line, ": \t");
  size_t size = strlen(line);
  if (size > 2 && self->head_size && *colon != ':') return 400;
  if (begins(line, "Transfer-Encoding:") && !begins(colon + strspn(colon, ": \t"), "chunked\r")) {
    return 501;
  }
  self->hosts += begins(line, "Host:");
  self->expects_continue |= begins(line, "Expect:") && self->parser.http_minor;
  if (size > 2 && !is_for_this_hop(self, line)) {
    if (self->head_size + size > HEAD_LIMIT) return 431;
    memcpy(self->head + self->head_size, line, size);
    self->head_size += size;
  }
  http_parser_execute(&self->parser, &callbacks, line, size);
  if (self->parser.http_errno) return 400;
  return self->has_head ? check_head(self) : 0;
}

static ac_task_t *read_head(ac_co_t *co, void *state) {
  message_t *self = *(message_t **)state;
  AC_BEGIN(co);
  while (!self->has_head) {
    AC_TRY(co, read_line(self));
    int error = tidy_line(self, co->result);
    if (!error) error = take_line(self);
    if (error) AC_RETURN(co, ac_error(error));
  }
  AC_END(co);
}

/* ---- The body ---- */

static ac_task_t *pass_line_on(ac_loop_t *loop, ac_result_t *read, void *message) {
  message_t *self = message;
  int error = tidy_line(self, *read);
  if (error) return ac_ready(loop, ac_error(error));
  return self->to ? ac_put(self->to, self->line, strlen(self->line)) : NULL;
}

static int take_chunk_size(message_t *self) {
  size_t digits = strspn(self->line, "0123456789abcdefABCDEF");
  if (!digits || digits > 15 || !strchr("\r; \t", self->line[digits])) return 400;
  self->size = strtoull(self->line, NULL, 16);
  return self->size > self->body_limit - self->body.size ? 413 : 0;
}

static ac_task_t *read_bytes(ac_loop_t *loop, message_t *self) {
  if (self->to) return ac_copy(self->from, self->to, self->size);
  char *larger = realloc(self->body.data, self->body.size + self->size + 1);
  if (!larger) return ac_ready(loop, ac_error(UV_ENOMEM));
  self->body = (ac_chunk_t){larger, self->body.size + self->size};
  larger[self->body.size] = '\0';
  return ac_read_exactly(self->from, larger + self->body.size - self->size, self->size);
}

static ac_task_t *read_body(ac_co_t *co, void *state) {
  message_t *self = *(message_t **)state;
  bool is_chunked = self->parser.flags & F_CHUNKED;
  AC_BEGIN(co);
  while (!self->is_whole) {
    if (is_chunked) {
      AC_AWAIT(co, ac_then(read_line(self), pass_line_on, self));
      int error = take_chunk_size(self);
      if (error) AC_RETURN(co, ac_error(error));
    }
    if (self->size) {
      AC_AWAIT(co, read_bytes(co->loop, self));
      if (self->size != AC_TO_END && self->size != (uint64_t)co->result.num) {
        AC_RETURN(co, ac_error(UV_EOF));
      }
    }
    while (is_chunked && self->line[0] != '\r') { /* the end of a chunk, or the trailers */
      AC_AWAIT(co, ac_then(read_line(self), pass_line_on, self));
      if (self->size && self->line[0] != '\r') AC_RETURN(co, ac_error(400));
    }
    self->is_whole = !is_chunked || !self->size;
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
