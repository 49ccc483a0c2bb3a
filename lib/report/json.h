// What markeb's JSON documents share. This header is slow to compile, so few files include it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "target/target.h"

namespace markeb::report {

using Json = nlohmann::ordered_json;

// An object that starts with the document's kind and the version of its format.
Json StartDocument(const char* kind);
std::string Dump(const Json& document);

Json TargetJson(const target::Target& target);

template <typename Items, typename Convert>
Json ArrayOf(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace markeb::report
