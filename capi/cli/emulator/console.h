// The firmware's UART, and how firmware for Arm's own simulator ends through it.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

namespace markeb::cli {

class Console {
 public:
  explicit Console(std::FILE* output) : output_(output) {}

  std::FILE* output() const { return output_; }
  void Show(std::string_view text) const;
  // Up to the mark of the end, which is the byte 4 or the word EXITTHESIM.
  void ShowUart(std::string_view text);

  bool has_ended() const { return has_ended_; }
  // Arm's start-up code prints it before that mark.
  std::optional<int> StatedStatus() const;

 private:
  std::FILE* output_;
  std::string tail_;
  bool has_ended_ = false;
};

}  // namespace markeb::cli
