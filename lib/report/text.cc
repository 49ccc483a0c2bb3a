#include "report/text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "support/format.h"

namespace markeb::report {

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

std::string Counted(int64_t number, const std::string& noun) {
  return Grouped(number) + " " + noun + (number == 1 ? "" : "s");
}

std::string Kibibytes(int64_t bytes) {
  const int64_t tenths = bytes / 1024 * 10 + (bytes % 1024 * 10 + 1023) / 1024;  // Rounded up, so that it is enough.
  return safe::StrFormat("%s.%d KiB", Grouped(tenths / 10), tenths % 10);
}

std::string Percent(double share) { return safe::StrFormat("%.*f%%", share < 0.1 ? 1 : 0, 100 * share); }

}  // namespace markeb::report
