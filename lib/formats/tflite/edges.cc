#include "formats/tflite/edges.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "formats/tflite/file/compiled.h"
#include "formats/tflite/file/outline.h"
#include "model/lasting.h"
#include "support/text.h"

namespace markeb::tflite {
namespace {

bool Lists(const std::vector<int>& tensors, int tensor) { return std::ranges::count(tensors, tensor) > 0; }

// Whether a header could give its one scale.
bool SuitsAnEdge(const Tensor& tensor) {
  const Quantization& quantization = tensor.quantization;
  const bool is_narrow =
      tensor.type == TensorType::kInt8 || tensor.type == TensorType::kUint8 || tensor.type == TensorType::kInt16;
  return is_narrow && !tensor.is_constant && !tensor.is_variable && !tensor.is_dynamic && !quantization.has_details &&
         quantization.scales.size() == 1 && std::isnormal(quantization.scale()) && quantization.scale() > 0;
}

bool IsConversion(const Subgraph& subgraph, const Operator& op, Builtin code) {
  if (op.code != code || op.inputs.size() != 1 || op.outputs.size() != 1) return false;
  const Tensor& from = subgraph.tensors[op.inputs[0]];
  const Tensor& to = subgraph.tensors[op.outputs[0]];
  const bool quantises = code == Builtin::kQuantize;
  return (quantises ? from : to).type == TensorType::kFloat32 && SuitsAnEdge(quantises ? to : from) &&
         from.shape == to.shape && !from.is_variable && !to.is_variable;
}

// For each float input whose readers all quantise it alike, the result of one of them.
std::map<int, int> QuantisedInputs(const Subgraph& subgraph) {
  std::map<int, int> forms;
  for (const int input : subgraph.inputs) {
    if (!Lists(subgraph.outputs, input)) forms[input] = kNoTensor;
  }
  for (const Operator& op : subgraph.operators) {
    for (const int input : op.inputs) {
      const auto form = forms.find(input);
      if (form == forms.end()) continue;
      bool is_alike = IsConversion(subgraph, op, Builtin::kQuantize);
      if (is_alike && form->second != kNoTensor) {
        const Tensor& first = subgraph.tensors[form->second];
        const Tensor& own = subgraph.tensors[op.outputs[0]];
        is_alike = own.type == first.type && own.quantization == first.quantization;
      }
      if (is_alike) form->second = op.outputs[0];
      if (!is_alike) forms.erase(form);
    }
  }
  std::erase_if(forms, [](const auto& form) { return form.second == kNoTensor; });
  return forms;
}

void ReplaceInSignatures(Model& model, int subgraph, std::vector<SignatureEntry> Signature::* side, int old,
                         int tensor) {
  for (Signature& signature : model.signatures) {
    for (SignatureEntry& entry : signature.*side) {
      if (signature.subgraph == subgraph && entry.tensor == old) entry.tensor = tensor;
    }
  }
}

void ReplaceOutput(Model& model, int subgraph, int old, int tensor) {
  std::ranges::replace(model.subgraphs[subgraph].outputs, old, tensor);
  ReplaceInSignatures(model, subgraph, &Signature::outputs, old, tensor);
}

// Both return whether the operator is now needless.

bool DropQuantise(Model& model, int index, const Operator& op) {
  Subgraph& subgraph = model.subgraphs[index];
  const int input = op.inputs[0];
  const int result = op.outputs[0];
  subgraph.tensors[input].type = subgraph.tensors[result].type;
  subgraph.tensors[input].quantization = subgraph.tensors[result].quantization;
  for (Operator& reader : subgraph.operators) std::ranges::replace(reader.inputs, result, input);
  ReplaceOutput(model, index, result, input);
  return true;
}

bool DropDequantise(Model& model, int index, const Operator& op) {
  Subgraph& subgraph = model.subgraphs[index];
  const int integers = op.inputs[0];
  const int output = op.outputs[0];
  if (!Lists(subgraph.inputs, integers) && !Lists(subgraph.outputs, integers))
    std::swap(subgraph.tensors[integers].name, subgraph.tensors[output].name);
  ReplaceOutput(model, index, output, integers);
  return std::ranges::none_of(subgraph.operators, [&](const Operator& reader) { return Lists(reader.inputs, output); });
}

void WarnOfFloatEdges(const Subgraph& subgraph, const Context& context) {
  const auto warn = [&](const std::vector<int>& tensors, const char* role, const char* reason) {
    const auto is_float = [&](int tensor) { return subgraph.tensors[tensor].type == TensorType::kFloat32; };
    const int64_t count = std::ranges::count_if(tensors, is_float);
    if (count == 0) return;
    context.Log(Severity::kWarning,
                safe::StrFormat("integer-io leaves the %s '%s'%s float, since %s", role,
                                subgraph.tensors[*std::ranges::find_if(tensors, is_float)].name,
                                count > 1 ? safe::StrFormat(" and %d more", count - 1) : "", reason));
  };
  warn(subgraph.inputs, "input", "the model does more with that than quantise it with one scale");
  warn(subgraph.outputs, "output", "the model computes that in floating point");
}

}  // namespace

std::vector<bool> FloatEdgeOperators(const Subgraph& subgraph) {
  const std::map<int, int> inputs = QuantisedInputs(subgraph);
  std::vector<bool> is_edge;
  is_edge.reserve(subgraph.operators.size());
  for (const Operator& op : subgraph.operators) {
    is_edge.push_back(inputs.contains(op.input(0)) ||
                      (IsConversion(subgraph, op, Builtin::kDequantize) && Lists(subgraph.outputs, op.outputs[0])));
  }
  return is_edge;
}

bool DropFloatEdges(Model& model, const Context& context) {
  bool has_changed = false;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    if (!IsEntry(model, s)) continue;
    Subgraph& subgraph = model.subgraphs[s];
    const std::vector<bool> is_edge = FloatEdgeOperators(subgraph);
    std::vector<Operator> kept;
    // An operator is copied in its turn, when those before it have changed its inputs.
    for (size_t i = 0; i < is_edge.size(); ++i) {
      const Operator op = subgraph.operators[i];
      const auto drop = op.code == Builtin::kQuantize ? DropQuantise : DropDequantise;
      (is_edge[i] && drop(model, s, op) ? subgraph.folded : kept).push_back(op);
      has_changed |= is_edge[i];
    }
    subgraph.operators = std::move(kept);
    WarnOfFloatEdges(subgraph, context);
  }
  return has_changed;
}

std::vector<std::string> ExposeTensors(Model& model, const std::vector<std::string>& names) {
  Subgraph& main = model.subgraphs[0];
  std::vector<std::string> exposed;
  for (const std::string& name : names) {
    const std::optional<int> tensor = model::FindTensor(OutlineOf(main), name);
    if (!tensor || Lists(main.inputs, *tensor) || Lists(main.outputs, *tensor)) continue;
    const Tensor& inner = main.tensors[*tensor];
    if (!TakesArena(inner) || inner.is_variable) continue;
    main.outputs.push_back(*tensor);
    exposed.push_back(Printable(name));
  }
  return exposed;
}

void ReplaceInputs(Model& model, int subgraph, const std::vector<int>& inputs) {
  std::vector<int>& own = model.subgraphs[subgraph].inputs;
  for (size_t i = 0; i < own.size(); ++i) ReplaceInSignatures(model, subgraph, &Signature::inputs, own[i], inputs[i]);
  own = inputs;
}

}  // namespace markeb::tflite
