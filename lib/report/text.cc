#include "report/text.h"

#include <utf8/checked.h>

#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/format.h"

namespace markeb::report {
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
  const auto end_word = [&] {
    if (!name.empty() && name.back() != '_') name += '_';
  };
  bool in_other_script = false;
  for (char c : text) {
    if (in_other_script == absl::ascii_isascii(c)) {
      in_other_script = !in_other_script;
      end_word();
      if (in_other_script) name += 'x';
    }
    if (in_other_script) {
      safe::StrAppendFormat(&name, "%02x", static_cast<uint8_t>(c));
    } else if (absl::ascii_isalnum(c)) {
      name += absl::ascii_tolower(c);
    } else {
      end_word();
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
