/* libcurl's multi interface as tasks. */
#ifndef CURL_TASK_H
#define CURL_TASK_H

#include <asynccancel.h>
#include <curl/curl.h>

typedef struct {
  CURLM *multi;
  ac_loop_t *loop;
  ac_task_t *timer;
} curl_driver_t;

/* False if there is no memory. */
bool curl_driver_open(curl_driver_t *driver, ac_loop_t *loop);

/* After the last transfer has ended. */
void curl_driver_close(curl_driver_t *driver);

/* Runs a transfer. A failure's code is the CURLcode. `easy` is borrowed until the task has ended.
 * On cancel: the transfer stops at once, and none of its callbacks is called again. */
ac_task_t *curl_perform(curl_driver_t *driver, CURL *easy);

#endif
