/* Preloaded into a harness: turns /tmp/NAME into $TMPDIR/NAME, for each "NAME/" in
 * $FUZZGATE_TMP_NAMES. It calls no string function, because sanitizers and fuzzers watch those. */

#define _GNU_SOURCE
#include <dlfcn.h>

#define LONGEST_PATH 4096

char *getenv(const char *name);

static int is_listed(const char *name, const char *list) {
  while (*list) {
    const char *rest = name;
    while (*list != '/' && *list == *rest) list++, rest++;
    if (*list == '/' && (*rest == '/' || !*rest)) return 1;
    while (*list && *list++ != '/') continue;
  }
  return 0;
}

static char *moved(char *path, char *buffer) {
  char *name = path;
  for (const char *start = "/tmp/"; *start; start++)
    if (!name || *name++ != *start) return path;
  const char *list = getenv("FUZZGATE_TMP_NAMES"), *folder = getenv("TMPDIR");
  if (!list || !folder || !is_listed(name, list)) return path;
  char *end = buffer, *limit = buffer + LONGEST_PATH - 1;
  while (*folder && end < limit) *end++ = *folder++;
  for (name--; *name && end < limit;) *end++ = *name++;
  *end = 0;
  return *name ? path : buffer;
}

static void *next(const char *name) {
  /* Before glibc 2.36, dlsym gives the oldest version, and that of realpath differs. */
  void *function = dlvsym(RTLD_NEXT, name, "GLIBC_2.3");
  return function ? function : dlsym(RTLD_NEXT, name);
}

/* All of these take and return integers or pointers in registers, so one signature serves.
 * The bits of `paths` say which arguments are paths. */
#define WRAP(name, paths)                                                                 \
  char *name(char *a, char *b, char *c, char *d, char *e) {                               \
    static char *(*real)(char *, char *, char *, char *, char *);                         \
    char buffers[2][LONGEST_PATH], *arguments[] = {a, b, c, d};                           \
    for (int i = 0, used = 0; i < 4; i++)                                                 \
      if ((paths) >> i & 1) arguments[i] = moved(arguments[i], buffers[used++]);          \
    if (!real) real = next(#name);                                                        \
    return real(arguments[0], arguments[1], arguments[2], arguments[3], e);               \
  }
#define WRAP_WITH_64(name, paths) WRAP(name, paths) WRAP(name##64, paths)

enum { FIRST = 1, SECOND = 2, THIRD = 4, FOURTH = 8 };

WRAP_WITH_64(open, FIRST) WRAP(__open_2, FIRST) WRAP(__open64_2, FIRST)
WRAP_WITH_64(openat, SECOND) WRAP(__openat_2, SECOND) WRAP(__openat64_2, SECOND)
WRAP_WITH_64(creat, FIRST) WRAP_WITH_64(fopen, FIRST) WRAP_WITH_64(freopen, FIRST)
WRAP_WITH_64(stat, FIRST) WRAP_WITH_64(lstat, FIRST) WRAP_WITH_64(fstatat, SECOND)
WRAP_WITH_64(__xstat, SECOND) WRAP_WITH_64(__lxstat, SECOND) WRAP_WITH_64(__fxstatat, THIRD)
WRAP(statx, SECOND) WRAP(access, FIRST) WRAP(eaccess, FIRST) WRAP(faccessat, SECOND)
WRAP(realpath, FIRST) WRAP(__realpath_chk, FIRST) WRAP(readlink, FIRST) WRAP(readlinkat, SECOND)
WRAP_WITH_64(truncate, FIRST) WRAP(chmod, FIRST) WRAP(fchmodat, SECOND)
WRAP(chown, FIRST) WRAP(lchown, FIRST) WRAP(fchownat, SECOND)
WRAP(utime, FIRST) WRAP(utimes, FIRST) WRAP(utimensat, SECOND)
WRAP(mkdir, FIRST) WRAP(mkdirat, SECOND) WRAP(mkfifo, FIRST) WRAP(chdir, FIRST)
WRAP(opendir, FIRST) WRAP_WITH_64(scandir, FIRST) WRAP_WITH_64(nftw, FIRST)
WRAP(remove, FIRST) WRAP(unlink, FIRST) WRAP(unlinkat, SECOND) WRAP(rmdir, FIRST)
WRAP(rename, FIRST | SECOND) WRAP(renameat, SECOND | FOURTH) WRAP(renameat2, SECOND | FOURTH)
WRAP(link, FIRST | SECOND) WRAP(linkat, SECOND | FOURTH)
WRAP(symlink, FIRST | SECOND) WRAP(symlinkat, FIRST | THIRD)
