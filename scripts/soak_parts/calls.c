/* calls CALL SIGNAL SIZE: makes one blocking call while a child sends it ignored signals without end.
 * What it prints is the same every time, unless a signal has an effect. It never retries a call. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const char *call;
static char *data;
static size_t size;
static int ends[2];
static long result;
static volatile int is_created;

static int is(const char *name) { return !strcmp(call, name); }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void read_slowly(void) {
  static unsigned char block[1 << 15];
  unsigned sum = 0;
  long total = 0, got;
  close(ends[1]);
  for (usleep(20000); (got = read(ends[0], block, sizeof block)) > 0; usleep(500))
    for (long i = 0; i < got; i++, total++) sum = sum * 31 + block[i];
  printf("read %ld, sum %u\n", total, sum);
}

static void write_slowly(void) {
  for (size_t done = 0; done < size; usleep(500)) done += write(ends[0], data + done, size - done < 9999 ? size - done : 9999);
}

static void *transfer(void *unused) {
  struct iovec parts[] = {{data, 7}, {data + 7, 0}, {data + 7, size / 2}, {data + 7 + size / 2, size - size / 2 - 7}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
  if (is("writev")) result = writev(ends[1], parts, 4);
  else if (is("send")) result = send(ends[1], data, size, 0);
  else if (is("sendmsg")) result = sendmsg(ends[1], &message, 0);
  else if (is("recv-all")) result = recv(ends[1], data, size, MSG_WAITALL);
  else if (is("urandom")) result = read(open("/dev/urandom", O_RDONLY), data, size);
  else if (is("sendfile")) {
    int file = memfd_create("data", 0);
    off_t offset = 0;
    result = write(file, data, size) < 0 ? -1 : sendfile(ends[1], file, &offset, size);
  } else if (is("thread")) {
    while (!is_created) usleep(100); /* pthread_create blocks signals, and a blocked one is never dropped */
    usleep(1000);
    for (size_t done = 0; done < size; done += 100000) result += write(ends[1], data + done, size - done < 100000 ? size - done : 100000);
  } else result = write(ends[1], data, size);
  return unused;
}

static void wait_out(double seconds) {
  struct timespec limit = {0, seconds * 1e9};
  struct timeval socket_limit = {0, seconds * 1e6};
  struct epoll_event event;
  sigset_t none;
  double start = now();
  sigemptyset(&none);
  setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &socket_limit, sizeof socket_limit);
  if (is("epoll")) result = epoll_wait(epoll_create1(0), &event, 1, seconds * 1000);
  else if (is("sigtimedwait")) result = sigtimedwait(&none, NULL, &limit);
  else result = recv(ends[1], data, size, 0);
  printf("%s, %s\n", result < 0 ? strerror(errno) : "no error", now() - start < seconds * 0.9 ? "early" : "on time");
}

int main(int count, char **words) {
  if (count != 4) return 2;
  int number = atoi(words[2]);
  pid_t self = getpid(), storm, peer = 0;
  call = words[1], size = atol(words[3]), data = malloc(size);
  for (size_t i = 0; i < size; i++) data[i] = i % 251;
  signal(SIGUSR2, SIG_IGN);
  if (!(storm = fork())) {
    while (getppid() == self && !kill(self, number)) usleep(700);
    _exit(0);
  }
  int waits = is("epoll") || is("sigtimedwait") || is("recv-timeout");
  if (strstr(call, "send") || strstr(call, "recv") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) return 2;
  if (!waits && !(peer = fork())) {
    is("recv-all") ? write_slowly() : read_slowly();
    exit(0);
  }
  if (waits) wait_out(0.06);
  else if (is("thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, transfer, NULL);
    is_created = 1;
    while (pthread_tryjoin_np(thread, NULL)) usleep(300);
  } else transfer(NULL);
  kill(storm, SIGKILL);
  close(ends[1]);
  if (peer) waitpid(peer, NULL, 0);
  waitpid(storm, NULL, 0);
  printf("%s returned %ld\n", call, result);
}
