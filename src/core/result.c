/* Results as plain data: making one, and putting it into words. */
#include <asynccancel/result.h>
#include <stdio.h>

/* The exported copies of the inline functions, for bindings and unoptimized builds. */
extern inline ac_result_t ac_ok(int64_t num);
extern inline ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop);
extern inline ac_result_t ac_error(int error);
extern inline ac_result_t ac_cancelled(void);

const char *ac_result_text(const ac_result_t *result, char *text, size_t size) {
  static const char *const words[] = {
      [AC_OK] = "ok", [AC_CANCELLED] = "cancelled", [AC_TIMEOUT] = "timed out"};
  char name[32];
  char meaning[AC_TEXT_SIZE - sizeof name - 4];
  if (result->status != AC_ERROR) {
    snprintf(text, size, "%s", words[result->status]);
  } else if (result->error >= 0) {
    snprintf(text, size, "error %d", result->error);
  } else {
    snprintf(text, size, "%s (%s)", uv_err_name_r(result->error, name, sizeof name),
             uv_strerror_r(result->error, meaning, sizeof meaning));
  }
  return text;
}
