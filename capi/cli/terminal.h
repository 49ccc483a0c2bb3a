// Text for people: numbers, tables, messages and the progress bar.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "markeb/markeb.hpp"

namespace markeb::cli {

// Of stdout or stderr.
bool IsTerminal(std::FILE* stream);
void Print(std::string_view text, std::FILE* stream = stdout);
// "markeb: <kind>: <message>" on the error stream.
void Say(const char* kind, const std::string& message);

// A line of the summary that names a file.
void PrintPath(const char* label, const std::string& path);

[[gnu::format(printf, 1, 2)]] std::string Format(const char* format, ...);
// "1,234,567".
std::string Grouped(int64_t number);
// "12.1 KiB".
std::string Kibibytes(int64_t bytes);
// "1.250", with no unit. A short time keeps a digit.
std::string Milliseconds(double seconds);
// "1 operator", "2 operators".
std::string Counted(int64_t count, const std::string& noun);
// Keeps both ends of a long name.
std::string Shortened(const std::string& name, size_t width);
// Breaks lines between words. The first line is taken to start at column `indent` too.
std::string Wrapped(const std::string& text, size_t indent);

using Row = std::vector<std::string>;
// A title that starts with '#' heads a column that is set to the right. The last cell of a short row runs on.
std::string Table(const Row& titles, const std::vector<Row>& rows);

// Shows the library's messages and, on a terminal, a progress bar once the work has taken a while.
class Monitor {
 public:
  Monitor(bool quiet, bool list_stages);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  ~Monitor() { EraseBar(); }

  Hooks hooks();
  // Ends the last stage and removes the bar.
  void Finish();

 private:
  using Clock = std::chrono::steady_clock;

  void Advance(const char* stage, double done);
  void EraseBar();

  bool list_stages_;
  bool show_bar_;
  bool bar_drawn_ = false;
  std::string stage_;
  Clock::time_point stage_start_;
  Clock::time_point next_draw_;
};

}  // namespace markeb::cli
