#include "report/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/format.h"

namespace markeb::report {
namespace {

// The length of the printable character that `text` starts with, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : (lead >= 0xE0 ? 3 : 2);
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xC0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool moves_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool no_character = code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code < kSmallest[length] || surrogate || moves_text || no_character ? 0 : length;
}

std::string KeepPrintable(std::string_view text, bool keep_line_feeds) {
  std::string result;
  while (!text.empty()) {
    const size_t length = keep_line_feeds && text[0] == '\n' ? 1 : PrintableLength(text);
    result += length == 0 ? std::string_view("\xEF\xBF\xBD") : text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

}  // namespace

std::string Printable(std::string_view text) { return KeepPrintable(text, false); }
std::string PrintableLines(std::string_view text) { return KeepPrintable(text, true); }

std::string EscapeMarkup(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string CsvCell(std::string_view text) {
  std::string cell = Printable(text);
  if (cell.find_first_of("=+-@") == 0) cell.insert(0, "'");
  // Some locales split cells at semicolons.
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return "\"" + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + "\"";
}

std::string CLiteral(std::string_view text) {
  std::string literal = "\"";
  for (char c : text) {
    // '?' could start a trigraph, and '*' could open or close a comment.
    if (absl::ascii_isprint(c) && std::string_view("\"\\?*").find(c) == std::string_view::npos) {
      literal += c;
    } else {
      safe::StrAppendFormat(&literal, "\\%03o", static_cast<uint8_t>(c));
    }
  }
  return literal + "\"";
}

std::string Identifier(std::string_view text) {
  std::string name;
  for (char c : text) {
    if (absl::ascii_isalnum(c)) {
      name += absl::ascii_tolower(c);
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (!name.empty() && name.back() == '_') name.pop_back();
  if (name.empty()) return "model";
  return absl::ascii_isdigit(name[0]) ? "model_" + name : name;
}

std::string Grouped(int64_t number) {
  std::string digits = std::to_string(number);
  for (int64_t at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace markeb::report
