#include "process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

namespace markeb::cli {
namespace {

[[noreturn]] void Fail(int number, const std::string& what) {
  throw std::system_error(number, std::generic_category(), what);
}

// Returns only on failure.
void BecomeChild(pid_t parent, char* const* words, const std::vector<Channel*>& channels, int output) {
  // The kernel then ends it however the parent ends, unless that has happened already.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) return;
  // QEMU aborts when its CPU locks up.
  const rlimit none = {0, 0};
  setrlimit(RLIMIT_CORE, &none);
  for (const Channel* channel : channels) fcntl(channel->childs_descriptor(), F_SETFD, 0);
  if (dup2(output, STDOUT_FILENO) >= 0) execvp(words[0], words);
}

}  // namespace

Channel::Channel() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) Fail(errno, "cannot make a socket");
  own_ = ends[0];
  childs_ = ends[1];
}

Channel::~Channel() {
  CloseChildsEnd();
  close(own_);
}

void Channel::CloseChildsEnd() {
  if (childs_ >= 0) close(std::exchange(childs_, -1));
}

bool Channel::Receive() {
  char buffer[1 << 16];
  const ssize_t count = recv(own_, buffer, sizeof buffer, MSG_DONTWAIT);
  if (count > 0) received.append(buffer, count);
  is_closed_ |= count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
  return count > 0;
}

void Channel::Send(std::string_view& text) {
  const ssize_t count = send(own_, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) text.remove_prefix(count);
  // Nobody is left to read it. The next Receive finds that out.
  if (count < 0 && errno != EAGAIN && errno != EINTR) text = {};
}

Child::Child(std::vector<std::string> command, const std::vector<Channel*>& channels, int output) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  // A successful exec closes it, and a failed one sends its errno.
  Channel outcome;
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) Fail(errno, "cannot start " + command[0]);
  if (id_ == 0) {
    BecomeChild(parent, words.data(), channels, output);
    const int number = errno;
    send(outcome.childs_descriptor(), &number, sizeof number, MSG_NOSIGNAL);
    _exit(1);
  }
  outcome.CloseChildsEnd();
  for (Channel* channel : channels) channel->CloseChildsEnd();
  int number = 0;
  if (TEMP_FAILURE_RETRY(recv(outcome.descriptor(), &number, sizeof number, MSG_WAITALL)) <= 0) return;
  End();
  Fail(number, "cannot start " + command[0]);
}

int Child::End() {
  if (status_) return *status_;
  kill(id_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
  status_ = status;
  return status;
}

}  // namespace markeb::cli
