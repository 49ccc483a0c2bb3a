// The library's documents, parsed.
#pragma once

#include <nlohmann/json.hpp>

#include "markeb/markeb.hpp"

namespace markeb::cli {

using Json = nlohmann::ordered_json;

Json Parse(const Blob& document);
void PrintJson(const Json& document);

}  // namespace markeb::cli
