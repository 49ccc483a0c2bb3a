// The checks on a parsed model that need no knowledge of what its operators compute.
#include <algorithm>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/reader.h"
#include "support/math.h"

namespace markeb::tflite {
namespace {

Status CheckData(Tensor& tensor, std::vector<std::string>& warnings) {
  if (!tensor.is_constant || tensor.is_sparse || BitsOf(tensor.type) == 0) return OkStatus();
  const int64_t needed = tensor.ByteSize();
  const auto sizes = [&] {
    return safe::StrFormat("buffer has %d bytes, but %s %s needs %d", tensor.data.size(), NameOf(tensor.type),
                           ShapeText(tensor.shape), needed);
  };
  if (std::ssize(tensor.data) < needed) return InvalidModel("its %s", sizes());
  if (std::ssize(tensor.data) > RoundUp(needed, 16)) {
    warnings.push_back(safe::StrFormat("tensor '%s': its %s; the rest is ignored", tensor.name, sizes()));
  }
  tensor.data = tensor.data.first(needed);
  return OkStatus();
}

Status CheckQuantization(Tensor& tensor) {
  Quantization& quantization = tensor.quantization;
  const int64_t scales = std::ssize(quantization.scales);
  std::vector<int64_t>& zero_points = quantization.zero_points;
  // Converters write one zero point for many scales when all are the same, and none when they are 0.
  if (scales > 0 && zero_points.size() > 1 && std::ssize(zero_points) != scales) {
    return InvalidModel("it has %d scales but %d zero points", scales, zero_points.size());
  }
  zero_points.resize(scales, quantization.zero_point());
  if (scales <= 1) return OkStatus();
  // Old converters gave a depthwise bias its filter's axis.
  if (tensor.rank() == 1) quantization.axis = 0;
  if (quantization.axis < 0 || quantization.axis >= tensor.rank()) {
    return InvalidModel("its quantized_dimension is %d, out of range for rank %d", quantization.axis, tensor.rank());
  }
  if (tensor.shape[quantization.axis] != scales) {
    return InvalidModel("it has %d scales for axis %d of shape %s", scales, quantization.axis, ShapeText(tensor.shape));
  }
  return OkStatus();
}

// Follows a subgraph's tensors from their writers to their readers, checking each when it first appears.
class DataFlowCheck {
 public:
  DataFlowCheck(Subgraph& subgraph, bool compiled, std::vector<std::string>& warnings)
      : subgraph_(subgraph),
        compiled_(compiled),
        warnings_(warnings),
        writers_(subgraph.tensors.size(), kNobody),
        checked_(subgraph.tensors.size()) {}

  Status Run() {
    for (int input : subgraph_.inputs) {
      // The application overwrites whatever data an input has.
      subgraph_.tensors[input].is_constant = false;
      subgraph_.tensors[input].data = {};
      writers_[input] = kApplication;
      MARKEB_RETURN_IF_ERROR(CheckTensor(input));
    }
    for (auto check : {&DataFlowCheck::CheckWrites, &DataFlowCheck::CheckReads}) {
      for (Operator& op : subgraph_.operators) {
        if (Status status = (this->*check)(op); !status.ok()) return Prefixed(status, Describe(subgraph_, op));
      }
    }
    for (int output : subgraph_.outputs) {
      MARKEB_RETURN_IF_ERROR(CheckTensor(output));
      if (!HasValue(output))
        return InvalidModel("model output %s is written by no operator and has no data", Name(output));
    }
    return OkStatus();
  }

 private:
  static constexpr int kNobody = -2;
  static constexpr int kApplication = -1;

  std::string Name(int index) const {
    return safe::StrFormat("tensor %d ('%s')", index, subgraph_.tensors[index].name);
  }

  // In a compiled model, tensors can also get their values by sharing memory.
  bool HasValue(int index) const {
    const Tensor& tensor = subgraph_.tensors[index];
    return compiled_ || writers_[index] != kNobody || tensor.is_constant || tensor.is_variable;
  }

  Status CheckTensor(int index) {
    if (checked_[index]) return OkStatus();
    checked_[index] = true;
    Tensor& tensor = subgraph_.tensors[index];
    Status status = CheckShape(tensor, tensor.shape);
    if (status.ok()) status = CheckData(tensor, warnings_);
    if (status.ok()) status = CheckQuantization(tensor);
    return status.ok() ? status : Prefixed(status, Name(index));
  }

  Status CheckWrites(Operator& op) {
    for (int output : op.outputs) {
      MARKEB_RETURN_IF_ERROR(CheckTensor(output));
      if (subgraph_.tensors[output].is_constant) return InvalidModel("it writes %s, which is a constant", Name(output));
      if (!compiled_ && writers_[output] != kNobody && !subgraph_.tensors[output].is_variable) {
        return LimitExceeded("it writes %s again, and the model does that too often", Name(output));
      }
      writers_[output] = op.source_index;
    }
    return OkStatus();
  }

