#include "driver/tosa_source.h"

#include <map>

#include "absl/strings/str_join.h"
#include "formats/tosa/file/reader.h"
#include "formats/tosa/import/import.h"
#include "formats/tosa/reference/run.h"
#include "ir/builder.h"
#include "lowering/executable.h"
#include "passes/passes.h"
#include "schedule/sketch.h"

namespace markeb::driver {
namespace {

tflite::Tensor ShellTensor(const tosa::Tensor& tensor) {
  const bool truth = tensor.type == tosa::Type::kBool;
  return {tensor.name, truth ? tflite::TensorType::kBool : tflite::TensorTypeOf(StorageOf(tensor.type)), tensor.shape};
}

tflite::Subgraph ShellOf(const tosa::Model& model) {
  tflite::Subgraph shell{.name = "main", .inputs = model.inputs, .outputs = model.outputs};
  for (const tosa::Tensor& tensor : model.tensors) shell.tensors.push_back(ShellTensor(tensor));
  for (const tosa::Operator& op : model.operators) {
    tflite::Operator& added = shell.operators.emplace_back();
    added.custom_code = NameOf(op.code);
    added.source_index = op.source_index;
    added.outputs = {op.output};
    for (int input : op.inputs) {
      if (model.tensors[input].data == nullptr) added.inputs.push_back(input);
    }
  }
  return shell;
}

Status TryWholeGraph(const ir::Graph& graph, const target::Target& target, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(const ir::Graph primitive, passes::Optimize(graph, target, context));
  MARKEB_ASSIGN_OR_RETURN(const schedule::Plan sketch, schedule::SketchPlan(primitive, target));
  return lowering::CheckLowerable(sketch, target.npu);
}

bool IsTargetRefusal(const Status& status) {
  return status.code() == error::kUnsupported || status.code() == error::kLimitExceeded;
}

// The nodes [begin, end) as a graph of their own, whose output is the last one's result.
ir::Graph PartOfGraph(const ir::Graph& graph, size_t begin, size_t end) {
  ir::Builder builder;
  std::map<ir::ValueId, ir::ValueId> renamed;
  int tensors = 0;
  for (const ir::Node& node : std::span(graph.nodes).subspan(begin, end - begin)) {
    std::vector<ir::ValueId> operands;
    for (ir::ValueId operand : node.operands) {
      if (!renamed.contains(operand)) {
        const auto* constant = graph.Producer<ir::Constant>(operand);
        renamed[operand] = constant != nullptr ? builder.Add(*constant, {}, graph.type(operand))
                                               : builder.Bind(builder.AddInput(graph.type(operand)), tensors++, "");
      }
      operands.push_back(renamed[operand]);
    }
    renamed[node.results[0]] = builder.Add(node.op, std::move(operands), graph.type(node.results[0]));
  }
  builder.AddOutput(builder.Bind(renamed[graph.nodes[end - 1].results[0]], tensors, ""));
  return builder.Finish();
}

std::string NpusThatRun(const ir::Graph& graph, target::Target target, const Context& context) {
  std::vector<std::string> names;
  for (const target::Npu& npu : target::AllNpus()) {
    target.npu = npu;
    if (TryWholeGraph(graph, target, context).ok()) names.emplace_back(npu.name);
  }
  return names.empty() ? "no NPU could run it" : "these could run it: " + absl::StrJoin(names, ", ");
}

// Finds the first operator that is refused by itself.
Status ExplainRefusal(const tosa::Model& model, const ir::Graph& graph, const Status& refusal,
                      const target::Target& target, const Context& context) {
  for (size_t begin = 0, end = 0; begin < graph.nodes.size(); begin = end) {
    const int index = graph.nodes[begin].source_op;
    while (end < graph.nodes.size() && graph.nodes[end].source_op == index) ++end;
    if (index < 0 || graph.nodes[end - 1].operands.empty()) continue;
    MARKEB_RETURN_IF_ERROR(context.Progress("importing", static_cast<double>(begin) / graph.nodes.size()));
    const ir::Graph part = PartOfGraph(graph, begin, end);
    const Status status = TryWholeGraph(part, target, context);
    if (status.ok()) continue;
    if (!IsTargetRefusal(status)) return status;
    return Unsupported("%s cannot run on %s: %s. TOSA has no CPU fallback; %s", Describe(model, model.operators[index]),
                       target.npu.name, MessageOf(status), NpusThatRun(part, target, context));
  }
  return Unsupported("the graph cannot run on %s: %s. TOSA has no CPU fallback; %s", target.npu.name,
                     MessageOf(refusal), NpusThatRun(graph, target, context));
}

class TosaSession : public Session {
 public:
  explicit TosaSession(tosa::Model model) : model_(std::move(model)) {
    for (int input : model_.inputs) inputs_.push_back(ShellTensor(model_.tensors[input]));
    for (int output : model_.outputs) outputs_.push_back(ShellTensor(model_.tensors[output]));
  }

  const std::vector<tflite::Tensor>& inputs() const override { return inputs_; }
  const std::vector<tflite::Tensor>& outputs() const override { return outputs_; }
  const std::vector<Hazard>& hazards() const override { return no_hazards_; }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    if (!probe_.on_result) return reference::RunTosa(model_, inputs, context);
    return reference::RunTosa(model_, inputs, context, [&](int step, ByteSpan result) {
      probe_.on_result(0, step, ShellTensor(model_.tensors[model_.operators[step].output]), result);
    });
  }

