// Preloaded into a libFuzzer program that is given files to run, so that a replay costs a fork and
// not a start. The program stops before its first file, and forks on request. Each fork runs those
// of the files that exist by then. fork_server.py and system/forked.py are the other side.

#include "printing.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static int entries(const char *path) {
  int count = 0;
  DIR *folder = opendir(path);
  if (!folder) return 0;
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

// A fork would lack threads and children, and share each open file with all other forks.
static int has_all_state_in_memory(void) {
  enum { STANDARD_STREAMS = 3, REQUESTS = 1, THE_LISTING = 1 };
  siginfo_t child;
  return entries("/proc/self/task") == 1 &&
         entries("/proc/self/fd") == STANDARD_STREAMS + REQUESTS + THE_LISTING &&
         waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0;
}

static void write_to(int fd) {
  dup2(fd, STDOUT_FILENO);
  dup2(fd, STDERR_FILENO);
  close(fd);
}

// False once fuzzgate has closed the socket.
static int receive(int requests, int *channel, int *output) {
  char text[4096];
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
  struct iovec part = {text, sizeof text};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  if (recvmsg(requests, &message, 0) <= 0 || !CMSG_FIRSTHDR(&message)) return 0;
  int *fds = (int *)CMSG_DATA(CMSG_FIRSTHDR(&message));
  *channel = fds[0], *output = fds[1];
  // The request's line, whose arguments and variables are the same for every fork.
  for (ssize_t size; (size = read(*channel, text, sizeof text)) > 0 && text[size - 1] != '\n';) {}
  return 1;
}

// Returns in each fork.
static void fork_on_request(int requests) {
  for (int channel, output; receive(requests, &channel, &output); close(channel)) {
    pid_t child = fork();
    if (child == 0) {
      setpgid(0, 0);
      close(requests);
      close(channel);
      write_to(output);
      return;
    }
    close(output);
    if (child < 0) continue;
    setpgid(child, child);
    dprintf(channel, "%d\n", child);
    siginfo_t ended;
    waitid(P_PID, child, &ended, WEXITED | WNOWAIT);
    dprintf(channel, "\n");
    for (char byte; read(channel, &byte, 1) > 0;) {}
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) == child)
      dprintf(channel, "%d %ld\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
              usage.ru_maxrss);
  }
  _exit(0);
}

// The first process ends, which tells fuzzgate to look for the word that a server is there.
static void serve(int requests) {
  sigset_t all, blocked;
  struct itimerval timer;
  struct sigaction on_child, by_default = {.sa_handler = SIG_DFL};
  if (!has_all_state_in_memory()) _exit(0);
  fflush(NULL);
  // The server takes no signal, and so runs none of the target's handlers.
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &blocked);
  sigaction(SIGCHLD, &by_default, &on_child);
  getitimer(ITIMER_REAL, &timer);
  pid_t server = fork();
  if (server > 0 && setpgid(server, server) == 0) dprintf(requests, "serving");
  if (server != 0) _exit(0);
  write_to(open("/dev/null", O_WRONLY));
  fork_on_request(requests);
  setitimer(ITIMER_REAL, &timer, NULL);
  sigaction(SIGCHLD, &on_child, NULL);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static void before_printing(FILE *log, const char *format, va_list arguments) {
  static int is_fork;
  if (!starts_with(format, "Running: %s\n")) return;
  va_list values;
  va_copy(values, arguments);
  const char *file = va_arg(values, const char *);
  va_end(values);
  const char *requests = getenv("FUZZGATE_REQUESTS"), *inputs = getenv("FUZZGATE_INPUTS");
  if (!requests || !inputs || !starts_with(file, inputs)) return;
  if (!is_fork) serve(atoi(requests));
  is_fork = 1;
  // The search for leaks at the exit would take longer than the rest. libFuzzer has its own.
  if (access(file, F_OK)) _exit(0);
}
