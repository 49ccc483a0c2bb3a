// The limits of the U55 and U65, and the division of their SHRAM.
#include "sim/rules.h"

#include <algorithm>

#include "support/math.h"

namespace markeb::sim::u55 {
namespace {

using enum Fault;
using enum Function;

constexpr int64_t kOutputBanks = 2;
constexpr int64_t kTableBanks = 2;

// Buffers are whole multiples of these many banks.
struct Granules {
  int64_t input;
  int64_t wide_input;
  int64_t accumulator;
  int64_t wide_accumulator;
};

Granules GranulesOf(const target::Npu& npu) {
  if (npu.macs >= 256) return {8, 16, 16, 20};
  return npu.macs == 128 ? Granules{4, 8, 8, 12} : Granules{2, 4, 4, npu.macs == 64 ? 8 : 4};
}

int64_t DoubleBufferBanks(int64_t block_bytes, int64_t granule) {
  return RoundUp(2 * CeilDiv(block_bytes, isa::u55::kBankBytes), granule);
}

int64_t InputBanks(const target::Npu& npu, const Kernel& kernel) {
  const Upscale upscale = kernel.window.upscale;
  const auto side = [&](int64_t block, const WindowAxis& axis, int64_t micro) {
    const int64_t span = (block - 1) * axis.stride + std::min(axis.Extent(), kSubKernelSize);
    return RoundUp(upscale == Upscale::kNone ? span : CeilDiv(span + (upscale == Upscale::kNearest ? 1 : 0), 2), micro);
  };
  const Hwc& block = kernel.blocking.block;
  const int64_t depth = MixesChannels(kernel.function) ? u55::PassDepth(kernel) : block.c;
  const int64_t size = SizeOf(kernel.ifm.type);
  const Granules granules = GranulesOf(npu);
  return DoubleBufferBanks(side(block.h, kernel.window.y, npu.micro_block.h) *
                               side(block.w, kernel.window.x, npu.micro_block.w) * RoundUp(depth * size, 8),
                           size == 4 ? granules.wide_input : granules.input);
}

int64_t AccumulatorBanks(const target::Npu& npu, const Kernel& kernel, int64_t rows) {
  const Hwc& block = kernel.blocking.block;
  const int64_t count = rows * block.w * RoundUp(block.c, 8);
  const Granules granules = GranulesOf(npu);
  return kernel.wide_accumulator ? DoubleBufferBanks(5 * count, granules.wide_accumulator)
                                 : DoubleBufferBanks(4 * count, granules.accumulator);
}

// An OFM of one row needs one row of accumulators, but the last stripe of a taller one may keep the others' layout.
int64_t AccumulatorStart(const target::Npu& npu, const Kernel& kernel, int64_t top) {
  const int64_t whole_block = top - AccumulatorBanks(npu, kernel, kernel.blocking.block.h);
  const bool one_row = kernel.shape.h == 1 && kernel.window.y.taps == 1 && npu.micro_block.h == 2;
  return one_row && kernel.u55.accumulator_start != whole_block ? top - AccumulatorBanks(npu, kernel, 1) : whole_block;
}

void CheckShram(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const bool spares_tables = kernel.activation.table.size_bytes > 0 || !npu.TablesShareShram();
  const int64_t top = npu.shram_banks - (spares_tables ? kTableBanks : 0);
  const int64_t banks = InputBanks(npu, kernel);
  const bool elementwise = IsElementwise(kernel.function);
  const int64_t input_end = elementwise ? top : kOutputBanks + banks;
  const int64_t accumulator_start = elementwise ? top : AccumulatorStart(npu, kernel, top);
  const U55Settings& set = kernel.u55;
  r.Require(kOutputBanks + banks <= accumulator_start, kBlock,
            "the block needs %d banks for input and %d for accumulators, but there are %d", banks,
            top - accumulator_start, top - kOutputBanks);
  // Vela sometimes gives the input banks that nothing else uses.
  const bool is_only_roomy = set.accumulator_start == accumulator_start && set.input_end > input_end &&
                             set.input_end <= accumulator_start && set.input_end % 2 == 0;
  r.Require(set.input_end == input_end && set.accumulator_start == accumulator_start,
            is_only_roomy ? kUnknownBehaviour : kShramLayout,
            "IFM_IB_END is %d and AB_START %d; they must be %d and %d", set.input_end, set.accumulator_start, input_end,
            accumulator_start);
  if (!kernel.ifm2.in_memory()) return;
  const bool placed = set.ifm2_start == kOutputBanks + banks;
  const bool fits = kOutputBanks + 2 * banks <= top;
  if (kernel.ifm2.shape.Elements() == 1 && set.ifm2_start >= kOutputBanks + banks && set.ifm2_start < top) {
    // Arm's compiler sizes the block as if such an operand were a scalar.
    r.Expect(placed && fits, kShramLayout, "an IFM2 of one element has fewer than the IFM's %d banks", banks);
    return;
  }
  r.Require(placed, kShramLayout, "IFM2_IB_START is %d; it must be %d", set.ifm2_start, kOutputBanks + banks);
  r.Require(fits, kBlock, "the block needs %d banks for each input, but there are %d", banks, top - kOutputBanks);
}

void CheckBlockShape(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const Hwc& block = kernel.blocking.block;
  const Hwc& micro = npu.micro_block;
  r.Require(block.h % micro.h == 0 && block.w % micro.w == 0 && block.c % micro.c == 0, kBlock,
            "the block %dx%dx%d is no multiple of the micro-block %dx%dx%d", block.h, block.w, block.c, micro.h,
            micro.w, micro.c);
  r.Require(block.c >= kernel.shape.c || block.c % kBrickDepth == 0, kBlock,
            "the block's depth %d is less than the OFM's, so it must be a multiple of 16", block.c);
  r.Expect(kernel.window.upscale == Upscale::kNone || (block.h % 2 == 0 && block.w % 2 == 0), kBlock,
           "the block is %dx%d; with upscaling its sides should be even", block.h, block.w);
}

void CheckKernelSize(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const WindowAxis& y = kernel.window.y;
  const WindowAxis& x = kernel.window.x;
  const bool fits = f == kAveragePool ? std::max(y.Extent(), x.Extent()) <= kSubKernelSize
                    : HasWeights(f)   ? y.Extent() <= 64 && y.Extent() * x.Extent() <= 4096
                                      : y.Extent() <= 256 && y.Extent() * x.Extent() <= 65536;
  r.Require(fits, kLimit, "a kernel of %dx%d is too large for this operation", y.Extent(), x.Extent());
  if (f == kAveragePool || HasWeights(f)) {
    const int64_t before = HasWeights(f) ? 31 : 3;
    const int64_t after = before + (HasWeights(f) || kernel.window.upscale == Upscale::kNone ? 1 : 4);
    r.Require(std::max(y.pad_before, x.pad_before) <= before && std::max(y.pad_after, x.pad_after) <= after, kLimit,
              "this operation can pad by %d before and %d after at most", before, after);
  }
  const bool takes_copies = f == kAveragePool || f == kSumPool || f == kDepthwise;
  r.Require(kernel.window.upscale != Upscale::kNearest || takes_copies, kUnknownBehaviour,
            "upscaling by copies is known only for AVERAGE and depthwise");
  r.Require(kernel.window.upscale != Upscale::kZeros || f == kConvolution, kUnknownBehaviour,
            "upscaling by zeros is known only for a convolution");
}

void CheckTypes(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const DataType in = kernel.ifm.type;
  const DataType out = kernel.ofm.type;
  const bool wide = in == DataType::kInt32;
  r.Require(in != DataType::kUint16 && out != DataType::kUint16, kUnknownBehaviour, "uint16 data");
  const bool needs_wide = f == kCountLeadingZeros || f == kShiftLeft || f == kShiftRight;
  const bool takes_wide = needs_wide || f == kDepthSum || f == kMul || f == kAdd || f == kSub;
  const bool selects = f == kMin || f == kMax || f == kAbs;
  r.Require(wide ? takes_wide || selects : !needs_wide, kLimit, "this operation cannot read %s", NameOf(in));
  r.Expect(!wide || !selects, kLimit, "MIN, MAX, ABS and LRELU are not documented for 32-bit data");
  const bool is_copy = f == kSumPool && kernel.window.y.taps * kernel.window.x.taps == 1;
  const bool keeps_type =
      selects || f == kCountLeadingZeros || f == kShiftLeft || (IsPool(f) && f != kDepthSum && !is_copy);
  r.Expect(!keeps_type || in == out, kLimit, "this operation is not documented to turn %s into %s", NameOf(in),
           NameOf(out));
  r.Require(!wide || kernel.ifm2.storage != Storage::kScalar, kUnknownBehaviour, "a scalar in a 32-bit operation");
}

void CheckZeroPoints(const Kernel& kernel, Recorder& r) {
  for (const FeatureMap* map : {&kernel.ifm, &kernel.ifm2}) {
    const auto in_range = [&](int64_t value) { return value >= MinOf(map->type) && value <= MaxOf(map->type); };
    r.Require(SizeOf(map->type) == 4 ? map->zero_point == 0 : in_range(map->zero_point), kUnknownBehaviour,
              "an input of %s has the zero point %d", NameOf(map->type), map->zero_point);
    r.Require(in_range(map->scalar), kUnknownBehaviour, "the scalar %d is no %s", map->scalar, NameOf(map->type));
  }
  r.Expect(kernel.function != kAveragePool || (kernel.ifm.zero_point == 0 && kernel.ofm.zero_point == 0),
           kUnknownBehaviour, "no known stream has a padded AVERAGE with zero points");
  const Activation& activation = kernel.activation;
  // Streams that run on boards have this, so it is not unknown.
  r.Expect(activation.clamps || kernel.ofm.zero_point == 0, kLimit,
           "a 32-bit output has the zero point %d, which is ignored", kernel.ofm.zero_point);
  if (activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid) {
    r.Require(kernel.ofm.type == DataType::kInt16 && kernel.ofm.zero_point == 0, kUnknownBehaviour,
              "the built-in tanh and sigmoid are known only for an int16 output with zero point 0");
  }
  r.Expect(activation.table.size_bytes == 0 ||
               (activation.min <= MinOf(activation.index_type) && activation.max >= MaxOf(activation.index_type)),
           kUnknownBehaviour, "no known stream narrows the clamp before a table");
  r.Require(activation.lookup != Lookup::kInt8ToInt32 || activation.table.offset % activation.table.size_bytes == 0,
            kAlignment, "a table of 32-bit entries must be number 0 or 4");
}

void CheckScaling(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const bool wide_input = kernel.ifm.type == DataType::kInt32;
  const bool wide_output = !kernel.activation.clamps;
  r.Expect(!HasWeights(f) || kernel.per_channel, kUnknownBehaviour, "weights with a global scale");
  r.Expect(!IsPool(f) || !kernel.per_channel, kUnknownBehaviour, "pooling with a scale for each channel");
  for (const Scaling* scaling : {&kernel.ofm_scaling, &kernel.ifm_scaling, &kernel.ifm2_scaling}) {
    r.Expect(scaling->rounding != RoundMode::kTowardsZero, kUnknownBehaviour,
             "the direction of TRUNCATE is not certain");
  }
  if (IsPool(f)) {
    const Scaling& ignored = kernel.u55.ignored_scale;
    r.Require(ignored.multiplier == uint64_t{1} << ignored.shift, kUnknownBehaviour,
              "MAX and a padded AVERAGE have a scale other than 1");
  }
  r.Require(!IsElementwise(f) || !wide_output || kernel.ofm_scaling.multiplier == 1, kUnknownBehaviour,
            "an elementwise operation to 32 bits has the multiplier %d", kernel.ofm_scaling.multiplier);
  if ((f == kAdd || f == kSub) && (wide_input || wide_output)) {
    r.Require(kernel.ifm_scaling.IsUnit() && kernel.ifm2_scaling.IsUnit(), kUnknownBehaviour,
              "an ADD or SUB with a 32-bit side scales its operands");
  }
  r.Expect(kernel.variant != Variant::kLeakyRelu || kernel.ifm.type == DataType::kInt16, kUnknownBehaviour,
           "LRELU is known only for int16");
}

void CheckAccumulators(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const bool wide_input = kernel.ifm.type == DataType::kInt32;
  const bool narrow_only = f == kMaxPool || f == kAveragePool || (f == kDepthSum && wide_input);
  r.Require(!narrow_only || !kernel.wide_accumulator, kLimit, "this operation cannot use 40-bit accumulators");
  r.Expect(!kernel.wide_accumulator || IsElementwise(f) || (SizeOf(kernel.ifm.type) == 2 && f != kSumPool),
           kUnknownBehaviour, "no known stream has 40-bit accumulators for this operation");

  r.Require(f != kDepthSum || kernel.ifm.layout == Layout::kNhwc || (!wide_input && npu.cores == 1), kLimit,
            "REDUCE_SUM cannot read bricks of 32-bit data, or any bricks on two cores");
}

}  // namespace

int64_t PassDepth(const Kernel& kernel) {
  const int64_t depth = kernel.ifm.shape.c;
  if (SizeOf(kernel.ifm.type) == 2) return RoundUp(std::min<int64_t>(depth, 16), 4);
  return RoundUp(std::min<int64_t>(depth, kernel.blocking.part_kernel_first ? 16 : 32), 8);
}

void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  r.Require(kernel.u55.cores == npu.cores, kLimit, "PARALLEL_MODE asks for %d cores of %d", kernel.u55.cores,
            npu.cores);
  CheckKernelSize(kernel, r);
  CheckTypes(kernel, r);
  CheckZeroPoints(kernel, r);
  CheckScaling(kernel, r);
  CheckAccumulators(npu, kernel, r);
  CheckBlockShape(npu, kernel, r);
  CheckShram(npu, kernel, r);
}

}  // namespace markeb::sim::u55
