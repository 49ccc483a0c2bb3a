#include "formats/tflite/import/import.h"

#include "formats/tflite/file/operands.h"
#include "formats/tflite/file/options.h"
#include "formats/tflite/import/operators.h"
#include "formats/tflite/import/patterns.h"
#include "formats/tflite/import/resources.h"
#include "ir/verifier.h"

namespace markeb::tflite {
namespace {

bool IsRefusal(const Status& status) {
  return status.code() == error::kUnsupported || status.code() == error::kLimitExceeded;
}

// The type under which the compiler plans a tensor's memory, if it does.
std::optional<ir::Type> PlannedType(const Tensor& tensor) {
  const int bits = BitsOf(tensor.type);
  if (tensor.is_constant || tensor.is_variable || tensor.is_dynamic || bits == 0 ||
      tensor.type == TensorType::kResource) {
    return std::nullopt;
  }
  if (const std::optional<DataType> element = IntegerTypeOf(tensor.type)) return ir::Type{*element, tensor.shape};
  for (DataType element : {DataType::kInt8, DataType::kInt16, DataType::kInt32, DataType::kInt64}) {
    if (8 * SizeOf(element) == bits) return ir::Type{element, tensor.shape};
  }
  return ir::Type{DataType::kInt8, {tensor.ByteSize()}};
}

// Joins the operators' own graphs and the CPU's operators into one graph.
class Assembler {
 public:
  explicit Assembler(const Subgraph& subgraph) : subgraph_(subgraph), values_(subgraph.tensors.size()) {
    for (int tensor : subgraph.inputs) {
      const std::optional<ir::Type> type = PlannedType(subgraph.tensors[tensor]);
      if (type && !values_[tensor].valid()) Define(tensor, builder_.AddInput(*type));
    }
  }

  Status AddPart(ir::Graph part) {
    std::vector<ValueId> renamed(part.values.size());
    for (ValueId input : part.inputs) {
      renamed[input.index] = values_[part.value(input).source_tensor];
      if (!renamed[input.index].valid()) return InvalidModel("nothing writes tensor '%s'", part.value(input).name);
    }
    for (size_t i = 0; i < part.values.size(); ++i) {
      const ir::Value& value = part.values[i];
      const auto* input = std::get_if<ir::Input>(&part.node(value.producer).op);
      if (input != nullptr && input->variable) renamed[i] = values_[value.source_tensor];
    }
    for (ir::Node& node : part.nodes) {
      if (!node.results.empty() && renamed[node.results[0].index].valid()) continue;
      for (ValueId& operand : node.operands) operand = renamed[operand.index];
      builder_.set_source_op(node.source_op);
      if (node.results.empty()) {
        builder_.AddNode(std::move(node.op), std::move(node.operands), {});
        continue;
      }
      ir::Value& value = part.values[node.results[0].index];
      const ValueId result = builder_.Add(std::move(node.op), std::move(node.operands), std::move(value.type));
      renamed[node.results[0].index] = result;
      builder_.SetName(result, std::move(value.name));
      if (value.source_tensor >= 0) Define(value.source_tensor, result);
    }
    return OkStatus();
  }

  void AddOpaque(int index) {
    const Operator& op = subgraph_.operators[index];
    std::vector<int> planned;
    std::vector<ir::Type> types;
    for (int tensor : op.outputs) {
      std::optional<ir::Type> type = tensor == kNoTensor ? std::nullopt : PlannedType(subgraph_.tensors[tensor]);
      if (!type) continue;
      planned.push_back(tensor);
      types.push_back(*std::move(type));
    }
    builder_.set_source_op(index);
    const std::vector<ValueId> results = builder_.AddNode(ir::Opaque{}, ValuesOf(op.inputs), std::move(types));
    for (size_t i = 0; i < results.size(); ++i) Define(planned[i], results[i]);
  }

  ir::Graph Finish() {
    for (ValueId output : ValuesOf(subgraph_.outputs)) builder_.AddOutput(output);
    return builder_.Finish();
  }

 private:
  void Define(int tensor, ValueId value) {
    values_[tensor] = builder_.Bind(value, tensor, subgraph_.tensors[tensor].name);
  }

  std::vector<ValueId> ValuesOf(const std::vector<int>& tensors) const {
    std::vector<ValueId> values;
    for (int tensor : tensors) {
      if (tensor != kNoTensor && values_[tensor].valid()) values.push_back(values_[tensor]);
    }
    return values;
  }

  const Subgraph& subgraph_;
  std::vector<ValueId> values_;  // By tensor.
  ir::Builder builder_;
};

// Imports operators and patterns one at a time, and has each tried.
class PartImporter {
 public:
  PartImporter(const Subgraph& subgraph, const ImportOptions& options, const Trial& trial)
      : subgraph_(subgraph), options_(options), trial_(trial), uses_(subgraph) {}

