#include "formats/tflite/advice.h"

#include <algorithm>
#include <numeric>

#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/import/float_table.h"

namespace markeb::tflite {
namespace {

constexpr char kIntegerOperators[] = "converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]";

bool IsFloat(const Tensor& tensor) {
  return tensor.type == TensorType::kFloat32 || tensor.type == TensorType::kFloat16;
}

bool IsQuantised(const Tensor& tensor) { return !IsFloat(tensor) && !tensor.quantization.scales.empty(); }

template <typename Predicate>
bool AnyInput(const Model& model, Predicate holds) {
  return std::ranges::any_of(model.subgraphs, [&](const Subgraph& subgraph) {
    return std::ranges::any_of(subgraph.operators, [&](const Operator& op) {
      return std::ranges::any_of(op.inputs,
                                 [&](int input) { return input != kNoTensor && holds(subgraph.tensors[input]); });
    });
  });
}

// Operators that floats connect.
struct Island {
  std::vector<int> operators;

  int64_t Count(const Subgraph& subgraph, const BuiltinSet& kinds) const {
    return std::ranges::count_if(operators, [&](int index) { return kinds.Has(subgraph.operators[index].code); });
  }
};

std::vector<Island> IslandsOf(const Subgraph& subgraph, const std::vector<std::string>& cpu_reasons) {
  std::vector<int> leaders(subgraph.tensors.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](int tensor) {
    while (leaders[tensor] != tensor) tensor = leaders[tensor] = leaders[leaders[tensor]];
    return tensor;
  };
  std::vector<std::pair<int, int>> members;  // An operator, and one of its floats.
  for (int index = 0; index < std::ssize(subgraph.operators); ++index) {
    const Operator& op = subgraph.operators[index];
    if (cpu_reasons[index].empty() || op.options.unknown_field || HasSideEffects(subgraph, op)) continue;
    for (const std::vector<int>* tensors : {&op.inputs, &op.outputs}) {
      for (const int tensor : *tensors) {
        if (tensor == kNoTensor || subgraph.tensors[tensor].is_constant || !IsFloat(subgraph.tensors[tensor])) continue;
        if (members.empty() || members.back().first != index) members.emplace_back(index, tensor);
        leaders[leader(tensor)] = leader(members.back().second);
      }
    }
  }
  std::vector<Island> islands(leaders.size());
  for (const auto& [index, tensor] : members) islands[leader(tensor)].operators.push_back(index);
  std::erase_if(islands, [](const Island& island) { return island.operators.empty(); });
  return islands;
}

std::string ReasonFor(const Subgraph& subgraph, const Island& island) {
  using enum Builtin;
  const bool has_int16 = std::ranges::any_of(island.operators, [&](int index) {
    const Operator& op = subgraph.operators[index];
    const auto is_int16 = [&](int tensor) {
      return tensor != kNoTensor && subgraph.tensors[tensor].type == TensorType::kInt16;
    };
    return std::ranges::any_of(op.inputs, is_int16) || std::ranges::any_of(op.outputs, is_int16);
  });
  const char* setting = has_int16 ? "converter.target_spec.supported_ops = "
                                    "[tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8] alone"
                                  : kIntegerOperators;
  if (island.Count(subgraph, {kMean, kSum}) > 0 && island.Count(subgraph, {kRsqrt, kSqrt}) > 0 &&
      island.Count(subgraph, {kMul, kDiv}) > 0) {
    return safe::StrFormat(
        "it is part of a layer normalisation in floating point. Each of its steps has an int8 form: convert with %s, "
        "and "
        "let no deny list or quantisation recipe leave the layer out%s",
        kIntegerOperators,
        has_int16 ? ". With 16-bit activations the converter cannot quantise all of Keras's layer" : "");
  }
  for (const int index : island.operators) {
    const Operator& op = subgraph.operators[index];
    if (op.code == kQuantize || op.code == kDequantize || op.code == kCast || OnlyMoves(op)) continue;
    const TypeSet& types = RowOf(op.code).importer.data;
    if (types.Has(has_int16 ? TensorType::kInt16 : TensorType::kInt8)) {
      return safe::StrFormat(
          "the converter left %s in floating point. If it was not given %s, give it that; otherwise it cannot quantise "
          "this operator, so replace it",
          Describe(subgraph, op), setting);
    }
    return safe::StrFormat(
        "%s is in floating point, and has no exact %s form on the NPU%s; replace it by operators that have",
        Describe(subgraph, op), has_int16 ? "int16" : "int8",
        has_int16 && DependsOnCLibrary(op) ? ", since its results depend on how the C library rounds" : "");
  }
  return "it converts or moves floats that an input, an output or another operator on the CPU has";
}

}  // namespace

std::string AdviseOnWholeModel(const Model& model) {
  const auto is_computed = [](const Tensor& tensor) { return !tensor.is_constant; };
  if (AnyInput(model, [&](const Tensor& tensor) { return is_computed(tensor) && IsQuantised(tensor); }) ||
      !AnyInput(model, [&](const Tensor& tensor) { return is_computed(tensor) && IsFloat(tensor); })) {
    return "";
  }
  if (AnyInput(model, IsQuantised)) {
    return safe::StrFormat(
        "only the model's weights are quantised, and it computes in floating point. Quantise the activations too: set "
        "converter.representative_dataset, and %s",
        kIntegerOperators);
  }
  if (AnyInput(model, [](const Tensor& tensor) { return tensor.is_constant && tensor.type == TensorType::kFloat16; })) {
    return safe::StrFormat(
        "only the model's weights are narrowed, to float16, and it computes in floating point. Quantise it to int8: "
        "clear converter.target_spec.supported_types, and set converter.representative_dataset and %s",
        kIntegerOperators);
  }
  return "the model computes in floating point. Quantise it to int8, activations included: set "
         "converter.optimizations = [tf.lite.Optimize.DEFAULT] and converter.representative_dataset";
}

void AdviseOnFloats(const Subgraph& own, const std::string& whole_advice, std::vector<std::string>& cpu_reasons) {
  for (const Island& island : IslandsOf(own, cpu_reasons)) {
    const std::string reason = whole_advice.empty() ? ReasonFor(own, island) : whole_advice;
    for (const int index : island.operators) {
      // The user's own choice needs no advice.
      if (!cpu_reasons[index].starts_with(kIgnoredReason)) cpu_reasons[index] = reason;
    }
  }
}

}  // namespace markeb::tflite
