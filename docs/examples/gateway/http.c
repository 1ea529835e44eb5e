#include "http.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static bool begins(const char *line, const char *start) {
  return strncasecmp(line, start, strlen(start)) == 0;
}

static bool lists(const char *list, const char *name, size_t size) {
  for (size_t word = 1; word; list += word) {
    list += strspn(list, ", \t");
    if ((word = strcspn(list, ", \t\r")) == size && !strncasecmp(list, name, size)) return true;
  }
  return false;
}

static void drop_fields_of_this_hop(message_t *self) {
  static const char always[] =
      "Connection Proxy-Connection Keep-Alive Upgrade TE Expect "
      "Content-Length Transfer-Encoding X-Request-Id";
  char fields[sizeof self->head];
  char *kept = strchr(self->head, '\n');
  memcpy(fields, kept, strlen(kept) + 1);
  kept++;
  for (const char *line = fields + 1, *end = NULL; *line != '\r'; line = end) {
    end = strchr(line, '\n') + 1;
    bool goes = lists(always, line, strcspn(line, ":"));
    for (const char *at = fields; !goes && (at = strcasestr(at, "\nConnection:")); at++) {
      goes = lists(strchr(at, ':') + 1, line, strcspn(line, ":"));
    }
    if (!goes) kept = (char *)memcpy(kept, line, (size_t)(end - line)) + (end - line);
  }
  *kept = '\0';
}

/* ---- What llhttp finds. It reads the head from `head`, so the target can stay there. ---- */

static int on_target(llhttp_t *parser, const char *at, size_t size) {
  ((message_t *)parser)->target = (ac_chunk_t){(char *)at, size};
  return 0;
}

static int on_size(llhttp_t *parser) {
  message_t *self = (message_t *)parser;
  if (parser->content_length > self->body_limit - self->body.size) self->refusal = 413;
  return self->refusal ? -1 : 0;
}

static int on_head(llhttp_t *parser) {
  message_t *self = (message_t *)parser;
  unsigned status = parser->status_code;
  self->stage = IN_BODY;
  self->is_chunked = parser->flags & F_CHUNKED;
  self->keeps_alive = llhttp_should_keep_alive(parser);
  if (parser->flags & F_CONTENT_LENGTH) self->size = parser->content_length;
  if (parser->method == HTTP_CONNECT) self->refusal = 501;
  bool is_bad = parser->type == HTTP_REQUEST ? self->hosts > 1 || self->hosts < parser->http_minor
                                             : status < 100;
  if (is_bad ||
      (parser->flags & F_TRANSFER_ENCODING && !(self->is_chunked && parser->http_minor))) {
    return -1;
  }
  return on_size(parser)
             ? -1
             : self->answers_head || status / 100 == 1 || status == 204 || status == 304;
}

static int on_body(llhttp_t *parser, const char *at, size_t size) {
  message_t *self = (message_t *)parser;
  if (self->to && !self->loses_chunks) return 0;
  char *larger = realloc(self->body.data, self->body.size + size + 1);
  if (!larger) return self->refusal = UV_ENOMEM, -1;
  ((char *)memcpy(larger + self->body.size, at, size))[size] = '\0';
  self->body = (ac_chunk_t){larger, self->body.size + size};
  return 0;
}

static int on_end(llhttp_t *parser) {
  ((message_t *)parser)->stage = WHOLE;
  return HPE_PAUSED;
}

/* Parses `bytes`, and cuts them short at the end of the message. */
static int parse(message_t *self, ac_chunk_t *bytes) {
  llhttp_errno_t error = llhttp_execute(&self->parser, bytes->data, bytes->size);
  if (error == HPE_PAUSED) bytes->size = (size_t)(self->parser.error_pos - bytes->data);
  ac_consume(self->from, bytes->size);
  return self->refusal ? self->refusal : error && error != HPE_PAUSED ? 400 : 0;
}

/* Refuses what llhttp lets pass, and another server could read in another way. */
static int parse_line(message_t *self, ac_chunk_t line) {
  char *text = line.data = memcpy(self->head + self->head_size, line.data, line.size);
  text[line.size] = '\0';
  if (strcspn(text, "\r") + 2 != line.size || isblank((unsigned char)*text)) return 400;
  const char *value = text + strcspn(text, ": ") + 1;
  value += strspn(value, " \t");
  const char *version = self->parser.type == HTTP_REQUEST ? strrchr(text, ' ') : text;
  if (!self->head_size && !(version && begins(version + (*version == ' '), "HTTP/1."))) return 400;
  if (begins(text, "Transfer-Encoding:") && *value != ':' && !begins(value, "chunked")) return 501;
  if (begins(text, "Host:")) {
    value += strcspn(value, "\"#/<>?@\\^`{|} \t\r");
    self->hosts += value[strspn(value, " \t")] == '\r' ? 1 : 2;
  }
  self->expects_continue |= begins(text, "Expect:") && self->parser.http_minor;
  self->head_size += line.size;
  return parse(self, &line);
}

AC_COROUTINE(read_head, message_t) {
  AC_BEGIN(co);
  while (self->stage == IN_HEAD) {
    ac_chunk_t bytes = ac_peek(self->from);
    const char *end = memchr(bytes.data, '\n', bytes.size);
    if (end) bytes.size = (size_t)(end + 1 - bytes.data);
    int error = self->head_size + bytes.size > HEAD_LIMIT ? (self->head_size ? 431 : 414)
                : end                                     ? parse_line(self, bytes)
                                                          : 0;
    if (error) AC_RETURN(co, ac_error(error));
    if (!end) AC_AWAIT(co, ac_fill(self->from, bytes.size + 1));
  }
  drop_fields_of_this_hop(self);
  AC_END(co);
}

AC_COROUTINE(read_body, message_t) {
  AC_BEGIN(co);
  if (self->to && !self->is_chunked) {
    AC_AWAIT(co, ac_copy(self->from, self->to, self->size));
    if (self->size != AC_TO_END && (uint64_t)co->result.num < self->size) {
      AC_RETURN(co, ac_error(UV_EOF));
    }
    self->stage = WHOLE;
  }
  while (self->stage != WHOLE) {
    AC_AWAIT(co, ac_fill(self->from, 1));
    ac_chunk_t bytes = ac_peek(self->from);
    if (self->to) self->body.size = 0;
    int error = parse(self, &bytes);
    if (error) AC_RETURN(co, ac_error(error));
    if (self->loses_chunks) bytes = self->body;
    if (self->to && bytes.size) AC_AWAIT(co, ac_put(self->to, bytes.data, bytes.size));
  }
  AC_END(co);
}

void http_init(message_t *message, llhttp_type_t type, ac_stream_t *from) {
  static const llhttp_settings_t callbacks = {.on_url = on_target,
                                              .on_headers_complete = on_head,
                                              .on_chunk_header = on_size,
                                              .on_body = on_body,
                                              .on_message_complete = on_end};
  memset(message, 0, offsetof(message_t, head));
  llhttp_init(&message->parser, type, &callbacks);
  message->from = from;
  message->size = message->body_limit = AC_TO_END;
}

ac_task_t *http_read(message_t *message) {
  ac_loop_t *loop = ac_io_loop(message->from);
  return message->stage == IN_HEAD ? AC_TASK_ON(loop, read_head, message)
                                   : AC_TASK_ON(loop, read_body, message);
}
