#include "formats/tosa/session.h"

#include <algorithm>
#include <functional>

#include "formats/tosa/file/outline.h"
#include "formats/tosa/reference/run.h"

namespace markeb::tosa {
namespace {

model::LayerRole RoleOf(Code code) {
  if ((code >= Code::kConcat && code <= Code::kScatter) || code == Code::kIdentity || code >= Code::kVariable)
    return model::LayerRole::kMoves;
  const bool reduces = code <= Code::kTransposeConv2d || (code >= Code::kReduceAll && code <= Code::kReduceSum);
  return reduces || code == Code::kResize ? model::LayerRole::kMixes : model::LayerRole::kPointwise;
}

void CompleteLayer(const Model& model, const Operator& op, model::Layer& layer) {
  const bool is_convolution = op.code == Code::kConv2d || op.code == Code::kConv3d ||
                              op.code == Code::kDepthwiseConv2d || op.code == Code::kTransposeConv2d;
  const auto is_parameter = [&](int input) { return model.tensors[input].data && model.tensors[input].Elements() > 1; };
  const auto varying = std::ranges::find_if(op.inputs, [&](int input) { return !model.tensors[input].data; });
  layer.role = RoleOf(op.code);
  layer.has_parameters = is_convolution || std::ranges::any_of(op.inputs, is_parameter);
  layer.work = varying == op.inputs.end() ? 0 : model.tensors[*varying].Elements();
  if (op.code == Code::kGather && model.tensors[op.inputs[0]].data) {
    const Tensor& table = model.tensors[op.inputs[0]];
    MakeEmbedding(*table.data, table.shape.back() * SizeOf(StorageOf(table.type)), layer);
  }
  if (!is_convolution) return;
  const Tensor& filter = model.tensors[op.inputs[1]];
  layer.weights = filter.Elements();
  layer.work += WorkOfFilter(layer);
  layer.taps = filter.Elements() / filter.shape.back() / filter.shape[op.code == Code::kDepthwiseConv2d ? 2 : 0];
}

class TosaSession final : public model::Session {
 public:
  // The kernels know no state, so each variable is one more input and one more output for them.
  explicit TosaSession(Model model)
      : model_(std::move(model)), outline_(OutlineOf(model_)), interface_(InterfaceOf(outline_)) {
    for (const Variable& variable : model_.variables) {
      model_.inputs.push_back(variable.first);
      model_.outputs.push_back(variable.last);
      state_.push_back(*variable.initial);
    }
  }

  const std::vector<model::Tensor>& inputs() const override { return interface_.inputs; }
  const std::vector<model::Tensor>& outputs() const override { return interface_.outputs; }
  bool has_state() const override { return !state_.empty(); }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    std::vector<ByteSpan> given(inputs.begin(), inputs.end());
    given.insert(given.end(), state_.begin(), state_.end());
    std::function<void(int, ByteSpan)> report;
    if (probe_.on_result || probe_.on_tensor) report = std::bind_front(&TosaSession::ReportResult, this);
    MARKEB_ASSIGN_OR_RETURN(std::vector<Bytes> results, reference::RunTosa(model_, given, context, report));
    for (size_t i = state_.size(); i-- > 0; results.pop_back()) {
      state_[i] = std::move(results.back());
      ReportTensor(model_.variables[i].first, state_[i]);
    }
    return results;
  }

  std::vector<model::Layer> layers() const override {
    std::vector<model::Layer> layers;
    const auto complete = [&](int step, model::Layer& layer) { CompleteLayer(model_, model_.operators[step], layer); };
    model::AppendLayers(outline_, 0, complete, layers);
    return layers;
  }

  std::vector<std::optional<model::ValueRange>> InputRanges() const override {
    std::vector<std::optional<model::ValueRange>> ranges;
    ranges.reserve(outline_.inputs.size());
    for (const int input : outline_.inputs) ranges.push_back(RangeOf(input));
    return ranges;
  }

 private:
  void ReportTensor(int index, ByteSpan data) const {
    if (probe_.on_tensor) probe_.on_tensor(outline_.tensors[index].name, outline_.tensors[index], data);
  }

  void ReportResult(int step, ByteSpan result) const {
    const int output = model_.operators[step].output;
    if (probe_.on_result) probe_.on_result(0, step, static_cast<int>(outline_.tensors[output].ElementBytes()), result);
    ReportTensor(output, result);
  }

  // Shifts, divisors and indices are defined for few values.
  std::optional<model::ValueRange> RangeOf(int tensor) const {
    if (model_.tensors[tensor].type == Type::kInt4) return model::ValueRange{-7, 7};
    for (const Operator& op : model_.operators) {
      if (op.inputs.size() < 2 || op.inputs[1] != tensor) continue;
      const Tensor& data = model_.tensors[op.inputs[0]];
      if (op.code == Code::kIntdiv) return model::ValueRange{1, 100};
      if (op.code == Code::kGather || op.code == Code::kScatter) {
        return model::ValueRange{0, static_cast<double>(data.shape[1] - 1)};
      }
      if (op.code == Code::kArithmeticRightShift || op.code == Code::kLogicalLeftShift ||
          op.code == Code::kLogicalRightShift) {
        return model::ValueRange{0, static_cast<double>(8 * SizeOf(StorageOf(data.type)) - 1)};
      }
    }
    return std::nullopt;
  }

  Model model_;
  const model::Subgraph outline_;
  const model::Interface interface_;
  std::vector<Bytes> state_;
};

}  // namespace

std::unique_ptr<model::Session> OpenSession(Model model) { return std::make_unique<TosaSession>(std::move(model)); }

}  // namespace markeb::tosa
