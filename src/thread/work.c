/* The program's jobs: on libuv's thread pool, or on a thread that can be left behind. */
#include <asynccancel.h>
#include <stdlib.h>

#include "detached_job.h"
#include "sync/object.h"

typedef struct {
  ac_job_cb function;
  void *data;
  ac_result_t result;
} call_t;

bool ac_work_cancelled(const ac_work_t *work) {
  return atomic_load(&work->cancelled);
}

/* ---- ac_work ---- */

typedef struct {
  uv_work_t request;
  ac_work_t work;
  call_t call;
} pooled_t;

static void run_pooled(uv_work_t *request) {
  pooled_t *self = (pooled_t *)request;
  self->call.result = self->call.function(&self->work, self->call.data);
}

static void after_pooled(uv_work_t *request, int status) {
  ac_settle(ac_promise_of(request),
            status < 0 ? ac_error(status) : ((pooled_t *)request)->call.result);
}

static void start(ac_task_t *promise, void *self) {
  uv_queue_work(ac_loop_uv(ac_task_loop(promise)), self, run_pooled, after_pooled);
}

static void cancel(ac_task_t *promise, void *self) {
  (void)promise;
  atomic_store(&((pooled_t *)self)->work.cancelled, true);
  uv_cancel(self);
}

ac_task_t *ac_work(ac_loop_t *loop, ac_job_cb function, void *data) {
  static const ac_promise_type_t type = {"work", start, cancel, NULL};
  if (!function) return ac__failed(loop, UV_EINVAL);
  pooled_t *self = ac_promise_alloc(loop, &type, sizeof *self);
  if (!self) return ac__failed(loop, UV_ENOMEM);
  self->call = (call_t){.function = function, .data = data};
  atomic_init(&self->work.cancelled, false);
  return ac_promise_of(self);
}

/* ---- ac_blocking ---- */

typedef struct {
  ac__job_t job;
  call_t call;
  ac_cleanup_cb release;
} blocking_t;

static void run_blocking(ac__job_t *job) {
  call_t *call = &((blocking_t *)job)->call;
  call->result = call->function(&job->work, call->data);
}

static ac_result_t result_of(ac__job_t *job, ac_task_t *promise, void *waiter) {
  (void)promise, (void)waiter;
  return ac_move(&((blocking_t *)job)->call.result);
}

static void destroy(ac__job_t *job) {
  blocking_t *self = (blocking_t *)job;
  ac_result_clear(&self->call.result);
  if (self->release) self->release(self->call.data);
  free(self);
}

ac_task_t *ac_blocking(ac_loop_t *loop, ac_job_cb function, void *data, ac_cleanup_cb release) {
  static const ac_promise_type_t type = {"blocking call", ac__await_job, ac__leave_job,
                                         ac__release_job};
  static ac__job_pool_t pool = {.run = run_blocking, .result_of = result_of, .destroy = destroy};
  blocking_t *self = function ? malloc(sizeof *self) : NULL;
  ac__job_waiter_t *waiter = self ? ac_promise_alloc(loop, &type, sizeof *waiter) : NULL;
  if (!waiter) {
    free(self);
    ac_task_t *failed = ac__failed(loop, function ? UV_ENOMEM : UV_EINVAL);
    return release ? ac_defer(failed, release, data) : failed;
  }
  ac__init_job(&self->job, &pool);
  self->call = (call_t){.function = function, .data = data};
  self->release = release;
  self->job.code[0] = (ac__code_t)function;
  self->job.code[1] = (ac__code_t)release;
  waiter->job = &self->job;
  return ac_promise_of(waiter);
}
