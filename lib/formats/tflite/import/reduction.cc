// Operators that reduce axes, and SOFTMAX, which is built on two reductions.
#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/tflite/import/curves.h"
#include "formats/tflite/import/operators.h"

namespace markeb::tflite {
namespace {

constexpr DataType kWord = DataType::kInt32;

StatusOr<Dims> ReducedAxes(const Site& site) {
  MARKEB_ASSIGN_OR_RETURN(Dims axes, site.Parameter(1, "axes"));
  if (site.input().shape.empty()) return Dims{};
  for (int64_t& axis : axes) axis = static_cast<int64_t>(NormalAxis(axis, site.input().rank()));
  return axes;
}

// Reduces `x`, or only applies the stage if the axes all have size 1.
Status WriteReduction(Site& site, const Dims& axes, ir::Reduce reduce) {
  const DataType element = ElementOf(site.output());
  const ValueId x = site.Read();
  if (site.input().ElementCount() > site.output().ElementCount()) {
    return site.Write(site.AddReduce(x, axes, std::move(reduce), element));
  }
  if (reduce.function != Function::kSumPool) return site.Write(x);
  return site.Write(site.AddConvert(x, {reduce.input_zero_point, std::move(reduce.stage)}, element));
}

// [1,H,W,C]. The steps that touch one value for each row see it as [1,H,1,W], so W should fill the channel lanes.
Dims SoftmaxImage(const Dims& shape) {
  const int64_t depth = shape.back();
  const int64_t rows = Product(shape) / depth;
  if (shape.size() == 4 && shape[0] == 1 && shape[1] > 1 && shape[2] >= 16) return shape;
  const auto lanes = [&](int64_t width) { return rows / width * RoundUp(width, 16); };
  int64_t best = 1;
  for (int64_t width = 2; width <= 64; ++width) {
    if (rows % width == 0 && lanes(width) <= lanes(best)) best = width;
  }
  if (best < 8 && rows <= 4096) best = rows;
  return {1, rows / best, best, depth};
}

class SoftmaxImport {
 public:
  explicit SoftmaxImport(Site& site)
      : site_(site),
        image_(SoftmaxImage(site.input().shape)),
        x_(site.AddReshape(site.Read(), image_)),
        top_(site.AddReduce(x_, {3}, {Function::kMaxPool}, site.element(x_))) {}

  static constexpr int kSumBits = 12;
  static constexpr int64_t kLargestByteTerm = int64_t{1} << (31 - kSumBits);

  // `scale` takes differences to 26 fraction bits.
  ValueId FromBytes(Scale scale) {
    const std::vector<int32_t> exps =
        Tabulate(DataType::kInt8, kWord, [&](int32_t q) { return SoftmaxExp(q - 127, scale); });
    // On a large input, looking the terms up by themselves is faster, and no 32-bit map outlives the sums.
    const bool large = Product(image_) >= 4096;
    ValueId exp = large ? ValueId{} : Exp(exps);
    const ValueId terms = large ? Exp(SumTerms(exps)) : Op(Function::kShiftRight, exp, kSumBits);
    const ValueId total = RowSums(WithShortRows(terms, kLargestByteTerm));
    const ValueId zeros = site_.AddUnary(total, {Function::kCountLeadingZeros}, kWord);
    ValueId inverse = Reciprocal(Op(Function::kShiftLeft, total, Op(Function::kSub, zeros, 1)));

    const Affine output = AffineOf(site_.output());
    const int64_t unshifted = 43 - 8 * SizeOf(output.type);
    ValueId shift;
    if (SizeOf(output.type) > 1 || image_[3] < 512) {
      shift = Op(Function::kSub, unshifted, zeros);
    } else {
      // A sum of 512 or more needs a shift above 31, and makes every output 0. Zero the reciprocal instead.
      shift = Widen(ir::AddPlain(site_, Function::kSub, unshifted, zeros, DataType::kInt8, {.max = 31}));
      const ValueId small = ir::AddPlain(site_, Function::kSub, zeros, 3, DataType::kInt8, {.min = 0, .max = 1});
      inverse = Op(Function::kMul, inverse, Widen(small));
    }
    if (large) exp = Exp(exps);
    const ValueId product = Op(Function::kMul, exp, ForEachRow(inverse), 30);
    const auto least = static_cast<int32_t>(MinOf(output.type));
    if (SizeOf(output.type) == 1) {
      return ir::AddPlain(site_, Function::kShiftRight, product, ForEachRow(shift), output.type, {.zero_point = least});
    }
    return ir::AddPlain(site_, Function::kAdd, Op(Function::kShiftRight, product, ForEachRow(shift)), least,
                        output.type);
  }

