/* Runs a command under the ptrace options of kaldicheck's tracer, and resumes each stop without a look.
   What that costs is the kernel's share, which no tracer can avoid. */
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    int start[2], status, result = 125;
    char byte;
    if (count < 2 || pipe(start))
        return result;
    pid_t task, command = fork();
    if (command == 0) {
        close(start[1]);
        if (read(start[0], &byte, 1) == 1)
            execvp(words[1], words + 1);
        return 127;
    }
    long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, command, 0L, options) || write(start[1], "", 1) != 1) {
        perror(words[0]);
        return result;
    }
    while ((task = waitpid(-1, &status, __WALL)) > 0) {
        if (WIFSTOPPED(status))
            ptrace(PTRACE_CONT, task, 0L, status >> 16 ? 0L : (long)WSTOPSIG(status));
        else if (task == command)
            result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return result;
}
