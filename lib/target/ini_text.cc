#include "target/ini_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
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

void AppendUtf8(unsigned code_point, std::string& out) {
  if (code_point < 0x80) {
    out += static_cast<char>(code_point);
    return;
  }
  const int trailing = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  out += static_cast<char>(0xFF80 >> trailing | code_point >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3F));
}

std::string FromUtf16(absl::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> unsigned {
    if (at + 1 >= bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8 |
           static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    unsigned code_point = unit(at);
    if (code_point >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code_point = 0x10000 + ((code_point & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    AppendUtf8(code_point >> 11 == 0x1B ? 0xFFFD : code_point, text);
  }
  return text;
}

// A byte that starts no UTF-8 sequence is taken as Latin-1.
std::string FromUtf8OrLatin1(absl::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto lead = static_cast<uint8_t>(bytes[0]);
    const absl::string_view sequence = bytes.substr(0, std::countl_one(lead));
    if (lead >= 0xC2 && lead <= 0xF4 && sequence.size() == static_cast<size_t>(std::countl_one(lead)) &&
        std::all_of(sequence.begin() + 1, sequence.end(), [](char c) { return (c & 0xC0) == 0x80; })) {
      text.append(sequence.data(), sequence.size());
      bytes.remove_prefix(sequence.size());
    } else {
      AppendUtf8(lead, text);
      bytes.remove_prefix(1);
    }
  }
  return text;
}

// UTF-8 with "\n" line ends, and plain spaces and quotes in place of a word processor's.
std::string Normalise(absl::string_view bytes) {
  const bool big_endian = absl::StartsWith(bytes, "\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0);
  const bool little_endian = absl::StartsWith(bytes, "\xFF\xFE") || (bytes.size() > 1 && bytes[1] == 0);
  const std::string text = big_endian || little_endian ? FromUtf16(bytes, big_endian) : FromUtf8OrLatin1(bytes);
  return absl::StrReplaceAll(text, {{"\r\n", "\n"},
                                    {"\r", "\n"},
                                    {"\x1A", ""},
                                    {"\uFEFF", ""},
                                    {"\u200B", ""},
                                    {"\u00A0", " "},
                                    {"\u2018", "'"},
                                    {"\u2019", "'"},
                                    {"\u201C", "\""},
                                    {"\u201D", "\""}});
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
  const std::string text = Normalise(file.text);
  if (absl::StrContains(text, '\0')) {
    return InvalidConfig("%s: this is not a text file; a configuration is an .ini file in UTF-8 or UTF-16", file.name);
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

std::optional<double> ParseNumber(const std::string& text, Unit unit) {
  const std::string lower = absl::AsciiStrToLower(absl::StrReplaceAll(text, {{"_", ""}}));
  absl::string_view digits = lower;
  if (absl::ConsumePrefix(&digits, "0x")) {
    uint64_t whole = 0;
    if (!absl::SimpleHexAtoi(digits, &whole)) return std::nullopt;
    return static_cast<double>(whole);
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
