// The operators that have an import. Whether one runs on a given NPU is still for the trial to say.
#pragma once

#include <string>
#include <vector>

namespace markeb::tflite {

struct ImportableOperator {
  std::string kind;
  std::string types;  // Of its data: "int8 or int16".
};

std::vector<ImportableOperator> ImportableOperators();

}  // namespace markeb::tflite
