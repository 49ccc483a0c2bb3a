// The inputs of a self-test.
#pragma once

#include <vector>

#include "model/model.h"

namespace markeb::selftest {

// A few sets, in the source's own types: of those that verify's search makes, the ones that bring out the most
// different values in the outputs, and then in the layers. On noise a trained network is often saturated, which hides
// faults.
StatusOr<std::vector<std::vector<Bytes>>> ChooseInputs(const model::Model& source, const model::RunOptions& options);

}  // namespace markeb::selftest
