/* A host may unload a plugin as soon as its loop has closed, while a thread is still inside it. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr */
#include "pin.h"

#include <string.h>
#include <uv.h>

#ifndef _WIN32
#include <dlfcn.h>
#endif

void ac__pin_module(ac__code_t code) {
  void *address = NULL;
  memcpy(&address, &code, sizeof address);
  if (!address) return;
#ifdef _WIN32
  HMODULE module = NULL;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     address, &module);
#else
  Dl_info module;
  /* It fails for the program itself, which needs no pin. */
  if (dladdr(address, &module) &&
      !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
    dlerror();
  }
#endif
}
