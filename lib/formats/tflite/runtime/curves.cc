#include "formats/tflite/runtime/curves.h"

#include <algorithm>
#include <map>

#include "formats/tflite/reference/call.h"
#include "sim/simulator.h"

namespace markeb::tflite {
namespace {

// A longer run of operators is not followed back to its start.
constexpr size_t kMostArguments = 8;

Bytes EveryValue(TensorType type) {
  const reference::Limits limits = reference::LimitsOf(type);
  reference::Ints values;
  for (int64_t value = limits.low; value <= limits.high; ++value) values.push_back(static_cast<int32_t>(value));
  return reference::BytesOf(values, type);
}

class Tabulator {
 public:
  Tabulator(Subgraph subgraph, bool wide, const model::CurveVisitor& visit)
      : subgraph_(std::move(subgraph)),
        wide_(wide),
        visit_(visit),
        values_(subgraph_.tensors.size()),
        activations_(subgraph_.tensors.size()) {}

  void Add(int layer, const Operator& op) {
    if (op.outputs.size() != 1 || op.input(0) == kNoTensor) return;
    activations_[op.outputs[0]] = op.options.activation;
    const auto is_per_channel = [&](int index) {
      return index != kNoTensor && subgraph_.tensors[index].quantization.scales.size() > 1;
    };
    if (is_per_channel(op.outputs[0]) || std::ranges::any_of(op.inputs, is_per_channel)) return;
    if (op.code == Builtin::kReshape || op.code == Builtin::kTranspose) {
      values_[op.outputs[0]] = values_[op.inputs[0]];
      activations_[op.outputs[0]] = activations_[op.inputs[0]];
    }
    if (op.code == Builtin::kSoftmax) AddSoftmax(layer, op);
    if (!reference::IsElementwise(op.code) && op.code != Builtin::kDequantize && op.code != Builtin::kCast) return;
    const auto varies = [&](int input) { return input != kNoTensor && !subgraph_.tensors[input].is_constant; };
    std::vector<int> arguments;
    for (const int input : op.inputs) {
      if (!varies(input)) continue;
      if (IsArgument(input)) arguments.push_back(input);
      for (const auto& [argument, values] : values_[input]) arguments.push_back(argument);
    }
    for (const int argument : arguments) {
      if (values_[op.outputs[0]].size() < kMostArguments) Evaluate(layer, op, argument);
    }
  }

 private:
  bool IsArgument(int index) const {
    const TensorType type = subgraph_.tensors[index].type;
    return reference::IsQuantizedType(type) && (wide_ || BitsOf(type) == 8);
  }

  void AddSoftmax(int layer, const Operator& op) {
    if (!IsArgument(op.inputs[0])) return;
    for (const int tensor : {op.inputs[0], op.outputs[0]}) Resize(tensor, 1);
    const Bytes zero(subgraph_.tensors[op.inputs[0]].ByteSize());
    const ByteSpan inputs[] = {zero};
    const auto result = reference::RunKernel(subgraph_, op, inputs, {.keeps_tables = true});
    for (size_t i = 0; result.ok() && i < result->tables.size(); ++i) visit_(layer, result->tables[i]);
  }

  void Resize(int index, int64_t elements) {
    subgraph_.tensors[index].shape = {elements};
    subgraph_.tensors[index].is_dynamic = false;
  }

  // Does nothing unless every operand is one number or a function of `argument`.
  void Evaluate(int layer, const Operator& op, int argument) {
    const Bytes identity = EveryValue(subgraph_.tensors[argument].type);
    const int64_t count = int64_t{1} << BitsOf(subgraph_.tensors[argument].type);
    std::vector<ByteSpan> inputs;
    for (const int input : op.inputs) {
      if (input == kNoTensor) return;
      const Tensor& tensor = subgraph_.tensors[input];
      if (tensor.is_constant ? tensor.ElementCount() != 1 : input != argument && !values_[input].contains(argument))
        return;
      inputs.push_back(tensor.is_constant  ? tensor.data
                       : input == argument ? ByteSpan(identity)
                                           : ByteSpan(values_[input][argument]));
      Resize(input, tensor.is_constant ? 1 : count);
    }
    Resize(op.outputs[0], count);
    StatusOr<reference::KernelResult> result = reference::RunKernel(subgraph_, op, inputs);
    if (!result.ok()) return;
    Tensor output = subgraph_.tensors[op.outputs[0]];
    output.data = result->outputs[0];
    if (reference::IsQuantizedType(output.type)) Visit(layer, argument, reference::IntsOf(output));
    // Runs from 16 bits would take too much memory.
    if (count == 256) values_[op.outputs[0]][argument] = std::move(result->outputs[0]);
  }

  // A compiler may also fold the fused activation of the argument's producer into the table.
  void Visit(int layer, int argument, model::Curve curve) const {
    visit_(layer, curve);
    const StatusOr<reference::Affine> affine = reference::AffineOf(subgraph_.tensors[argument]);
    if (activations_[argument] == Activation::kNone || !affine.ok()) return;
    const StatusOr<reference::Limits> limits = reference::ActivationLimits(activations_[argument], *affine);
    if (!limits.ok()) return;
    const int64_t lowest = affine->limits.low;
    for (int64_t i = 0; i < std::ssize(curve); ++i) curve[i] = curve[limits->Clamp(lowest + i) - lowest];
    visit_(layer, curve);
  }

  Subgraph subgraph_;  // Its shapes become those of tables.
  const bool wide_;
  const model::CurveVisitor& visit_;
  std::vector<std::map<int, Bytes>> values_;  // For each tensor, by the tensor that it is a function of.
  std::vector<Activation> activations_;       // For each tensor, that of its producer.
};

bool UsesFixedCurves(const Subgraph& subgraph, const Operator& op) {
  return op.code == Builtin::kUnidirectionalSequenceLstm ||
         ((op.code == Builtin::kTanh || op.code == Builtin::kLogistic) && !op.outputs.empty() &&
          subgraph.tensors[op.outputs[0]].type == TensorType::kInt16);
}

void VisitFixedCurves(int layer, const model::CurveVisitor& visit) {
  for (const auto function : {reference::CurveTanh, reference::CurveLogistic}) {
    model::Curve curve;
    for (int32_t x = -sim::kCurveRadius; x < sim::kCurveRadius; ++x) curve.push_back(function(x));
    visit(layer, curve);
  }
}

}  // namespace

Status VisitCurves(const Model& model, bool wide, const model::CurveVisitor& visit, const Context& context) {
  int layer = 0;
  bool lacks_fixed_curves = wide;
  for (const Subgraph& subgraph : model.subgraphs) {
    Tabulator tabulator(subgraph, wide, visit);
    for (const Operator& op : subgraph.operators) {
      MARKEB_RETURN_IF_ERROR(context.Progress("comparing tables", 0));
      if (UsesFixedCurves(subgraph, op) && std::exchange(lacks_fixed_curves, false)) VisitFixedCurves(layer, visit);
      tabulator.Add(layer++, op);
    }
  }
  return OkStatus();
}

}  // namespace markeb::tflite
