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

StatusOr<ValueId> AddConvolution(Site& site, ValueId x, const Window& window) {
  const bool depthwise = site.op.code == Builtin::kDepthwiseConv2d;
  const Affine input = AffineOf(site.input());
  const FilterSource source{site.op.input(1),
                            site.op.input(2),
                            depthwise ? WeightOrder::kDepthwise : WeightOrder::kOutputFirst,
                            input,
                            AffineOf(site.output()),
                            PrecisionOf(site, input.type, site.op.input(2))};
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(site, source));
  const int64_t groups = depthwise ? 1 : site.input().shape[3] / filter->input_depth;
  return site.AddConv(x, {window, groups, depthwise, input.zero_point, std::move(filter), FilterStage(site, source)},
                      source.output.type);
}

Status ImportConvolution(Site& site) {
  const Dims& weights = site.input(1).shape;
  const Window window = WindowOver(site.input().shape, weights[1], weights[2], site.options);
  MARKEB_ASSIGN_OR_RETURN(const ValueId result, AddConvolution(site, site.Read(), window));
  return site.Write(result);
}

Status ImportTransposeConv(Site& site) {
  const Affine input = AffineOf(site.input(2));
  const FilterSource source{site.op.input(1),          site.op.input(3),
                            WeightOrder::kOutputFirst, input,
                            AffineOf(site.output()),   PrecisionOf(site, input.type, site.op.input(3))};
  MARKEB_ASSIGN_OR_RETURN(std::shared_ptr<const Filter> filter, ReadFilter(site, source));
  // The padding is that of the convolution which this one undoes.
  const Dims& result = site.output().shape;
  Window window = WindowOver(result, filter->height, filter->width, site.options);
  window.y.pad_after = 0;
  window.x.pad_after = 0;
  const ir::TransposeConv op{window, input.zero_point, std::move(filter), FilterStage(site, source)};
  return site.Write(site.Add(op, {site.Read(2)}, {source.output.type, result}));
}

// Both pools work on the stored integers.
Status ImportPool(Site& site) {
  ir::Pool pool{site.op.code == Builtin::kMaxPool2d ? Function::kMaxPool : Function::kAveragePool,
                WindowOver(site.input().shape, site.options.filter_h, site.options.filter_w, site.options)};
  if (site.options.activation != Activation::kNone) {
    MARKEB_RETURN_IF_ERROR(CheckQuantized(site.output()));
    pool.stage = site.StageFor(1, AffineOf(site.output()), site.options.activation);
    pool.stage.zero_point = 0;
  }
  return site.Write(site.AddPool(site.Read(), std::move(pool), ElementOf(site.output())));
}

}  // namespace markeb::tflite