  // `scale` takes differences from [-10, 0] to [-65535, 0].
  ValueId FromWords(Scale scale) {
    constexpr DataType kHalf = DataType::kInt16;
    const Affine unit{kHalf, 2.0f / 65535, 0};
    const OutputStage exps{.lookup = Lookup::kInt16,
                           .table = SampleTable({kHalf, 10.0f / 65535, 32767}, unit,
                                                [](float x) { return static_cast<float>(std::exp(double{x})); })};
    const OutputStage inverses{
        .scale = {1, 14},
        .lookup = Lookup::kInt16,
        .table = SampleTable({kHalf, 1.0f / 65535, -32768}, unit, [](float x) { return 1 / (1 + x); })};

    const ValueId scaled = ir::AddPlain(site_, Function::kMul, Op(Function::kSub, x_, top_), scale.multiplier, kWord,
                                        {{1, scale.shift}, Rounding::kDouble});
    const ValueId exp = ir::AddPlain(site_, Function::kAdd, scaled, 32767, kHalf, exps);
    const ValueId total = RowSums(exp);
    const ValueId zeros = site_.AddUnary(total, {Function::kCountLeadingZeros}, kWord);
    const ValueId normal = Op(Function::kShiftLeft, total, Op(Function::kSub, zeros, 1));
    const ValueId inverse = ir::AddPlain(site_, Function::kSub, normal, 3 << 29, kHalf, inverses);
    const ValueId shift = Op(Function::kSub, 31, zeros);
    const ValueId product = Op(Function::kMul, exp, ForEachRow(inverse));
    return ir::AddPlain(site_, Function::kShiftRight, product, ForEachRow(shift), kHalf, {.min = 0});
  }

 private:
  template <typename Lhs, typename Rhs>
  ValueId Op(Function function, Lhs lhs, Rhs rhs, int32_t shift = 0) {
    return ir::AddPlain(site_, function, lhs, rhs, kWord, {.scale = {1, shift}});
  }
  ValueId Widen(ValueId x) { return site_.AddConvert(x, {}, kWord); }
  ValueId ForEachRow(ValueId x) { return site_.AddReshape(x, {1, image_[1], image_[2], 1}); }
  ValueId RowSums(ValueId x) {
    return site_.AddReshape(site_.AddPool(x, {Function::kDepthSum}, kWord), {1, image_[1], 1, image_[2]});
  }

  // Rows whose sums fit 32 bits, and are those of `terms` up to 512. From there on every 8-bit output is 0.
  ValueId WithShortRows(ValueId terms, int64_t largest_term) {
    constexpr int64_t kEnough = 512 * kLargestByteTerm;
    const int64_t depth = site_.shape(terms)[3];
    const int64_t most = INT32_MAX / largest_term;
    if (depth <= most) return terms;
    std::vector<ValueId> sums;
    for (int64_t first = 0; first < depth; first += most) {
      const ValueId part = site_.AddAxisSlice(terms, 3, first, std::min(most, depth - first));
      sums.push_back(site_.AddPool(part, {Function::kDepthSum}, kWord));
    }
    const ValueId joined = site_.AddConcat(std::move(sums), 3);
    return WithShortRows(site_.AddConvert(joined, {.stage = {.max = kEnough}}, kWord), kEnough);
  }

  ValueId Exp(std::vector<int32_t> table) {
    return ir::AddPlain(site_, Function::kSub, x_, top_, kWord,
                        {.zero_point = 127, .lookup = Lookup::kInt8ToInt32, .table = std::move(table)});
  }

  static std::vector<int32_t> SumTerms(std::vector<int32_t> exps) {
    for (int32_t& exp : exps) exp = static_cast<int32_t>(Rescale(exp, {1, kSumBits}, Rounding::kNatural));
    return exps;
  }

  // From 31 fraction bits in [0.5, 1) to 29. The result is at most 2^30, so its products fit 32 bits.
  ValueId Reciprocal(ValueId x) {
    ValueId guess = Op(Function::kAdd, Op(Function::kMul, x, kNewtonSlope, 31), kNewtonBias);
    for (int step = 0; step < kNewtonSteps; ++step) {
      const ValueId error = Op(Function::kSub, 1 << 29, Op(Function::kMul, guess, x, 31));
      guess = Op(Function::kAdd, guess, Op(Function::kMul, Op(Function::kMul, guess, error, 31), 4));
    }
    return guess;
  }

