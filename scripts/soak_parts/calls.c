/* calls CALL SIGNAL SIZE [closed]: makes one blocking call while a child sends it ignored signals without end.
 * What it prints is the same every time, unless a signal has an effect. It never retries a call.
 * With "closed" it forbids core dumps first, which closes its part of /proc to a tracer. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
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

static void send_datagrams(void) {
  for (int i = 0; i < 20; i++, usleep(2000)) send(ends[0], data, 100 + i, 0);
}

/* The pipe is filled first, so the one call moves all that it holds. */
static long splice_all(void) {
  int full[2];
  if (pipe(full) || fcntl(full[1], F_SETPIPE_SZ, 1 << 20) < 0 || write(full[1], data, size) < 0) return -1;
  return splice(full[0], NULL, ends[1], NULL, size + 1000, 0);
}

static long many_messages(void) {
  struct iovec parts[20];
  struct mmsghdr messages[20] = {0};
  long count, lengths = 0;
  for (int i = 0; i < 20; i++) {
    parts[i] = (struct iovec){data + i * (size / 20), size / 20};
    messages[i].msg_hdr = (struct msghdr){.msg_iov = parts + i, .msg_iovlen = 1};
  }
  count = is("sendmmsg") ? sendmmsg(ends[1], messages, 20, 0) : recvmmsg(ends[1], messages, 20, 0, NULL);
  for (int i = 0; i < 20; i++) lengths += messages[i].msg_len;
  return count * 10000000 + lengths;
}

static void *transfer(void *unused) {
  struct iovec parts[] = {{data, 7}, {data + 7, 0}, {data + 7, size / 2}, {data + 7 + size / 2, size - size / 2 - 7}};
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 4};
  if (is("writev")) result = writev(ends[1], parts, 4);
  else if (is("send")) result = send(ends[1], data, size, 0);
  else if (is("sendmsg")) result = sendmsg(ends[1], &message, 0);
  else if (is("recv-all")) result = recv(ends[1], data, size, MSG_WAITALL);
  else if (is("recvmsg-all")) result = recvmsg(ends[1], &message, MSG_WAITALL);
  else if (is("recv-peek")) result = recv(ends[1], data, 50000, MSG_WAITALL | MSG_PEEK);
  else if (is("recv-datagram")) for (int i = 0; i < 20; i++) result = result * 3 + recv(ends[1], data, size, MSG_WAITALL);
  else if (is("sendmmsg") || is("recvmmsg")) result = many_messages();
  else if (is("splice")) result = splice_all();
  else if (is("urandom")) result = read(open("/dev/urandom", O_RDONLY), data, size);
  else if (is("sendfile-to-file")) {
    int file = memfd_create("data", 0);
    result = ftruncate(file, 40 * size) ? -1 : sendfile(memfd_create("copy", 0), file, NULL, 40 * size);
  } else if (is("sendfile")) {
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

/* Only TCP waits for all of a peek. */
static int connect_by_tcp(void) {
  struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t length = sizeof place;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  return bind(listener, (void *)&place, length) || listen(listener, 1) || getsockname(listener, (void *)&place, &length) ||
         connect(ends[0], (void *)&place, length) || (ends[1] = accept(listener, NULL, NULL)) < 0;
}

int main(int count, char **words) {
  if (count < 4) return 2;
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
  int type = is("recvmmsg") || is("recv-datagram") ? SOCK_DGRAM : SOCK_STREAM;
  if (is("recv-peek") ? connect_by_tcp() : strstr(call, "send") || strstr(call, "recv") || is("splice") ? socketpair(AF_UNIX, type, 0, ends) : pipe(ends)) return 2;
  if (!waits && !(peer = fork())) {
    if (is("recv-peek")) size = 50000;
    type == SOCK_DGRAM ? send_datagrams() : strstr(call, "recv") ? write_slowly() : read_slowly();
    exit(0);
  }
  if (count > 4) prctl(PR_SET_DUMPABLE, 0);
  if (waits) wait_out(0.06);
  else if (is("thread")) {
    pthread_t thread;
    pthread_create(&thread, NULL, transfer, NULL);
    is_created = 1;
    while (pthread_tryjoin_np(thread, NULL)) usleep(300);
  } else transfer(NULL);
  kill(storm, SIGTERM);
  close(ends[1]);
  if (peer) waitpid(peer, NULL, 0);
  waitpid(storm, NULL, 0);
  printf("%s returned %ld\n", call, result);
}
