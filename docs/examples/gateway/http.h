/* Reading HTTP/1 from a stream. No read goes past the end of a message, so the next one waits in
 * the stream. A message that is refused fails with the status to answer with, such as 431. */
#ifndef GATEWAY_HTTP_H
#define GATEWAY_HTTP_H

#include <asynccancel.h>
#include <http_parser.h>

enum { HEAD_LIMIT = 8192 };

typedef struct {
  http_parser parser; /* of the head */
  ac_stream_t *from;
  ac_stream_t *to;   /* takes the body as it comes. If NULL, it is kept in `body`, for free(). */
  ac_chunk_t target; /* inside `head`, so no NUL follows it */
  ac_chunk_t body;   /* NULL if it is empty, and else followed by a NUL */
  uint64_t body_limit;
  uint64_t size; /* of the body, or of its current chunk. AC_TO_END if only the close tells. */
  int hosts;
  bool answers_head, expects_continue, has_head, is_whole;
  size_t head_size;
  char head[HEAD_LIMIT]; /* the lines to pass on, without the empty one */
  char line[HEAD_LIMIT + sizeof "\r"];
} message_t;

void http_init(message_t *message, enum http_parser_type type, ac_stream_t *from);

/* The message is borrowed until the task has ended. */
ac_task_t *http_read_head(message_t *message);
ac_task_t *http_read_body(message_t *message);

#endif
