#include "curl_task.h"

#include <stdlib.h>

typedef struct {
  curl_driver_t *driver;
  CURL *easy;
} transfer_t;

static void finish(transfer_t *transfer, ac_result_t result) {
  curl_multi_remove_handle(transfer->driver->multi, transfer->easy);
  ac_settle(ac_promise_of(transfer), result);
}

static void drive(curl_driver_t *driver, curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(driver->multi, socket, events, &count);
  for (CURLMsg *message = NULL; (message = curl_multi_info_read(driver->multi, &count));) {
    char *transfer = NULL;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
    CURLcode code = message->data.result;
    finish((transfer_t *)(void *)transfer, code == CURLE_OK ? ac_ok(0) : ac_error((int)code));
  }
}

/* ---- Sockets. Nothing awaits them, so they are plain libuv. ---- */

typedef struct {
  uv_poll_t poll;
  curl_driver_t *driver;
  curl_socket_t socket;
} watcher_t;

static void on_ready(uv_poll_t *poll, int status, int events) {
  const watcher_t *watcher = (watcher_t *)poll;
  int ready =
      (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0);
  if (status < 0) { /* libuv has stopped polling, and bytes may wait ahead of the error */
    uv_poll_start(poll, UV_READABLE | UV_WRITABLE, on_ready);
    ready = CURL_CSELECT_IN | CURL_CSELECT_OUT;
  }
  drive(watcher->driver, watcher->socket, ready);
}

static void free_watcher(uv_handle_t *poll) {
  free(poll);
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *data, void *assigned) {
  curl_driver_t *driver = data;
  watcher_t *watcher = assigned;
  if (what == CURL_POLL_REMOVE) {
    if (watcher) uv_close((uv_handle_t *)watcher, free_watcher);
    return 0;
  }
  if (!watcher) {
    watcher = malloc(sizeof *watcher);
    if (!watcher || uv_poll_init_socket(ac_loop_uv(driver->loop), &watcher->poll, socket) != 0) {
      free(watcher);
      return -1;
    }
    watcher->driver = driver;
    watcher->socket = socket;
    curl_multi_assign(driver->multi, socket, watcher);
  }
  int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
  return uv_poll_start(&watcher->poll, events, on_ready) == 0 ? 0 : -1;
}

/* ---- The timer ---- */

static ac_task_t *on_timer(ac_loop_t *loop, ac_result_t *slept, void *driver) {
  /* A sleep that ends as it is cancelled still gets here, and the driver may have closed. */
  if (!ac_cancel_requested(ac_current(loop))) drive(driver, CURL_SOCKET_TIMEOUT, 0);
  return NULL;
}

static int set_timer(CURLM *multi, long ms, void *data) {
  curl_driver_t *driver = data;
  ac_cancel(driver->timer);
  ac_unref(driver->timer);
  driver->timer =
      ms < 0 ? NULL : ac_spawn(ac_then(ac_sleep_ms(driver->loop, ms), on_timer, driver));
  return 0;
}

bool curl_driver_open(curl_driver_t *driver, ac_loop_t *loop) {
  *driver = (curl_driver_t){.multi = curl_multi_init(), .loop = loop};
  curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
  curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
  curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
  curl_multi_setopt(driver->multi, CURLMOPT_QUICK_EXIT, 1L); /* or its cleanup waits for a lookup */
#endif
  return driver->multi != NULL;
}

void curl_driver_close(curl_driver_t *driver) {
  curl_multi_cleanup(driver->multi);
  set_timer(NULL, -1, driver);
}

/* ---- A transfer ---- */

static void start(ac_task_t *promise, void *data) {
  transfer_t *transfer = data;
  curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
  if (curl_multi_add_handle(transfer->driver->multi, transfer->easy) != CURLM_OK) {
    ac_settle(promise, ac_error(CURLE_FAILED_INIT));
  }
}

static void cancel(ac_task_t *promise, void *transfer) {
  finish(transfer, ac_cancelled());
}

ac_task_t *curl_perform(curl_driver_t *driver, CURL *easy) {
  static const ac_promise_type_t type = {"curl transfer", start, cancel, NULL};
  transfer_t *transfer = ac_promise_alloc(driver->loop, &type, sizeof *transfer);
  if (!transfer) return ac_ready(driver->loop, ac_error(UV_ENOMEM));
  *transfer = (transfer_t){driver, easy};
  return ac_promise_of(transfer);
}
