// From a subgraph's source operators to the IR. The import knows no NPU: the caller's trial says what can run.
#pragma once

#include <string>
#include <vector>

#include "model/assign.h"

namespace markeb::tflite {

struct Subgraph;

struct ImportOptions {
  // Round FULLY_CONNECTED once, as LiteRT does, and not twice, as TFLite Micro does.
  bool litert_fully_connected = false;
  // Take the zero point of signed weights as 0, whatever the file says.
  bool force_symmetric_int_weights = false;
};

// Converts each operator once: the whole graph shares its filters and constants with the graphs given to `trial`.
StatusOr<model::ImportedSubgraph> ImportSubgraph(const Subgraph& subgraph, const ImportOptions& options,
                                                 const model::Trial& trial, const Context& context);

// Whether an operator that has an importer runs on a given NPU is still for the trial to say.
struct ImportableOperator {
  std::string kind;
  std::string types;  // Of its data: "int8 or int16".
};
std::vector<ImportableOperator> ImportableOperators();

}  // namespace markeb::tflite
