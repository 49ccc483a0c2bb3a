// Operators that slide a window over an image.
#include <algorithm>

#include "formats/tflite/import/filter.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

WindowAxis PaddedAxis(int64_t size, WindowAxis axis, Padding padding) {
  if (padding == Padding::kValid) return axis;
  const int64_t total = std::max<int64_t>((CeilDiv(size, axis.stride) - 1) * axis.stride + axis.Extent() - size, 0);
  axis.pad_before = total / 2;
  axis.pad_after = total - axis.pad_before;
  return axis;
}

Window WindowOver(const Dims& image, int64_t height, int64_t width, const Options& options) {
  return {PaddedAxis(image[1], {height, options.stride_h, options.dilation_h}, options.padding),
          PaddedAxis(image[2], {width, options.stride_w, options.dilation_w}, options.padding)};
}

}  // namespace

StatusOr<ValueId> AddConvolution(PartBuilder& part, ValueId x, const Window& window) {
  const bool depthwise = part.op.code == Builtin::kDepthwiseConv2d;
  const Affine input = AffineOf(part.input());
  const FilterSource source{part.op.input(1),
                            part.op.input(2),
                            depthwise ? WeightOrder::kDepthwise : WeightOrder::kOutputFirst,
                            input,
                            AffineOf(part.output()),
                            PrecisionOf(part, input.type, part.op.input(2))};
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(part, source));
  const int64_t groups = depthwise ? 1 : part.input().shape[3] / filter->input_depth;
  return part.AddConv(x, {window, groups, depthwise, input.zero_point, std::move(filter), FilterStage(part, source)},
                      source.output.type);
}

Status ImportConvolution(PartBuilder& part) {
  const Dims& weights = part.input(1).shape;
  const Window window = WindowOver(part.input().shape, weights[1], weights[2], part.options);
  MARKEB_ASSIGN_OR_RETURN(const ValueId result, AddConvolution(part, part.Read(), window));
  return part.Write(result);
}

Status ImportTransposeConv(PartBuilder& part) {
  const Affine input = AffineOf(part.input(2));
  const FilterSource source{part.op.input(1),          part.op.input(3),
                            WeightOrder::kOutputFirst, input,
                            AffineOf(part.output()),   PrecisionOf(part, input.type, part.op.input(3))};
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(part, source));
  // The padding is that of the convolution which this one undoes.
  const Dims& result = part.output().shape;
  Window window = WindowOver(result, filter->height, filter->width, part.options);
  window.y.pad_after = 0;
  window.x.pad_after = 0;
  const ir::TransposeConv op{window, input.zero_point, std::move(filter), FilterStage(part, source)};
  return part.Write(part.Add(op, {part.Read(2)}, {source.output.type, result}));
}

// Both pools work on the stored integers.
Status ImportPool(PartBuilder& part) {
  ir::Pool pool{part.op.code == Builtin::kMaxPool2d ? Function::kMaxPool : Function::kAveragePool,
                WindowOver(part.input().shape, part.options.filter_h, part.options.filter_w, part.options)};
  if (part.options.activation != Activation::kNone) {
    MARKEB_RETURN_IF_ERROR(CheckQuantized(part.output()));
    pool.stage = part.StageFor(1, AffineOf(part.output()), part.options.activation);
    pool.stage.zero_point = 0;
  }
  return part.Write(part.AddPool(part.Read(), std::move(pool), ElementOf(part.output())));
}

}  // namespace markeb::tflite
