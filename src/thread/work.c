/* A job on libuv's thread pool. */
#include <asynccancel.h>
#include <stdatomic.h>

#include "sync/object.h"

struct ac_job {
  uv_work_t request;
  ac_result_t (*job)(const ac_work_t *work, void *data);
  void *data;
  ac_result_t result;
  atomic_bool cancelled;
};

static void run_job(uv_work_t *request) {
  ac_work_t *work = (ac_work_t *)request;
  work->result = work->job(work, work->data);
}

static void after_job(uv_work_t *request, int status) {
  ac_settle(ac_promise_of(request), status < 0 ? ac_error(status) : ((ac_work_t *)request)->result);
}

static void start(ac_task_t *promise, void *work) {
  uv_queue_work(ac_loop_uv(ac_task_loop(promise)), work, run_job, after_job);
}

static void cancel(ac_task_t *promise, void *work) {
  (void)promise;
  atomic_store(&((ac_work_t *)work)->cancelled, true);
  uv_cancel(work);
}

ac_task_t *ac_work(ac_loop_t *loop, ac_result_t (*job)(const ac_work_t *work, void *data),
                   void *data) {
  static const ac_promise_type_t type = {"work", start, cancel, NULL};
  if (!job) return ac__failed(loop, UV_EINVAL);
  ac_work_t *work = ac_promise_alloc(loop, &type, sizeof *work);
  if (!work) return ac__failed(loop, UV_ENOMEM);
  work->job = job;
  work->data = data;
  atomic_init(&work->cancelled, false);
  return ac_promise_of(work);
}

bool ac_work_cancelled(const ac_work_t *work) {
  return atomic_load(&work->cancelled);
}
