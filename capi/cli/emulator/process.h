// A child process that cannot outlive this one, and unnamed sockets to talk to it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace markeb::cli {

// A pair of sockets with no address, so nobody else can connect.
class Channel {
 public:
  Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int descriptor() const { return own_; }
  int childs_descriptor() const { return childs_; }
  void CloseChildsEnd();

  // Adds what has arrived to `received`, without waiting. Returns whether there was any.
  bool Receive();
  // Sends as much as there is room for, and drops that from `text`.
  void Send(std::string_view& text);
  bool is_closed() const { return is_closed_; }

  std::string received;

 private:
  int own_ = -1;
  int childs_ = -1;
  bool is_closed_ = false;
};

class Child {
 public:
  // It is looked for on the PATH. Its standard output goes to the descriptor `output`. Throws std::system_error.
  Child(std::vector<std::string> command, const std::vector<Channel*>& channels, int output);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { End(); }

  // Kills it unless it has ended. Returns its status, as waitpid gives it.
  int End();

 private:
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace markeb::cli
