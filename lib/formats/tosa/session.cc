#include "formats/tosa/session.h"

#include <algorithm>

#include "formats/tosa/file/outline.h"
#include "formats/tosa/reference/run.h"

namespace markeb::tosa {
namespace {

model::LayerRole RoleOf(Code code) {
  if ((code >= Code::kConcat && code <= Code::kScatter) || code == Code::kIdentity) return model::LayerRole::kMoves;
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
  explicit TosaSession(Model model) : model_(std::move(model)), interface_(InterfaceOf(OutlineOf(model_))) {}

  const std::vector<model::Tensor>& inputs() const override { return interface_.inputs; }
  const std::vector<model::Tensor>& outputs() const override { return interface_.outputs; }

  StatusOr<std::vector<Bytes>> Invoke(std::span<const ByteSpan> inputs, const Context& context) override {
    if (!probe_.on_result) return reference::RunTosa(model_, inputs, context);
    return reference::RunTosa(model_, inputs, context, [&](int step, ByteSpan result) {
      const Type type = model_.tensors[model_.operators[step].output].type;
      probe_.on_result(0, step, static_cast<int>(SizeOf(StorageOf(type))), result);
    });
  }

  std::vector<model::Layer> layers() const override {
    std::vector<model::Layer> layers;
    const auto complete = [&](int step, model::Layer& layer) { CompleteLayer(model_, model_.operators[step], layer); };
    model::AppendLayers(OutlineOf(model_), 0, complete, layers);
    return layers;
  }

  std::vector<std::optional<model::ValueRange>> InputRanges() const override {
    std::vector<std::optional<model::ValueRange>> ranges;
    ranges.reserve(model_.inputs.size());
    for (const int input : model_.inputs) ranges.push_back(RangeOf(input));
    return ranges;
  }

 private:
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

  const Model model_;
  const model::Interface interface_;
};

}  // namespace

std::unique_ptr<model::Session> OpenSession(Model model) { return std::make_unique<TosaSession>(std::move(model)); }

}  // namespace markeb::tosa
