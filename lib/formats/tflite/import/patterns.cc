#include "formats/tflite/import/patterns.h"

#include <algorithm>

#include "formats/tflite/import/float_table.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

// SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND are one dilated convolution.

Status ImportDilatedConvolution(PartBuilder& part, std::span<const int> operators) {
  for (int index : operators) MARKEB_RETURN_IF_ERROR(CheckOperator(part.subgraph, part.subgraph.operators[index]));
  const Operator& spread = part.subgraph.operators[operators[0]];
  const Operator& gather = part.subgraph.operators[operators[2]];
  const auto values = [&](int tensor) { return part.subgraph.tensors[tensor].Integers().value_or(Dims{}); };
  const Dims block = values(spread.inputs[1]);
  const Dims pads = values(spread.inputs[2]);
  const Dims crops = values(gather.inputs[2]);
  const Options& options = part.options;
  if (block.size() != 2 || block != values(gather.inputs[1]) || pads.size() != 4 || crops.size() != 4 ||
      options.padding != Padding::kValid || options.stride_h != 1 || options.stride_w != 1) {
    return Unsupported("the three operators are no dilated convolution");
  }
  ValueId x = part.ReadTensor(spread.inputs[0]);
  Window window{{part.input(1).shape[1], 1, options.dilation_h * block[0]},
                {part.input(1).shape[2], 1, options.dilation_w * block[1]}};
  for (size_t i = 0; i < 2; ++i) {
    // Cropping a result cancels padding, and after that rows of the input.
    const int64_t before = pads[2 * i] - crops[2 * i];
    const int64_t after = pads[2 * i + 1] - crops[2 * i + 1];
    WindowAxis& axis = i == 0 ? window.y : window.x;
    axis.pad_before = std::max<int64_t>(before, 0);
    axis.pad_after = std::max<int64_t>(after, 0);
    const int64_t size = part.shape(x)[i + 1] + (before - axis.pad_before) + (after - axis.pad_after);
    if (size < 1) return Unsupported("the result reads only padding");
    x = part.AddAxisSlice(x, i + 1, axis.pad_before - before, size);
  }
  MARKEB_ASSIGN_OR_RETURN(const ValueId result, AddConvolution(part, x, window));
  return part.WriteTensor(result, gather.outputs[0]);
}

std::optional<Pattern> FindDilatedConvolution(const Subgraph& subgraph, const TensorUses& uses, int last) {
  const auto sole_source = [&](int index) {
    const int tensor = index < 0 ? kNoTensor : subgraph.operators[index].input(0);
    return tensor != kNoTensor && uses.reads[tensor] == 1 ? uses.writer[tensor] : -1;
  };
  const int middle = sole_source(last);
  const int first = sole_source(middle);
  if (first < 0 || subgraph.operators[first].code != Builtin::kSpaceToBatchNd) return std::nullopt;
  const Builtin code = subgraph.operators[middle].code;
  if (code != Builtin::kConv2d && code != Builtin::kDepthwiseConv2d) return std::nullopt;
  return Pattern{{first, middle, last}, middle, ImportDilatedConvolution};
}

}  // namespace

TensorUses::TensorUses(const Subgraph& subgraph)
    : writer(subgraph.tensors.size(), -1), reads(subgraph.tensors.size(), 0) {
  for (size_t index = 0; index < subgraph.operators.size(); ++index) {
    for (int tensor : subgraph.operators[index].inputs) {
      if (tensor != kNoTensor) ++reads[tensor];
    }
    for (int tensor : subgraph.operators[index].outputs) {
      if (tensor != kNoTensor) writer[tensor] = static_cast<int>(index);
    }
  }
  for (int tensor : subgraph.outputs) ++reads[tensor];
}

std::optional<Pattern> FindPattern(const Subgraph& subgraph, const TensorUses& uses, int last) {
  const Builtin code = subgraph.operators[last].code;
  if (code == Builtin::kBatchToSpaceNd) return FindDilatedConvolution(subgraph, uses, last);
  return FindFloatTable(subgraph, uses, last);
}

}  // namespace markeb::tflite
