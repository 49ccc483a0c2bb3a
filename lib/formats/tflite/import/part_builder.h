// The import of one source operator: its tensors, and the small graph that is being built for it.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "formats/tflite/file/model.h"
#include "formats/tflite/import/import.h"
#include "ir/idioms.h"

namespace markeb::tflite {

using ir::Dims;
using ir::ValueId;

// A tensor's real values are scale * (stored - zero_point).
struct Affine {
  DataType type = DataType::kInt8;
  float scale = 1;
  int32_t zero_point = 0;

  // No stored value is further from the zero point.
  int64_t Reach() const { return std::max(MaxOf(type) - zero_point, zero_point - MinOf(type)); }
  bool operator==(const Affine&) const = default;
};

// Marks a refusal as due to a missing or unusable scale or zero point, which users are warned of.
Status AboutQuantization(Status refusal);
bool IsAboutQuantization(const Status& refusal);
// Refuses a tensor that lacks one usable scale and zero point.
Status CheckQuantized(const Tensor& tensor);
// Refuses an int16 tensor with a zero point, which most reference kernels reject or ignore.
Status CheckSymmetricInt16(const Tensor& tensor);
// These two take a tensor of an integer type.
Affine AffineOf(const Tensor& tensor);
DataType ElementOf(const Tensor& tensor);
// The one value that all elements of a constant have, if they do.
std::optional<int64_t> UniformValue(const Tensor& tensor);
size_t NormalAxis(int64_t axis, int rank);

// What the operators of a subgraph share, by tensor index.
struct SharedConstants {
  std::map<int, std::shared_ptr<const Bytes>> data;
  std::map<int, std::shared_ptr<const Filter>> filters;  // The latest made from each weight tensor.
};

class PartBuilder : public ir::Builder {
 public:
  PartBuilder(const Subgraph& subgraph, const Operator& op, const ImportOptions& import_options,
              SharedConstants& shared)
      : subgraph(subgraph), op(op), options(op.options), import_options(import_options), shared(shared) {}

  const Subgraph& subgraph;
  const Operator& op;
  const Options& options;
  const ImportOptions& import_options;
  SharedConstants& shared;
  // If `subgraph` is a narrowed one, that whose types the tensors have in memory.
  const Subgraph* stored = &subgraph;

  bool has_input(size_t slot) const { return op.input(slot) != kNoTensor; }
  const Tensor& input(size_t slot = 0) const { return subgraph.tensors[op.inputs[slot]]; }
  const Tensor& output(size_t slot = 0) const { return subgraph.tensors[op.outputs[slot]]; }
  // The values of an input that steers the operator. `role` names it in the refusal.
  StatusOr<Dims> Parameter(size_t slot, const char* role) const;

  ValueId Read(size_t slot = 0) { return ReadTensor(op.inputs[slot]); }
  ValueId ReadTensor(int tensor);
  // Makes `x`, in the tensor's shape, an output.
  Status Write(ValueId x, size_t slot = 0) { return WriteTensor(x, op.outputs[slot]); }
  Status WriteTensor(ValueId x, int tensor);

  // These three leave a refusal in status() if the request cannot be met, so that formulas need no checks.
  Scale ScaleFor(double real);
  // Scales by `real` as TFLite does, into the quantisation and the activation's range.
  OutputStage StageFor(double real, const Affine& output, Activation activation = Activation::kNone);
  // For a kernel that holds values from `least` to `most`, and scales them by `real`, in 32 bits.
  void RequireHeadroom(double real, int64_t least, int64_t most);
  void Refuse(const Status& refusal) { status_.Update(refusal); }
  const Status& status() const { return status_; }

 private:
  std::map<int, ValueId> values_;
  Status status_;
};

// Whether [least, most] survives the 32-bit left shift with which the kernels start on a factor of 1 or more.
bool SurvivesLeftShift(Scale scale, int64_t least, int64_t most);

// The output stage that keeps the stored value within [low, high] in real terms.
OutputStage ClampStage(const Affine& output, float low, float high);

}  // namespace markeb::tflite
