// Abseil's StrFormat appends to its result in a destructor, so a failed allocation there would end the host's process.
// These format in the same way, and throw std::bad_alloc instead. The library uses no other.
#pragma once

#include <new>
#include <string>

#include "absl/strings/str_format.h"

namespace markeb::safe {

struct Sink {
  std::string* text;
  bool failed = false;

  friend void AbslFormatFlush(Sink* sink, absl::string_view piece) {
    try {
      sink->text->append(piece.data(), piece.size());
    } catch (const std::bad_alloc&) {
      sink->failed = true;
    }
  }
};

template <typename... Args>
void StrAppendFormat(std::string* text, const absl::FormatSpec<Args...>& format, const Args&... args) {
  Sink sink{text};
  absl::Format(&sink, format, args...);
  if (sink.failed) throw std::bad_alloc();
}

template <typename... Args>
std::string StrFormat(const absl::FormatSpec<Args...>& format, const Args&... args) {
  std::string text;
  safe::StrAppendFormat(&text, format, args...);
  return text;
}

}  // namespace markeb::safe
