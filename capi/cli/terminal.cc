#include "terminal.h"

#include <utf8/checked.h>

#include <algorithm>
#include <cstdarg>
#include <iterator>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace markeb::cli {
namespace {

constexpr size_t kLineWidth = 100;
constexpr int kBarWidth = 30;

std::string ValidUtf8(const std::string& text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

size_t Width(const std::string& text) {
  const std::string valid = ValidUtf8(text);
  return utf8::distance(valid.begin(), valid.end());
}

// The library cleans what it takes from a model, but a path may hold anything too.
std::string WithoutControls(std::string text) {
  std::replace_if(text.begin(), text.end(), [](char c) { return (c & 0xE0) == 0 && c != '\n'; }, '?');
  return text;
}

}  // namespace

bool IsTerminal(std::FILE* stream) { return isatty(stream == stdout ? 1 : 2) != 0; }

void Print(std::string_view text, std::FILE* stream) {
  if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
}

void Say(const char* kind, const std::string& message) {
  std::fflush(stdout);
  Print(std::string("markeb: ") + kind + ": " + WithoutControls(message) + "\n", stderr);
}

void PrintPath(const char* label, const std::string& path) {
  Print(Format("  %-14s", label) + WithoutControls(path) + "\n");
}

std::string Format(const char* format, ...) {
  char text[256];
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return text;
}

std::string Grouped(int64_t number) {
  return number < 1000 ? std::to_string(number)
                       : Grouped(number / 1000) + Format(",%03d", static_cast<int>(number % 1000));
}

std::string Kibibytes(int64_t bytes) { return Format("%.1f KiB", static_cast<double>(bytes) / 1024); }

std::string Milliseconds(double seconds) {
  const double time = seconds * 1e3;
  return time > 0 && time < 1e-3 ? Format("%.1g", time) : Format("%.3f", time);
}

std::string Counted(int64_t count, const std::string& noun) {
  return Grouped(count) + " " + noun + (count == 1 ? "" : "s");
}

std::string Shortened(const std::string& name, size_t width) {
  if (Width(name) <= width) return name;
  const std::string valid = ValidUtf8(name);
  const auto kept = [&](size_t first, size_t count) {
    auto begin = valid.begin();
    utf8::advance(begin, first, valid.end());
    auto end = begin;
    utf8::advance(end, count, valid.end());
    return std::string(begin, end);
  };
  const size_t head = width / 2 - 1;
  const size_t tail = width - head - 3;
  return kept(0, head) + "..." + kept(Width(valid) - tail, tail);
}

std::string Wrapped(const std::string& text, size_t indent) {
  std::string result;
  size_t column = indent;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(' ', begin), text.size());
    const std::string word = text.substr(begin, end - begin);
    if (begin > 0) {
      const bool fits = column + 1 + Width(word) <= kLineWidth;
      result += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    result += word;
    column += Width(word);
    begin = end + 1;
  }
  return result;
}

std::string Table(const Row& titles, const std::vector<Row>& rows) {
  Row heading;
  std::vector<size_t> widths;
  for (const std::string& title : titles) {
    heading.push_back(title.substr(title.starts_with('#') ? 1 : 0));
    widths.push_back(Width(heading.back()));
  }
  const auto runs_on = [&](const Row& row, size_t i) { return row.size() < titles.size() && i + 1 == row.size(); };
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size() && !runs_on(row, i); ++i) widths[i] = std::max(widths[i], Width(row[i]));
  }
  std::string text;
  const auto add = [&](const Row& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(runs_on(row, i) ? 0 : widths[i] - Width(row[i]), ' ');
      text += "  " + (titles[i].starts_with('#') ? gap + row[i] : row[i] + gap);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  };
  add(heading);
  std::for_each(rows.begin(), rows.end(), add);
  return text;
}

Monitor::Monitor(bool quiet, bool list_stages)
    : list_stages_(list_stages),
      show_bar_(!quiet && IsTerminal(stderr)),
      next_draw_(Clock::now() + std::chrono::milliseconds(300)) {}

Hooks Monitor::hooks() {
  Hooks hooks;
  hooks.progress = [this](const char* stage, double done) {
    Advance(stage, done);
    return false;
  };
  hooks.log = [this](int32_t level, const char* message) {
    EraseBar();
    if (level == MARKEB_LOG_WARNING) return Say("warning", message);
    Print(std::string(message) + "\n", stderr);
  };
  return hooks;
}

void Monitor::Finish() {
  EraseBar();
  if (list_stages_ && !stage_.empty()) {
    const std::chrono::duration<double, std::milli> taken = Clock::now() - stage_start_;
    Print(Format("%10.1f ms  %s\n", taken.count(), stage_.c_str()), stderr);
  }
  stage_.clear();
}

void Monitor::Advance(const char* stage, double done) {
  if (!list_stages_ && !show_bar_) return;
  const Clock::time_point now = Clock::now();
  if (list_stages_ && stage_ != stage) {
    Finish();
    stage_ = stage;
    stage_start_ = now;
  }
  if (!show_bar_ || now < next_draw_) return;
  next_draw_ = now + std::chrono::milliseconds(80);
  const std::string filled(static_cast<size_t>(done * kBarWidth), '#');
  Print(Format("\r[%-*s] %3.0f%% %-32.32s", kBarWidth, filled.c_str(), done * 100, stage), stderr);
  bar_drawn_ = true;
}

void Monitor::EraseBar() {
  if (bar_drawn_) std::fprintf(stderr, "\r%*s\r", kBarWidth + 40, "");
  bar_drawn_ = false;
}

}  // namespace markeb::cli
