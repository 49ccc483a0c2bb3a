#include "report/html/names.h"

#include <algorithm>

namespace markeb::report {
namespace {

constexpr size_t kMostBytes = 64;
// Shown after the place that tells two names apart.
constexpr size_t kFollowingBytes = 20;

size_t CommonBytes(const std::string& a, const std::string& b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

size_t StartOfCharacter(const std::string& text, size_t at) {
  while (at > 0 && at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0) == 0x80) --at;
  return at;
}

std::string Around(const std::string& name, size_t place) {
  if (name.size() <= kMostBytes) return name;
  size_t end = std::min(std::max(place + kFollowingBytes, kMostBytes), name.size());
  size_t begin = end - kMostBytes;
  // Whole parts read better.
  if (const size_t mark = name.find_first_of("/;", begin); begin > 0 && mark < place) begin = mark + 1;
  if (const size_t mark = name.find_last_of("/;", end);
      end < name.size() && mark != std::string::npos && mark > place && mark > begin + kMostBytes / 2)
    end = mark;
  begin = StartOfCharacter(name, begin);
  end = StartOfCharacter(name, end);
  return (begin > 0 ? "…" : "") + name.substr(begin, end - begin) + (end < name.size() ? "…" : "");
}

}  // namespace

std::map<std::string, std::string> ShortNames(std::vector<std::string> names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::map<std::string, std::string> short_names;
  std::map<std::string, int> uses;
  for (size_t i = 0; i < names.size(); ++i) {
    const size_t before = i > 0 ? CommonBytes(names[i], names[i - 1]) : 0;
    const size_t after = i + 1 < names.size() ? CommonBytes(names[i], names[i + 1]) : 0;
    ++uses[short_names[names[i]] = Around(names[i], std::max(before, after))];
  }
  // Names may differ in two places that lie far apart.
  for (auto& [name, short_name] : short_names) {
    if (uses[short_name] > 1) short_name = name;
  }
  return short_names;
}

}  // namespace markeb::report
