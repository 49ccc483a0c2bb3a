// What a host needs to know to offer one option.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace markeb::report {

enum class OptionType : uint8_t {
  kBoolean,
  kInteger,
  kSize,  // Bytes; also written as 64KB, 2MB or in hexadecimal.
  kChoice,
  kText,
  kList,  // Separated by commas. Its items are limited to the choices, if there are any.
};

struct Option {
  std::string key;
  OptionType type = OptionType::kBoolean;
  std::string group;
  std::string default_value;
  std::vector<std::string> choices;
  int64_t min = 0;
  int64_t max = 0;
  std::string help;
};

}  // namespace markeb::report
