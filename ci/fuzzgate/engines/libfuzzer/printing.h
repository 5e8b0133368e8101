// libFuzzer has no hook between two inputs. But it prints there, and through the C library. A
// preloaded library that includes this defines `before_printing`, which then sees each such line.

#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

static void before_printing(FILE *log, const char *format, va_list arguments);

// Not strcmp, from which libFuzzer would learn these words.
static int starts_with(const char *text, const char *start) {
  while (*start && *start == *text) start++, text++;
  return !*start;
}

#define NEXT(function)                \
  static __typeof__(function) *next;  \
  if (!next) next = (__typeof__(next))dlsym(RTLD_NEXT, #function)

int vfprintf(FILE *stream, const char *format, va_list arguments) {
  NEXT(vfprintf);
  before_printing(stream, format, arguments);
  return next(stream, format, arguments);
}

int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments) {
  NEXT(__vfprintf_chk);
  before_printing(stream, format, arguments);
  return next(stream, level, format, arguments);
}
