/* hiredis's asynchronous interface as tasks. */
#ifndef REDIS_TASK_H
#define REDIS_TASK_H

#include <asynccancel.h>

#include "arguments.h"

/* A Redis server. It connects when it is first needed, and again after a failure. */
typedef struct {
  endpoint_t address;
  struct redisAsyncContext *context;
  size_t connects, abandoned;
} redis_t;

/* The value is an owned ac_chunk_t, or NULL if there is no such key. `key` is borrowed until the
 * task has ended. On cancel: it ends at once, and the reply is dropped when it comes. */
ac_task_t *redis_get(ac_loop_t *loop, redis_t *redis, ac_chunk_t key);

/* Fails the commands that are still out, which a closing loop would wait for. */
void redis_disconnect(redis_t *redis);

#endif
