#include "driver/layer.h"

#include <algorithm>

#include "driver/dead_layers.h"
#include "report/text.h"

namespace markeb::driver {
namespace {

using tflite::Builtin;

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

void DescribeFilter(const tflite::Subgraph& subgraph, const tflite::Operator& op, Layer& layer) {
  using enum Builtin;
  const bool has_window = op.code == kConv2d || op.code == kDepthwiseConv2d || op.code == kTransposeConv;
  const bool is_dense = op.code == kFullyConnected || op.code == kSvdf || op.code == kUnidirectionalSequenceLstm;
  if ((!has_window && !is_dense) || op.input(1) == tflite::kNoTensor) return;
  const tflite::Tensor& filter = subgraph.tensors[op.inputs[1]];
  layer.weights = filter.ElementCount();
  if (has_window && filter.rank() == 4) layer.taps = filter.shape[1] * filter.shape[2];
}

void DescribeEmbedding(const tflite::Subgraph& subgraph, const tflite::Operator& op, Layer& layer) {
  const int table_index = op.input(op.code == Builtin::kEmbeddingLookup ? 1 : 0);
  if ((op.code != Builtin::kGather && op.code != Builtin::kEmbeddingLookup) || table_index == tflite::kNoTensor) return;
  const tflite::Tensor& table = subgraph.tensors[table_index];
  // A lookup that dequantises gives no row as it is.
  if (!table.is_constant || op.outputs.empty() || subgraph.tensors[op.outputs[0]].type != table.type) return;
  const int64_t axis = op.code == Builtin::kGather ? op.options.axis : 0;
  int64_t row_bytes = layer.element_bytes;
  for (int64_t inner = std::max<int64_t>(axis < 0 ? axis + table.rank() : axis, 0) + 1; inner < table.rank(); ++inner)
    row_bytes *= table.shape[inner];
  MakeEmbedding(table.data, row_bytes, layer);
}

int64_t WorkOf(const tflite::Subgraph& subgraph, const tflite::Operator& op, const Layer& layer) {
  using enum Builtin;
  constexpr int64_t kTermsPerWork = 6;
  if (layer.weights > 0) return WorkOfFilter(layer);
  if (layer.role != LayerRole::kMixes || op.input(0) == tflite::kNoTensor) return 0;
  const tflite::Tensor& input = subgraph.tensors[op.inputs[0]];
  int64_t terms = 0;  // For each result.
  if (op.code == kAveragePool2d || op.code == kMaxPool2d) terms = int64_t{op.options.filter_h} * op.options.filter_w;
  if (op.code == kBatchMatmul && input.rank() >= 2) terms = input.shape[input.rank() - (op.options.adj_x ? 2 : 1)];
  return input.ElementCount() + std::min(terms, input.ElementCount()) * layer.elements / kTermsPerWork;
}

// Some forms of an operator do less, or more, than its kind says.
LayerRole RoleOf(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  using enum Builtin;
  if (op.outputs.empty() || op.input(0) == tflite::kNoTensor) return RoleOf(op.code);
  const tflite::Tensor& input = subgraph.tensors[op.inputs[0]];
  const tflite::Tensor& result = subgraph.tensors[op.outputs[0]];
  const auto rescales = [&](int piece) {
    return piece != tflite::kNoTensor && subgraph.tensors[piece].quantization != result.quantization;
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

int64_t WorkOfFilter(const Layer& layer) {
  constexpr int64_t kProductsPerWork = 40;
  return layer.weights + layer.weights * (layer.elements / layer.depth) / kProductsPerWork;
}

void MakeEmbedding(ByteSpan table, int64_t row_bytes, Layer& layer) {
  if (layer.is_independent || row_bytes < 1 || std::ssize(table) % row_bytes != 0) return;
  layer.role = LayerRole::kPointwise;
  layer.embedding = table;
  layer.row_bytes = row_bytes;
}

std::vector<Layer> DescribeLayers(const tflite::Model& model) {
  std::vector<Layer> layers;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    const tflite::Subgraph& subgraph = model.subgraphs[s];
    std::vector<int> writers(subgraph.tensors.size(), -1);
    for (const tflite::Operator& op : subgraph.operators) {
      Layer layer = {.subgraph = s,
                     .index = op.source_index,
                     .kind = report::Printable(op.Name()),
                     .role = RoleOf(subgraph, op),
                     .is_output = op.outputs.empty(),
                     .is_state = op.code == Builtin::kReadVariable};
      for (const int input : op.inputs) {
        if (input != tflite::kNoTensor && writers[input] >= 0) layer.producers.push_back(writers[input]);
      }
      const auto is_settled = [&](int input) {
        if (input == tflite::kNoTensor) return true;
        // A variable that only this operator uses follows from its other inputs.
        const tflite::Tensor& tensor = subgraph.tensors[input];
        return writers[input] >= 0 ? layers[writers[input]].is_independent : tensor.is_constant || tensor.is_variable;
      };
      layer.is_independent =
          !layer.is_state && tflite::CalleesOf(op).empty() &&
          (std::all_of(op.inputs.begin(), op.inputs.end(), is_settled) || IgnoresItsInput(subgraph, op));
      for (const int output : op.outputs) writers[output] = static_cast<int>(layers.size());
      if (!op.outputs.empty()) {
        const tflite::Tensor& result = subgraph.tensors[op.outputs[0]];
        layer.name = report::Printable(result.name);
        layer.elements = std::max<int64_t>(result.ElementCount(), 1);
        layer.depth = result.shape.empty() || result.is_dynamic ? 1 : std::max<int64_t>(result.shape.back(), 1);
        layer.element_bytes = result.type == tflite::TensorType::kResource ? 0 : tflite::BitsOf(result.type) / 8;
      }
      if (layer.element_bytes == 0) layer.role = LayerRole::kMoves;
      DescribeFilter(subgraph, op, layer);
      DescribeEmbedding(subgraph, op, layer);
      const auto is_parameter = [&](int input) {
        return input != tflite::kNoTensor && subgraph.tensors[input].is_constant &&
               !subgraph.tensors[input].quantization.scales.empty();
      };
      layer.has_parameters = layer.weights > 0 || std::ranges::any_of(op.inputs, is_parameter);
      layer.work = WorkOf(subgraph, op, layer);
      layers.push_back(std::move(layer));
    }
    for (const int output : subgraph.outputs) {
      if (writers[output] >= 0) layers[writers[output]].is_output = true;
    }
  }
  return layers;
}

}  // namespace markeb::driver