  Status CheckReads(Operator& op) {
    // The run-times read a RESHAPE's second input only if it is a list, so converters leave any other without data.
    if (op.code == Builtin::kReshape && op.inputs.size() == 2 && op.inputs[1] != kNoTensor && !HasValue(op.inputs[1]) &&
        subgraph_.tensors[op.inputs[1]].rank() != 1) {
      op.inputs.pop_back();
    }
    for (size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const int input = op.inputs[slot];
      if (input == kNoTensor) continue;
      Tensor& tensor = subgraph_.tensors[input];
      if (IsNpuOperator(op) && slot < kNpuMemoryInputs && tensor.shape == Shape{0}) {
        tensor.data = {};
        continue;
      }
      MARKEB_RETURN_IF_ERROR(CheckTensor(input));
      // An empty tensor, such as the shape of a scalar, has all its data already.
      if (writers_[input] == kNobody && !tensor.is_variable && tensor.ElementCount() == 0) tensor.is_constant = true;
      if (!HasValue(input) && HasExternalData(tensor)) {
        return Unsupported("the data of %s is in a separate file; export the model as one file", Name(input));
      }
      if (!HasValue(input))
        return InvalidModel("it reads %s, which has no data and which no operator writes", Name(input));
      if (!compiled_ && !tensor.is_variable && writers_[input] >= op.source_index) {
        return InvalidModel("it reads %s before operator %d writes it; the graph has a cycle or is out of order",
                            Name(input), writers_[input]);
      }
    }
    // Only an intermediate's quantisation matters; its shape is often empty.
    for (int index : op.intermediates) {
      Quantization& quantization = subgraph_.tensors[index].quantization;
      quantization.zero_points.resize(quantization.scales.size());
    }
    return OkStatus();
  }

  Subgraph& subgraph_;
  const bool compiled_;
  std::vector<std::string>& warnings_;
  std::vector<int> writers_;
  std::vector<bool> checked_;
};

Status CheckCall(const Model& model, const Operator& op) {
  const std::vector<int> callees = CalleesOf(op);
  for (size_t i = 0; i < callees.size(); ++i) {
    if (callees[i] < 0 || callees[i] >= std::ssize(model.subgraphs)) {
      return InvalidModel("subgraph index %d is out of range for %d subgraphs", callees[i], model.subgraphs.size());
    }
    const Subgraph& callee = model.subgraphs[callees[i]];
    const int64_t inputs = std::ssize(op.inputs) - (op.code == Builtin::kIf ? 1 : 0);
    const int64_t outputs = op.code == Builtin::kWhile && i == 0 ? 1 : std::ssize(op.outputs);
    if (std::ssize(callee.inputs) != inputs || std::ssize(callee.outputs) != outputs) {
      return InvalidModel("subgraph %d has %d inputs and %d outputs; it needs %d and %d", callees[i],
                          callee.inputs.size(), callee.outputs.size(), inputs, outputs);
    }
  }
  if (!callees.empty() && std::count(op.inputs.begin(), op.inputs.end(), kNoTensor) > 0)
    return InvalidModel("an input is left out");
  if (op.code == Builtin::kWhile && op.inputs.size() != op.outputs.size()) {
    return InvalidModel("it has %d inputs but %d outputs", op.inputs.size(), op.outputs.size());
  }
  return OkStatus();
}

// Each round finds the subgraphs that are called one level deeper. A cycle never runs out of them.
Status CheckCallDepth(const Model& model) {
  std::vector<bool> reached(model.subgraphs.size(), true);
  for (int depth = 0; depth < kMaxCallDepth; ++depth) {
    std::vector<bool> deeper(reached.size());
    for (size_t i = 0; i < reached.size(); ++i) {
      if (!reached[i]) continue;
      for (const Operator& op : model.subgraphs[i].operators) {
        for (int callee : CalleesOf(op)) deeper[callee] = true;
      }
    }
    if (std::find(deeper.begin(), deeper.end(), true) == deeper.end()) return OkStatus();
    reached = std::move(deeper);
  }
  return InvalidModel("subgraphs call each other in a cycle, or more than %d deep", kMaxCallDepth);
}

Status CheckSubgraph(Model& model, Subgraph& subgraph, bool compiled) {
  for (const Operator& op : subgraph.operators) {
    if (Status status = CheckCall(model, op); !status.ok()) return Prefixed(status, Describe(subgraph, op));
  }
  return DataFlowCheck(subgraph, compiled, model.warnings).Run();
}

}  // namespace

Status CheckShape(const Tensor& tensor, const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) return LimitExceeded("its rank is %d; the limit is %d", shape.size(), kMaxRank);
  if (static_cast<int>(tensor.type) < 0) return InvalidModel("its element type is negative");
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; })) {
    return InvalidModel("its shape is %s; a dimension cannot be negative", ShapeText(shape));
  }
  // An empty tensor's other dimensions are held to the limit too, for they pass on to results that are not empty.
  Shape sizes = shape;
  std::erase(sizes, 0);
  const std::optional<int64_t> elements = CheckedProduct(sizes);
  if (!elements || *elements > kMaxTensorBytes / CeilDiv(std::max(BitsOf(tensor.type), 1), 8)) {
    return LimitExceeded("%s %s is too large; the limit for one tensor is %d MiB", NameOf(tensor.type),
                         ShapeText(shape), kMaxTensorBytes >> 20);
  }
  return OkStatus();
}

std::vector<bool> InterfaceOf(const Subgraph& subgraph) {
  std::vector<bool> is_interface(subgraph.tensors.size());
  for (const auto* list : {&subgraph.inputs, &subgraph.outputs}) {
    for (int tensor : *list) is_interface[tensor] = true;
  }
  return is_interface;
}

Status CheckStructure(Model& model) {
  const bool compiled = IsCompiled(model);
  for (size_t i = 0; i < model.subgraphs.size(); ++i) {
    const Status status = CheckSubgraph(model, model.subgraphs[i], compiled);
    MARKEB_RETURN_IF_ERROR(i == 0 ? status : WithContext(status, "subgraph %d", i));
  }
  const Subgraph& main = model.subgraphs[0];
  const auto has_effect = [&](const Operator& op) { return HasSideEffects(main, op); };
  if (main.outputs.empty() && std::none_of(main.operators.begin(), main.operators.end(), has_effect)) {
    return InvalidModel("the model has no outputs, so it computes nothing; export it again with its outputs");
  }
  return CheckCallDepth(model);
}

}  // namespace markeb::tflite
