#include "target/ini_text.h"

#include <utf8/checked.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace markeb::target {
namespace {

constexpr size_t kMaxConfigBytes = 1 << 20;
constexpr size_t kMaxShownLength = 80;

constexpr char kReplacementCharacter[] = "\uFFFD";
constexpr char kHowToSave[] = "save the file as UTF-8 (in PowerShell, with Set-Content -Encoding utf8)";

// A byte that is not UTF-8 becomes U+FFFD, which does no harm in a comment.
std::string Decoded(const std::string& bytes) {
  std::string text;
  utf8::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(text));
  return text;
}

// One kind of line end and one kind of space, and no invisible marks.
std::string WithPlainSpacing(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"\r\n", "\n"}, {"\r", "\n"}, {"\u00A0", " "}, {"\uFEFF", ""}, {"\u200B", ""}, {"\x1A", ""}});
}

std::string Unquoted(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (text.size() >= 2 && text.front() == text.back() && (text.front() == '"' || text.front() == '\'')) {
    text = absl::StripAsciiWhitespace(text.substr(1, text.size() - 2));
  }
  return std::string(text);
}

absl::string_view WithoutComment(absl::string_view line) {
  return absl::StripAsciiWhitespace(line.substr(0, line.find_first_of(";#")));
}

IniLine Classify(absl::string_view line) {
  if (line.front() == '[') {
    if (line.back() != ']') return {.name = std::string(line)};
    return {.kind = IniLine::Kind::kSection, .name = Unquoted(line.substr(1, line.size() - 2))};
  }
  const size_t separator = line.find_first_of("=:");
  if (separator == absl::string_view::npos) return {.name = std::string(line)};
  return {.kind = IniLine::Kind::kSetting,
          .name = Unquoted(line.substr(0, separator)),
          .value = Unquoted(line.substr(separator + 1))};
}

// Removes a unit from the end of lower-case `text`, and returns what it stands for.
double TakeSuffix(absl::string_view& text, Unit unit) {
  if (unit == Unit::kNone) return 1;
  if (unit == Unit::kHertz) {
    absl::ConsumeSuffix(&text, "hz");
  } else if (absl::EndsWith(text, "kib") || absl::EndsWith(text, "mib") || absl::EndsWith(text, "gib")) {
    text.remove_suffix(2);
  } else if (!absl::ConsumeSuffix(&text, "bytes")) {
    absl::ConsumeSuffix(&text, "b");
  }
  double factor = 1;
  for (const char* prefix : {"k", "m", "g"}) {
    factor *= unit == Unit::kHertz ? 1000 : 1024;
    if (absl::ConsumeSuffix(&text, prefix)) return factor;
  }
  return 1;
}

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (absl::ascii_tolower(from) == absl::ascii_tolower(b[j]) ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

StatusOr<std::vector<IniLine>> ReadIniLines(const ConfigFile& file) {
  if (file.text.size() > kMaxConfigBytes) {
    return InvalidConfig("%s: the file has %d bytes; a configuration may have %d", file.name, file.text.size(),
                         kMaxConfigBytes);
  }
  const std::string text = WithPlainSpacing(Decoded(file.text));
  if (absl::StrContains(text, '\0')) {
    return InvalidConfig("%s: this is not UTF-8 text, for it has zero bytes, as UTF-16 does; %s", file.name,
                         kHowToSave);
  }
  std::vector<IniLine> lines;
  int number = 0;
  for (const absl::string_view whole : absl::StrSplit(text, '\n')) {
    ++number;
    const absl::string_view line = WithoutComment(whole);
    if (line.empty()) continue;
    lines.push_back(Classify(line));
    lines.back().where = absl::StrCat(file.name, ":", number);
  }
  return lines;
}

Status CheckCharacters(const std::string& text) {
  if (absl::StrContains(text, kReplacementCharacter)) {
    return InvalidConfig("%s has a byte that is not UTF-8; %s", Quoted(text), kHowToSave);
  }
  for (const char* quote : {"\u2018", "\u2019", "\u201A", "\u201C", "\u201D", "\u201E", "\u00AB", "\u00BB"}) {
    if (!text.starts_with(quote)) continue;
    return InvalidConfig("%s has a word processor's quotes; type straight ones or none, and save it as plain text",
                         Quoted(text));
  }
  return OkStatus();
}

std::optional<double> ParseNumber(const std::string& text, Unit unit) {
  const std::string lower = absl::AsciiStrToLower(absl::StrReplaceAll(text, {{"_", ""}}));
  absl::string_view digits = lower;
  if (absl::ConsumePrefix(&digits, "0x")) {
    uint64_t whole = 0;
    // A last "b" may be a digit.
    if (absl::SimpleHexAtoi(digits, &whole)) return static_cast<double>(whole);
    const double factor = TakeSuffix(digits, unit);
    if (!absl::SimpleHexAtoi(digits, &whole)) return std::nullopt;
    return static_cast<double>(whole) * factor;
  }
  const double factor = TakeSuffix(digits, unit);
  double number = 0;
  if (!absl::SimpleAtod(digits, &number) || !std::isfinite(number)) return std::nullopt;
  return number * factor;
}

NearName NearestName(const std::string& name, std::span<const std::string> candidates) {
  const auto head = [](absl::string_view text) { return text.substr(0, kMaxShownLength); };
  NearName nearest{.edits = std::numeric_limits<size_t>::max()};
  for (const std::string& candidate : candidates) {
    const size_t edits = EditDistance(head(name), head(candidate));
    if (edits < nearest.edits) nearest = {candidate, edits};
  }
  return nearest;
}

std::string Quoted(const std::string& text) {
  size_t length = std::min(text.size(), kMaxShownLength);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string shown = text.substr(0, length);
  std::replace_if(shown.begin(), shown.end(), [](char c) { return absl::ascii_iscntrl(c); }, ' ');
  return absl::StrCat("'", shown, length < text.size() ? "...'" : "'");
}

}  // namespace markeb::target