  const TensorUses& uses() const { return uses_; }

  StatusOr<ir::Graph> Import(const Pattern& pattern) {
    for (int index : pattern.operators) MARKEB_RETURN_IF_ERROR(CheckOptionsAreKnown(subgraph_.operators[index]));
    Site site(subgraph_, subgraph_.operators[pattern.main], options_, shared_);
    site.set_source_op(pattern.main);
    MARKEB_RETURN_IF_ERROR(pattern.import != nullptr ? pattern.import(site, pattern.operators) : ImportOperator(site));
    MARKEB_RETURN_IF_ERROR(site.status());
    for (int tensor : site.op.inputs) {
      if (tensor != kNoTensor && subgraph_.tensors[tensor].is_variable && uses_.reads[tensor] > 1 &&
          !IsStateAccess(subgraph_, site.op)) {
        return Unsupported("variable '%s' has other users; give it a state of its own", subgraph_.tensors[tensor].name);
      }
    }
    ir::Graph graph = site.Finish();
    // Whatever is wrong here came from the operator's own numbers, and the CPU may still make sense of them.
    if (const Status valid = ir::Verify(graph); !valid.ok()) {
      return Unsupported("its parameters have no form on the NPU (%s); convert the model again", MessageOf(valid));
    }
    MARKEB_RETURN_IF_ERROR(trial_(pattern.operators, graph));
    return graph;
  }

 private:
  const Subgraph& subgraph_;
  const ImportOptions& options_;
  const Trial& trial_;
  const TensorUses uses_;
  SharedConstants shared_;
};

}  // namespace

StatusOr<ImportedSubgraph> ImportSubgraph(const Model& model, int subgraph_index, const ImportOptions& options,
                                          const Trial& trial, const Context& context) {
  const Subgraph& subgraph = model.subgraphs[subgraph_index];
  const int count = static_cast<int>(subgraph.operators.size());
  PartImporter importer(subgraph, options, trial);
  const auto failure = [&](const Status& status, int index) {
    return IsRefusal(status) ? OkStatus() : WithContext(status, "%s", Describe(subgraph, subgraph.operators[index]));
  };

  // A pattern takes the place of its last operator.
  std::map<int, ir::Graph> patterns;
  std::vector<bool> in_pattern(count);
  for (int index = 0; index < count; ++index) {
    const std::optional<Pattern> pattern = FindPattern(subgraph, importer.uses(), index);
    if (!pattern) continue;
    MARKEB_RETURN_IF_ERROR(context.Progress("import", 0));
    StatusOr<ir::Graph> part = importer.Import(*pattern);
    MARKEB_RETURN_IF_ERROR(failure(part.status(), pattern->main));
    if (!part.ok()) continue;
    for (int member : pattern->operators) in_pattern[member] = true;
    patterns.emplace(index, *std::move(part));
  }

  Assembler assembler(subgraph);
  std::vector<std::string> cpu_reasons(count);
  std::vector<int> badly_quantized;
  for (int index = 0; index < count; ++index) {
    MARKEB_RETURN_IF_ERROR(context.Progress("import", static_cast<double>(index) / count));
    const auto pattern = patterns.find(index);
    if (in_pattern[index] && pattern == patterns.end()) continue;
    StatusOr<ir::Graph> part = in_pattern[index] ? std::move(pattern->second) : importer.Import({{index}, index});
    const Status added = part.ok() ? assembler.AddPart(*std::move(part)) : part.status();
    if (added.ok()) continue;
    MARKEB_RETURN_IF_ERROR(failure(added, index));
    cpu_reasons[index] = MessageOf(added);
    if (IsAboutQuantization(added) || HasUnusableScale(subgraph, subgraph.operators[index])) {
      badly_quantized.push_back(index);
    }
    assembler.AddOpaque(index);
  }
  // An operator on the CPU is no surprise, unless it has integer data whose quantisation is broken or missing.
  if (!badly_quantized.empty()) {
    const int first = badly_quantized[0];
    std::string warning = Describe(subgraph, subgraph.operators[first]) +
                          " has a missing or unusable scale or zero point, and stays on the CPU: " + cpu_reasons[first];
    if (badly_quantized.size() > 1) warning += safe::StrFormat(" (and so do %d more)", badly_quantized.size() - 1);
    context.Log(Severity::kWarning, warning);
  }
  return ImportedSubgraph{assembler.Finish(), std::move(cpu_reasons)};
}

}  // namespace markeb::tflite
