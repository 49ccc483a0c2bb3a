#include "formats/tflite/runtime/layers.h"

#include <algorithm>

#include "formats/tflite/file/outline.h"
#include "formats/tflite/runtime/filter_reach.h"

namespace markeb::tflite {
namespace {

using model::Layer;
using model::LayerRole;

LayerRole RoleOf(Builtin code) {
  using enum Builtin;
  // clang-format off
  switch (code) {
    case kReshape: case kSqueeze: case kExpandDims: case kTranspose: case kReverseV2: case kSlice: case kStridedSlice:
    case kSplit: case kSplitV: case kUnpack: case kConcatenation: case kPack: case kPad: case kPadv2: case kMirrorPad:
    case kTile: case kBroadcastTo: case kGather: case kGatherNd: case kScatterNd: case kEmbeddingLookup:
    case kDepthToSpace: case kSpaceToDepth: case kBatchToSpaceNd: case kSpaceToBatchNd: case kResizeNearestNeighbor:
    case kDynamicUpdateSlice: case kFill: case kZerosLike: case kShape: case kRank: case kIf: case kWhile:
    case kCallOnce: case kVarHandle: case kReadVariable: case kAssignVariable:
      return LayerRole::kMoves;
    case kConv2d: case kDepthwiseConv2d: case kTransposeConv: case kConv3d: case kFullyConnected: case kBatchMatmul:
    case kAveragePool2d: case kMaxPool2d: case kL2Pool2d: case kResizeBilinear: case kMean: case kSum: case kReduceMax:
    case kReduceMin: case kReduceProd: case kReduceAny: case kReduceAll: case kArgMax: case kArgMin: case kSoftmax:
    case kLogSoftmax: case kL2Normalization: case kCumsum: case kSvdf: case kUnidirectionalSequenceLstm: case kCustom:
      return LayerRole::kMixes;
    default:
      return LayerRole::kPointwise;
  }
  // clang-format on
}

void DescribeFilter(const Subgraph& subgraph, const Operator& op, Layer& layer) {
  using enum Builtin;
  const bool has_window = op.code == kConv2d || op.code == kDepthwiseConv2d || op.code == kTransposeConv;
  const bool is_dense = op.code == kFullyConnected || op.code == kSvdf || op.code == kUnidirectionalSequenceLstm;
  if ((!has_window && !is_dense) || op.input(1) == kNoTensor) return;
  const Tensor& filter = subgraph.tensors[op.inputs[1]];
  layer.weights = filter.ElementCount();
  if (has_window && filter.rank() == 4) layer.taps = filter.shape[1] * filter.shape[2];
}

void DescribeEmbedding(const Subgraph& subgraph, const Operator& op, Layer& layer) {
  const int table_index = op.input(op.code == Builtin::kEmbeddingLookup ? 1 : 0);
  if ((op.code != Builtin::kGather && op.code != Builtin::kEmbeddingLookup) || table_index == kNoTensor) return;
  const Tensor& table = subgraph.tensors[table_index];
  // A lookup that dequantises gives no row as it is.
  if (!table.is_constant || op.outputs.empty() || subgraph.tensors[op.outputs[0]].type != table.type) return;
  const int64_t axis = op.code == Builtin::kGather ? op.options.axis : 0;
  int64_t row_bytes = layer.element_bytes;
  for (int64_t inner = std::max<int64_t>(axis < 0 ? axis + table.rank() : axis, 0) + 1; inner < table.rank(); ++inner)
    row_bytes *= table.shape[inner];
  model::MakeEmbedding(table.data, row_bytes, layer);
}

int64_t WorkOf(const Subgraph& subgraph, const Operator& op, const Layer& layer) {
  using enum Builtin;
  constexpr int64_t kTermsPerWork = 6;
  if (layer.weights > 0) return model::WorkOfFilter(layer);
  if (layer.role != LayerRole::kMixes || op.input(0) == kNoTensor) return 0;
  const Tensor& input = subgraph.tensors[op.inputs[0]];
  int64_t terms = 0;  // For each result.
  if (op.code == kAveragePool2d || op.code == kMaxPool2d) terms = int64_t{op.options.filter_h} * op.options.filter_w;
  if (op.code == kBatchMatmul && input.rank() >= 2) terms = input.shape[input.rank() - (op.options.adj_x ? 2 : 1)];
  return input.ElementCount() + std::min(terms, input.ElementCount()) * layer.elements / kTermsPerWork;
}

// Some forms of an operator do less, or more, than its kind says.
LayerRole RoleOf(const Subgraph& subgraph, const Operator& op) {
  using enum Builtin;
  if (op.outputs.empty() || op.input(0) == kNoTensor) return RoleOf(op.code);
  const Tensor& input = subgraph.tensors[op.inputs[0]];
  const Tensor& result = subgraph.tensors[op.outputs[0]];
  const auto rescales = [&](int piece) {
    return piece != kNoTensor && subgraph.tensors[piece].quantization != result.quantization;
  };
  if (op.code == kConcatenation && std::any_of(op.inputs.begin(), op.inputs.end(), rescales))
    return LayerRole::kPointwise;
  const bool is_pool = op.code == kAveragePool2d || op.code == kMaxPool2d;
  const bool keeps_shape = op.code == kMean || op.code == kSum || op.code == kReduceMax || op.code == kReduceMin ||
                           op.code == kResizeBilinear;
  const bool spreads_one_pixel =
      op.code == kResizeBilinear && input.rank() == 4 && input.shape[1] * input.shape[2] == 1;
  if ((is_pool && op.options.filter_h == 1 && op.options.filter_w == 1) || spreads_one_pixel ||
      (keeps_shape && input.ElementCount() == result.ElementCount())) {
    return LayerRole::kPointwise;
  }
  return RoleOf(op.code);
}

}  // namespace

std::vector<Layer> DescribeLayers(const Model& model) {
  std::vector<Layer> layers;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const Subgraph& subgraph = model.subgraphs[s];
    const auto is_parameter = [&](int input) {
      return input != kNoTensor && subgraph.tensors[input].is_constant &&
             !subgraph.tensors[input].quantization.scales.empty();
    };
    const auto complete = [&](int step, Layer& layer) {
      const Operator& op = subgraph.operators[step];
      layer.role = layer.element_bytes == 0 ? LayerRole::kMoves : RoleOf(subgraph, op);
      layer.is_state = op.code == Builtin::kReadVariable;
      layer.is_independent =
          !layer.is_state && CalleesOf(op).empty() && (layer.is_independent || IgnoresItsInput(subgraph, op));
      DescribeFilter(subgraph, op, layer);
      DescribeEmbedding(subgraph, op, layer);
      layer.has_parameters = layer.weights > 0 || std::ranges::any_of(op.inputs, is_parameter);
      layer.work = WorkOf(subgraph, op, layer);
    };
    model::AppendLayers(OutlineOf(subgraph), s, complete, layers);
  }
  return layers;
}

}  // namespace markeb::tflite
