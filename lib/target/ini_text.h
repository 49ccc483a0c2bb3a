// The syntax of .ini files, as editors save them and people type them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "target/config.h"

namespace markeb::target {

struct IniLine {
  enum class Kind : uint8_t { kSection, kSetting, kOther };

  Kind kind = Kind::kOther;
  std::string where;  // "file:line"
  std::string name;   // Of the section or the key; for any other line, its text.
  std::string value;
};

// The lines that are neither blank nor comments, without their spaces, quotes and trailing comments.
StatusOr<std::vector<IniLine>> ReadIniLines(const ConfigFile& file);

// Refuses a name or value that was saved in another encoding, or that starts with a curly quote.
Status CheckCharacters(const std::string& text);

enum class Unit : uint8_t { kNone, kBytes, kHertz };

// A decimal, scientific or hexadecimal number, optionally with a suffix that suits `unit`. 1 KB is 1024 bytes.
std::optional<double> ParseNumber(const std::string& text, Unit unit);

struct NearName {
  std::string name;
  size_t edits = 0;
};

// The candidate that takes the fewest edits to reach, in any letter case. There must be one.
NearName NearestName(const std::string& name, std::span<const std::string> candidates);

// A user's text in quotes, cut short if it is long.
std::string Quoted(const std::string& text);

}  // namespace markeb::target
