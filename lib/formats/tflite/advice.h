// An importer sees one operator, and can only say that its data is float. The cure depends on how the model came to be
// so, which shows in the operators around it.
#pragma once

#include <string>
#include <vector>

#include "formats/tflite/file/model.h"

namespace markeb::tflite {

inline constexpr char kIgnoredReason[] = "the option ignore-ops names ";

// For a model that has no quantised activations at all: what it is, and the converter's settings that cure that.
// Otherwise empty.
std::string AdviseOnWholeModel(const Model& model);

// Gives each float operator on the CPU that advice, or else the same for its own pattern.
void AdviseOnFloats(const Subgraph& subgraph, const std::string& whole_advice, std::vector<std::string>& cpu_reasons);

}  // namespace markeb::tflite