  void Attach(Probe probe) override { probe_ = std::move(probe); }

  std::vector<Layer> layers() const override {
    using tosa::Code;
    std::vector<Layer> layers = DescribeLayers({.subgraphs = {ShellOf(model_)}});
    for (size_t i = 0; i < layers.size(); ++i) {
      const tosa::Operator& op = model_.operators[i];
      const Code code = op.code;
      const bool is_convolution = code == Code::kConv2d || code == Code::kConv3d || code == Code::kDepthwiseConv2d ||
                                  code == Code::kTransposeConv2d;
      const bool reduces = code <= Code::kTransposeConv2d || (code >= Code::kReduceAll && code <= Code::kReduceSum);
      const bool moves = (code >= Code::kConcat && code <= Code::kScatter) || code == Code::kIdentity;
      layers[i].role = moves                              ? LayerRole::kMoves
                       : reduces || code == Code::kResize ? LayerRole::kMixes
                                                          : LayerRole::kPointwise;
      const auto is_parameter = [&](int input) {
        return model_.tensors[input].data && model_.tensors[input].Elements() > 1;
      };
      layers[i].has_parameters = is_convolution || std::ranges::any_of(op.inputs, is_parameter);
      if (code == Code::kGather && model_.tensors[op.inputs[0]].data) {
        const tosa::Tensor& table = model_.tensors[op.inputs[0]];
        MakeEmbedding(*table.data, table.shape.back() * SizeOf(StorageOf(table.type)), layers[i]);
      }
      if (!is_convolution) continue;
      const tosa::Tensor& filter = model_.tensors[op.inputs[1]];
      layers[i].weights = filter.Elements();
      layers[i].work += WorkOfFilter(layers[i]);
      layers[i].taps = filter.Elements() / filter.shape.back() / filter.shape[code == Code::kDepthwiseConv2d ? 2 : 0];
    }
    return layers;
  }

  std::vector<std::optional<ValueRange>> InputRanges() const override {
    std::vector<std::optional<ValueRange>> ranges;
    ranges.reserve(model_.inputs.size());
    for (const int input : model_.inputs) ranges.push_back(RangeOf(input));
    return ranges;
  }

 private:
  // Shifts, divisors and indices are defined for few values.
  std::optional<ValueRange> RangeOf(int tensor) const {
    using tosa::Code;
    if (model_.tensors[tensor].type == tosa::Type::kInt4) return ValueRange{-7, 7};
    for (const tosa::Operator& op : model_.operators) {
      if (op.inputs.size() < 2 || op.inputs[1] != tensor) continue;
      const tosa::Tensor& data = model_.tensors[op.inputs[0]];
      if (op.code == Code::kIntdiv) return ValueRange{1, 100};
      if (op.code == Code::kGather || op.code == Code::kScatter) {
        return ValueRange{0, static_cast<double>(data.shape[1] - 1)};
      }
      if (op.code == Code::kArithmeticRightShift || op.code == Code::kLogicalLeftShift ||
          op.code == Code::kLogicalRightShift) {
        return ValueRange{0, static_cast<double>(8 * SizeOf(StorageOf(data.type)) - 1)};
      }
    }
    return std::nullopt;
  }

  const tosa::Model model_;
  std::vector<tflite::Tensor> inputs_;
  std::vector<tflite::Tensor> outputs_;
  const std::vector<Hazard> no_hazards_;
  Probe probe_;
};

}  // namespace

StatusOr<Model> LoadTosaModel(ByteSpan file) {
  MARKEB_ASSIGN_OR_RETURN(tosa::Model source, tosa::ReadModel(file));
  Model model = {.format = Format::kTosa};
  model.file = model.tflite.Keep(Bytes(file.begin(), file.end()));
  const tflite::Subgraph& shell = model.tflite.subgraphs.emplace_back(ShellOf(source));
  model.inputs = DescribeTensors(shell, shell.inputs);
  model.outputs = DescribeTensors(shell, shell.outputs);
  model.tosa = std::make_shared<const tosa::Model>(std::move(source));
  return model;
}

StatusOr<tflite::ImportedSubgraph> ImportTosaGraph(const Model& model, const target::Target& target,
                                                   const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, tosa::Import(*model.tosa, context));
  // The whole graph is tried first, because a neighbour can make an operator possible: a RESCALE narrows a wide sum.
  const Status status = TryWholeGraph(graph, target, context);
  if (IsTargetRefusal(status)) return ExplainRefusal(*model.tosa, graph, status, target, context);
  MARKEB_RETURN_IF_ERROR(status);
  return tflite::ImportedSubgraph{std::move(graph), std::vector<std::string>(model.tosa->operators.size())};
}

StatusOr<std::unique_ptr<Session>> OpenTosaSession(ByteSpan file, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(tosa::Model model, tosa::ReadModel(file, context));
  return std::unique_ptr<Session>(std::make_unique<TosaSession>(std::move(model)));
}

}  // namespace markeb::driver