  Site& site_;
  const Dims image_;
  const ValueId x_;
  const ValueId top_;
};

}  // namespace

Status ImportMeanOrSum(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  const Affine input = AffineOf(site.input());
  const Affine output = AffineOf(site.output());
  if (input.type == kWord) return WriteReduction(site, axes, {Function::kSumPool});
  const int64_t count = site.input().ElementCount() / site.output().ElementCount();
  const double real = double{input.scale} / output.scale;
  OutputStage stage = site.StageFor(real, output);
  int32_t extra = 0;
  if (site.op.code == Builtin::kMean && count > 1) {
    const Scale scale = site.ScaleFor(real);
    extra = std::min(static_cast<int32_t>(std::bit_width(static_cast<uint64_t>(count))) - 1, 62 - scale.shift);
    stage.scale = {static_cast<uint32_t>((int64_t{scale.multiplier} << extra) / count), scale.shift + extra};
    stage.rounding = Rounding::kDouble;
  }
  site.RequireHeadroom(std::ldexp(real, -extra), count * (MinOf(input.type) - input.zero_point),
                       count * (MaxOf(input.type) - input.zero_point));
  return WriteReduction(site, axes, {Function::kSumPool, input.zero_point, std::move(stage)});
}

Status ImportExtreme(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  if (SizeOf(ElementOf(site.input())) < 4 && site.input().type != TensorType::kBool &&
      AffineOf(site.input()) != AffineOf(site.output())) {
    return Unsupported("its input and output must have the same quantisation; put a QUANTIZE after it");
  }
  const bool least = site.op.code == Builtin::kReduceMin || site.op.code == Builtin::kReduceAll;
  return WriteReduction(site, axes, {least ? Function::kMinPool : Function::kMaxPool});
}

Status ImportArgExtreme(Site& site) {
  MARKEB_ASSIGN_OR_RETURN(const Dims axes, ReducedAxes(site));
  ValueId x = site.Read();
  const DataType type = site.element(x);
  const Tensor& output = site.output();
  if (site.input().shape[axes[0]] == 1) {
    return site.Write(site.AddBroadcast(site.AddScalar(ElementOf(output), 0, output.shape.size()), output.shape));
  }
  if (site.op.code == Builtin::kArgMin) x = ir::AddPlain(site, Function::kSub, MinOf(type) + MaxOf(type), x, type);
  return site.Write(site.AddReduce(x, axes, {Function::kArgMaxPool}, ElementOf(output)));
}

Status ImportSoftmax(Site& site) {
  const Affine input = AffineOf(site.input());
  const Affine output = AffineOf(site.output());
  const bool wide = input.type == DataType::kInt16;
  // The kernels always span the output's range, and reject a file that says otherwise.
  const Affine wanted{SizeOf(output.type) == 1 ? input.type : output.type,
                      1.0f / static_cast<float>(wide ? 32768 : 1 << (8 * SizeOf(output.type))),
                      wide ? 0 : static_cast<int32_t>(MinOf(output.type))};
  if (output.type != wanted.type || (input.type == DataType::kUint8 && output.type != input.type) ||
      output.zero_point != wanted.zero_point || std::abs(output.scale / wanted.scale - 1) > 1e-3) {
    return Unsupported("its output has the scale %g and zero point %d; quantise it like its input, with %g and %d",
                       output.scale, output.zero_point, wanted.scale, wanted.zero_point);
  }
  if (site.input().shape.empty()) return Unsupported("its input is a scalar; give it an axis");
  const double real = double{site.options.beta} * input.scale;
  if (!(real > 0x1p-26) || (wide && real >= 4)) {
    return Unsupported("beta times its input scale is %g, beyond the kernel's range; calibrate the model again", real);
  }
  if (SizeOf(output.type) > 1) {
    site.RequireHeadroom(0, 0, site.input().shape.back() * (wide ? INT16_MAX : SoftmaxImport::kLargestByteTerm));
  }
  SoftmaxImport softmax(site);
  if (wide) return site.Write(softmax.FromWords(ScaleOf(real / (10.0 / 65535))));
  return site.Write(softmax.FromBytes(ScaleOf(std::min(real * 0x1p26, 0x1p31 - 1))));
}

}  // namespace markeb::tflite
