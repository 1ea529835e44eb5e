/* The program's jobs: on libuv's thread pool, or on a thread that can be left behind. */
#include <asynccancel.h>
#include <stdlib.h>

#include "errand.h"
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
  ac_work_t job;
  call_t call;
} pooled_t;

static void run_pooled(uv_work_t *request) {
  pooled_t *self = (pooled_t *)request;
  self->call.result = self->call.function(&self->job, self->call.data);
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
  atomic_store(&((pooled_t *)self)->job.cancelled, true);
  uv_cancel(self);
}

ac_task_t *ac_work(ac_loop_t *loop, ac_job_cb job, void *data) {
  static const ac_promise_type_t type = {"work", start, cancel, NULL};
  if (!job) return ac__failed(loop, UV_EINVAL);
  pooled_t *self = ac_promise_alloc(loop, &type, sizeof *self);
  if (!self) return ac__failed(loop, UV_ENOMEM);
  self->call = (call_t){.function = job, .data = data};
  atomic_init(&self->job.cancelled, false);
  return ac_promise_of(self);
}

/* ---- ac_blocking ---- */

typedef struct {
  ac__errand_t errand;
  call_t call;
  ac_cleanup_cb release;
} blocking_t;

static void run_blocking(ac__errand_t *errand) {
  call_t *call = &((blocking_t *)errand)->call;
  call->result = call->function(&errand->job, call->data);
}

static ac_result_t result_of(ac__errand_t *errand, ac_task_t *promise, void *follower) {
  (void)promise, (void)follower;
  return ac_move(&((blocking_t *)errand)->call.result);
}

static void destroy(ac__errand_t *errand) {
  blocking_t *self = (blocking_t *)errand;
  ac_result_clear(&self->call.result);
  if (self->release) self->release(self->call.data);
  free(self);
}

ac_task_t *ac_blocking(ac_loop_t *loop, ac_job_cb job, void *data, ac_cleanup_cb release) {
  static const ac_promise_type_t type = {"blocking call", ac__follow_errand, ac__leave_errand,
                                         ac__release_errand};
  static ac__lane_t lane = {.run = run_blocking, .result_of = result_of, .destroy = destroy};
  blocking_t *self = job ? malloc(sizeof *self) : NULL;
  ac__follower_t *follower = self ? ac_promise_alloc(loop, &type, sizeof *follower) : NULL;
  if (!follower) {
    free(self);
    ac_task_t *failed = ac__failed(loop, job ? UV_ENOMEM : UV_EINVAL);
    return release ? ac_defer(failed, release, data) : failed;
  }
  ac__init_errand(&self->errand, &lane);
  self->call = (call_t){.function = job, .data = data};
  self->release = release;
  self->errand.code[0] = (ac__code_t)job;
  self->errand.code[1] = (ac__code_t)release;
  follower->errand = &self->errand;
  return ac_promise_of(follower);
}
