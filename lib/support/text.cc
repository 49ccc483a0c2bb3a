#include "support/text.h"

#include <utf8/checked.h>

#include <iterator>

namespace markeb {
namespace {

bool IsPrintable(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool moves_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool no_character = code == 0xFFFE || code == 0xFFFF;
  return !control && !moves_text && !no_character;
}

std::string KeepPrintable(std::string_view text, bool keep_line_feeds) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  std::string result;
  for (auto next = valid.begin(); next != valid.end();) {
    const auto start = next;
    const char32_t code = utf8::next(next, valid.end());
    if (IsPrintable(code) || (keep_line_feeds && code == '\n')) {
      result.append(start, next);
    } else {
      result += "\uFFFD";
    }
  }
  return result;
}

}  // namespace

std::string Printable(std::string_view text) { return KeepPrintable(text, false); }
std::string PrintableLines(std::string_view text) { return KeepPrintable(text, true); }

}  // namespace markeb
