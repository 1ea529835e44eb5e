/* A Node addon: `sleep(ms, signal)` is a task as a Promise, and its AbortSignal is a token. */
#include <asynccancel.h>
#include <node_api.h>

typedef struct {
  napi_env env;
  napi_deferred promise;
} call_t;

/* This runs from libuv, so it opens the scopes that Node opens for its own callbacks. */
static ac_task_t *settle(ac_loop_t *loop, ac_result_t *outcome, void *data) {
  call_t call = *(call_t *)data;
  ac_free(data);
  char text[AC_TEXT_SIZE];
  napi_handle_scope handles = NULL;
  napi_callback_scope microtasks = NULL;
  napi_async_context context = NULL;
  napi_value value = NULL;
  napi_open_handle_scope(call.env, &handles);
  napi_create_string_utf8(call.env, ac_result_text(outcome, text, sizeof text), NAPI_AUTO_LENGTH,
                          &value);
  napi_async_init(call.env, NULL, value, &context);
  napi_open_callback_scope(call.env, NULL, context, &microtasks);
  if (outcome->status != AC_OK) napi_create_error(call.env, NULL, value, &value);
  (outcome->status == AC_OK ? napi_resolve_deferred : napi_reject_deferred)(call.env, call.promise,
                                                                            value);
  napi_close_callback_scope(call.env, microtasks);
  napi_async_destroy(call.env, context);
  napi_close_handle_scope(call.env, handles);
  return ac_ready(loop, ac_ok(0));
}

static napi_value on_abort(napi_env env, napi_callback_info info) {
  void *token = NULL;
  napi_get_cb_info(env, info, NULL, NULL, NULL, &token);
  ac_token_cancel(token);
  return NULL;
}

static void release_token(napi_env env, void *token, void *hint) {
  ac_token_unref(token);
}

static ac_task_t *until_aborted(napi_env env, ac_task_t *task, napi_value signal) {
  ac_token_t *token = ac_token_new(ac_task_loop(task), NULL);
  napi_value listener[2] = {NULL, NULL};
  napi_value field = NULL;
  bool has_aborted = false;
  napi_get_named_property(env, signal, "aborted", &field);
  napi_get_value_bool(env, field, &has_aborted);
  if (has_aborted) ac_token_cancel(token);
  napi_create_string_utf8(env, "abort", NAPI_AUTO_LENGTH, &listener[0]);
  napi_create_function(env, NULL, 0, on_abort, token, &listener[1]);
  napi_add_finalizer(env, listener[1], token, release_token, NULL, NULL);
  napi_get_named_property(env, signal, "addEventListener", &field);
  napi_call_function(env, signal, field, 2, listener, NULL);
  return ac_with_token(task, token);
}

static napi_value start_sleep(napi_env env, napi_callback_info info) {
  napi_value arguments[2];
  napi_value promise = NULL;
  napi_valuetype type = napi_undefined;
  void *loop = NULL;
  int64_t ms = 0;
  napi_get_cb_info(env, info, &(size_t){2}, arguments, NULL, &loop);
  bool is_number = napi_get_value_int64(env, arguments[0], &ms) == napi_ok;
  call_t *call = is_number ? ac_alloc(loop, sizeof *call) : NULL;
  if (!call) {
    return napi_throw_error(env, NULL, is_number ? "out of memory" : "ms is not a number"), NULL;
  }
  call->env = env;
  napi_create_promise(env, &call->promise, &promise);
  ac_task_t *task = ac_sleep_ms(loop, ms);
  napi_typeof(env, arguments[1], &type);
  if (type == napi_object) task = until_aborted(env, task, arguments[1]);
  ac_detach(ac_finally(task, settle, call), NULL, NULL);
  return promise;
}

static void on_closed(void *hook) {
  napi_remove_async_cleanup_hook(hook);
}

/* Node runs the loop until the hook is removed, also for a Worker that is being terminated. */
static void close_loop(napi_async_cleanup_hook_handle hook, void *loop) {
  ac_loop_close(loop, on_closed, hook);
}

NAPI_MODULE_INIT() {
  uv_loop_t *uv = NULL;
  ac_loop_t *loop = NULL;
  napi_value function = NULL;
  napi_get_uv_event_loop(env, &uv);
  if (ac_loop_new(uv, NULL, &loop) != 0) return napi_throw_error(env, NULL, "out of memory"), NULL;
  napi_add_async_cleanup_hook(env, close_loop, loop, NULL);
  napi_create_function(env, "sleep", NAPI_AUTO_LENGTH, start_sleep, loop, &function);
  napi_set_named_property(env, exports, "sleep", function);
  return exports;
}
