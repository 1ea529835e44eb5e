/* Reading HTTP/1 from a stream. llhttp parses it in the stream's own buffer, so the next message
 * waits there. A message that is refused fails with the status to answer with, such as 431. */
#ifndef GATEWAY_HTTP_H
#define GATEWAY_HTTP_H

#include <asynccancel.h>
#include <asynccancel/coroutine.h>
#include <llhttp.h>

enum { HEAD_LIMIT = 8192 };

typedef struct {
  llhttp_t parser;
  enum { IN_HEAD, IN_BODY, WHOLE } stage;
  ac_stream_t *from, *to;    /* without `to`, the body is kept in `body` */
  ac_chunk_t target, body;   /* `target` is inside `head`. A NUL follows `body`; free() it. */
  uint64_t body_limit, size; /* `size` is AC_TO_END unless the head tells it */
  int hosts, refusal;
  bool answers_head, expects_continue, is_chunked, keeps_alive, loses_chunks;
  size_t head_size;
  char head[HEAD_LIMIT + 1]; /* the lines to pass on, without the framing and the empty one */
} message_t;

void http_init(message_t *message, llhttp_type_t type, ac_stream_t *from);

/* Reads the head if that is next, and else the body. The message is borrowed meanwhile. */
ac_task_t *http_read(message_t *message);

#endif
