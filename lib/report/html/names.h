// Converters make names of hundreds of characters, which often differ only in the middle.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace markeb::report {

// For each name, a stretch of it that tells it from the others, with an ellipsis where it is cut.
std::map<std::string, std::string> ShortNames(std::vector<std::string> names);

}  // namespace markeb::report
