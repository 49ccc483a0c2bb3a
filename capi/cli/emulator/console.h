// The firmware's UART, and how firmware for Arm's own simulator ends through it.
#pragma once

#include <chrono>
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
  void ShowUart(std::string_view text);

  // Whether the UART has sent the byte 4 or the word EXITTHESIM, and the firmware has been quiet for a while since.
  // Firmware that goes on had that byte in its data, or is about to exit with a status.
  bool HasEnded() const;
  void NoteActivity();
  // Arm's start-up code prints it before that mark, or sends it as one byte after the 4.
  std::optional<int> stated_status() const { return status_byte_ ? status_byte_ : stated_status_; }

 private:
  void ReadStatus();

  std::FILE* output_;
  std::string tail_;
  std::optional<std::chrono::steady_clock::time_point> marked_at_;
  std::optional<int> stated_status_;
  std::optional<int> status_byte_;
};

}  // namespace markeb::cli
