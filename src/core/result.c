/* Results as plain data: making one, and putting it into words. */
#include <asynccancel/adapter.h>
#include <asynccancel/result.h>
#include <stdatomic.h>
#include <stdio.h>

/* The exported copies of the inline functions, for bindings and unoptimized builds. */
extern inline ac_result_t ac_ok(int64_t num);
extern inline ac_result_t ac_ok_ptr(void *ptr, ac_cleanup_cb drop);
extern inline ac_result_t ac_error(int error);
extern inline ac_result_t ac_cancelled(void);

typedef const char *(*describer_t)(int error);

enum { MAX_DESCRIBERS = 8 };

static _Atomic(describer_t) describers[MAX_DESCRIBERS];

int ac_describe_errors(describer_t describe) {
  for (int i = 0; describe && i < MAX_DESCRIBERS; i++) {
    describer_t found = NULL;
    if (atomic_compare_exchange_strong(&describers[i], &found, describe) || found == describe) {
      return 0;
    }
  }
  return describe ? UV_ENOSPC : UV_EINVAL;
}

static const char *adapters_words(int error) {
  const char *words = NULL;
  for (int i = 0; !words && i < MAX_DESCRIBERS && describers[i]; i++) {
    words = atomic_load(&describers[i])(error);
  }
  return words;
}

const char *ac_result_text(const ac_result_t *result, char *text, size_t size) {
  static const char *const words[] = {
      [AC_OK] = "ok", [AC_CANCELLED] = "cancelled", [AC_TIMEOUT] = "timed out"};
  char name[32];
  char meaning[AC_TEXT_SIZE - sizeof name - 4];
  const char *known =
      result->status == AC_ERROR ? adapters_words(result->error) : words[result->status];
  if (known) {
    snprintf(text, size, "%s", known);
  } else if (result->error >= 0) {
    snprintf(text, size, "error %d", result->error);
  } else {
    snprintf(text, size, "%s (%s)", uv_err_name_r(result->error, name, sizeof name),
             uv_strerror_r(result->error, meaning, sizeof meaning));
  }
  return text;
}
