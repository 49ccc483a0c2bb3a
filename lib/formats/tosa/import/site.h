// The import of one TOSA operator into the graph that is being built.
#pragma once

#include <optional>

#include "formats/tosa/file/model.h"
#include "ir/idioms.h"
#include "support/status.h"

namespace markeb::tosa {

using ir::Dims;
using ir::ValueId;

struct Site {
  ir::Builder& builder;
  const Model& model;
  const Operator& op;
  std::vector<ValueId>& values;  // By tensor.

  const Tensor& input(size_t slot = 0) const { return model.tensors[op.inputs[slot]]; }
  const Tensor& output() const { return model.tensors[op.output]; }
  ir::Type result() const { return {StorageOf(output().type), output().shape}; }
  ValueId Read(size_t slot = 0) const;
  // The first element of a constant.
  int32_t Number(size_t slot) const { return static_cast<int32_t>(input(slot).Values()[0]); }
};

// A RESCALE's arithmetic. Unsigned data is typed as such.
struct Rescaling {
  DataType input = DataType::kInt32;
  DataType output = DataType::kInt32;
  int32_t input_zero_point = 0;
  std::vector<Scale> scales;  // One, or one for each channel if they differ.
  OutputStage stage;
};

Rescaling RescalingOf(const Model& model, const Operator& rescale);
ValueId AddRescale(ir::Builder& builder, ValueId x, const Rescaling& rescaling);

// Any of the four convolutions, with `rescaling` applied to its sums if there is one.
StatusOr<ValueId> AddConvolution(const Site& site, const std::optional<Rescaling>& rescaling);

}  // namespace markeb::tosa
