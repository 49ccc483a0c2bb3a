// The demo network, for the tests of the C API.
#pragma once

#include <fstream>
#include <iterator>
#include <string>

inline std::string DemoFile() {
  std::ifstream file(MARKEB_DEMO_MODEL, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}
