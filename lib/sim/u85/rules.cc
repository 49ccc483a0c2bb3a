// The limits of the U85, its buffers, and the rules of chains and kept accumulators.
#include "sim/rules.h"

#include <algorithm>

#include "sim/footprint.h"
#include "support/math.h"

namespace markeb::sim::u85 {
namespace {

using enum Fault;
using enum Function;

bool UsesMacArray(Function f) { return !IsElementwise(f) && !IsResize(f); }
bool Transposes(StoreOrder order) { return order > StoreOrder::kHwc && order < StoreOrder::kReverseH; }

bool HasMicroBlock(const target::Npu& npu, const Hwc& micro) {
  const int64_t area = micro.h * micro.w;
  return area == npu.micro_block.h * npu.micro_block.w || micro.c == 16;
}

bool SuitsMicroBlock(const target::Npu& npu, const Kernel& kernel) {
  const Function f = kernel.function;
  const int64_t depth = kernel.blocking.micro_block.c;
  const bool idle = kernel.variant == Variant::kNoInput && kernel.ofm.storage == Storage::kAbsent;
  if (npu.macs == 512 || IsElementwise(f) || idle) return true;
  if (npu.macs > 512) return f == kConvolution || (f == kMatMul) == (depth != 16);
  if (IsResize(f)) return true;
  const int64_t size = SizeOf(kernel.ifm.type);
  if (!MixesChannels(f)) return depth == (size == 1 || kernel.variant == Variant::kNoInput ? 16 : 8);
  const bool pointwise = kernel.window.y.taps * kernel.window.x.taps == 1 && !kernel.blocking.part_kernel_first;
  return depth == 8 || (f == kConvolution && pointwise && size == 2);
}

// The input buffer is handed out in units of this height, width and depth in bytes.
Hwc InputUnit(const target::Npu& npu, const Hwc& micro, int64_t pass_bytes) {
  const int step = pass_bytes <= 16 ? 0 : (pass_bytes <= 32 ? 1 : 2);
  if (npu.macs == 128) return step == 0 ? Hwc{1, 2, 16} : Hwc{1, 1, 32};
  // Each doubling of the depth halves the area.
  constexpr Hwc kSquare[] = {{4, 4}, {2, 4}, {2, 2}, {1, 2}, {1, 1}};
  constexpr Hwc kFlat[] = {{4, 4}, {2, 4}, {1, 4}, {1, 2}, {1, 1}};
  const int first = npu.macs == 2048 ? 0 : (npu.macs == 1024 ? 1 : 2);
  Hwc unit = (micro.h == 1 && micro.w == 4 ? kFlat : kSquare)[first + step];
  unit.c = 16 << step;
  return unit;
}

void CheckBuffers(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const Hwc& block = kernel.blocking.block;
  const int64_t accumulator_bytes = block.h * block.w * RoundUp(block.c, 16) * (kernel.wide_accumulator ? 8 : 4);
  r.Require(accumulator_bytes <= 64 * npu.macs, kBlock, "the block's accumulators take %d bytes of %d",
            accumulator_bytes, 64 * npu.macs);
  if (kernel.variant == Variant::kNoInput) return;
  const int64_t size = SizeOf(kernel.ifm.type);
  const int64_t pass = MixesChannels(kernel.function) ? u85::PassDepth(npu, kernel) : block.c;
  const Hwc unit = InputUnit(npu, kernel.blocking.micro_block, pass * size);
  const auto side = [](int64_t outputs, const WindowAxis& axis, int64_t inputs, int64_t multiple) {
    return RoundUp(std::min((outputs - 1) * axis.stride + std::min(axis.Extent(), kSubKernelSize), inputs), multiple);
  };
  const Hwc& input = kernel.ifm.shape;
  const int64_t input_bytes = side(block.h, kernel.window.y, input.h, unit.h) *
                              side(block.w, kernel.window.x, input.w, unit.w) *
                              RoundUp(std::min(pass, input.c) * size, unit.c);
  const int64_t capacity = npu.macs == 128 ? 8192 : (npu.macs == 2048 ? 32768 : 16384);
  r.Require(input_bytes <= capacity, kBlock, "the block's input takes %d bytes of %d", input_bytes, capacity);
}

void CheckBlock(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  const Hwc& block = kernel.blocking.block;
  const Hwc& micro = kernel.blocking.micro_block;
  r.Require(HasMicroBlock(npu, micro) && SuitsMicroBlock(npu, kernel), kBlock,
            "this operation cannot use the micro-block %dx%dx%d", micro.h, micro.w, micro.c);
  const bool convolves = kernel.function == kConvolution || kernel.function == kMatMul;
  const bool covers = block.c >= kernel.shape.c && block.c % micro.c == 0;
  r.Require(covers || (block.c % 16 == 0 && (!convolves || block.c % micro.c == 0)), kBlock,
            "a block depth of %d does not suit a micro-block depth of %d", block.c, micro.c);
  if (IsResize(kernel.function)) {
    const int64_t slot_columns = npu.macs / (16 * SizeOf(kernel.ifm.type));
    const ResizeAxis& x = kernel.resize_x;
    r.Require(block.h == 1 && block.c <= 16 && (block.w - 1) * x.denominator <= (slot_columns - 2) * x.numerator,
              kBlock, "a resize cannot use the block %dx%dx%d", block.h, block.w, block.c);
    return;
  }
  r.Require(block.h % micro.h == 0 && block.w % micro.w == 0, kBlock,
            "the block %dx%d is no multiple of the micro-block %dx%d", block.h, block.w, micro.h, micro.w);
  if (UsesMacArray(kernel.function)) CheckBuffers(npu, kernel, r);
}

void CheckStoreOrder(const Kernel& kernel, Recorder& r) {
  const StoreOrder order = kernel.order;
  if (order == StoreOrder::kHwc) return;
  bool allowed = kernel.ofm.storage != Storage::kChained && kernel.ofm.type != DataType::kInt64;
  if (IsElementwise(kernel.function)) allowed &= order == StoreOrder::kHcw || order == StoreOrder::kChw;
  if (IsResize(kernel.function)) allowed &= !Transposes(order);
  r.Require(allowed, kLimit, "this operation cannot transpose or reverse its output in this way");
  const Hwc block = StoredShape(kernel.blocking.block, order);
  const bool bricks = kernel.ofm.layout == Layout::kBricks;
  r.Require(!Transposes(order) || (std::max(block.h, block.w) <= 128 && (!bricks || block.c % 16 == 0)), kBlock,
            "the block becomes %dx%dx%d when it is transposed", block.h, block.w, block.c);
  if (order == StoreOrder::kReverseC && kernel.shape.c % std::max<int64_t>(16, kernel.blocking.micro_block.c) != 0) {
    r.Require(!bricks && block.c <= 16, kBlock, "reversing %d channels needs NHWC and a block depth of at most 16",
              kernel.shape.c);
  }
}

void CheckInputTypes(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const DataType in = kernel.ifm.type;
  const bool narrow = SizeOf(in) == 1 || in == DataType::kInt16;
  const bool takes_wide = f == kMaxPool || f == kMinPool || f == kDepthSum;
  const bool allowed =
      f == kDiv ? in == DataType::kInt32 : narrow || IsElementwise(f) || (takes_wide && in == DataType::kInt32);
  r.Require(allowed, kLimit, "this operation cannot read %s", NameOf(in));
  r.Require(f != kMatMul || SizeOf(kernel.ifm2.type) == SizeOf(in), kLimit,
            "IFM2's weights differ in size from the IFM");
  r.Require(kernel.ifm.storage != Storage::kScalar || kernel.ifm2.storage != Storage::kScalar, kLimit,
            "both operands are scalars");
  for (const FeatureMap* map : {&kernel.ifm, &kernel.ifm2}) {
    const int32_t zero = map->zero_point;
    const bool free = SizeOf(map->type) == 1 && zero >= MinOf(map->type) && zero <= MaxOf(map->type);
    const bool offset_binary = map->type == DataType::kUint16 && zero == 32768;
    r.Require(zero == 0 || ((free || offset_binary) && !IsResize(f)), kLimit,
              "this input of %s cannot have the zero point %d", NameOf(map->type), zero);
    r.Require(map->scalar >= MinOf(map->type) && map->scalar <= MaxOf(map->type), kUnknownBehaviour,
              "the scalar %d is no %s", map->scalar, NameOf(map->type));
  }
}

bool IsOneOver(const Scaling& scaling, int64_t count) {
  const uint64_t quotient = (uint64_t{1} << scaling.shift) / count;
  return scaling.multiplier >= quotient && scaling.multiplier <= quotient + (quotient >> 28);
}

void CheckOutputStage(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const Activation& activation = kernel.activation;
  const int32_t zero = kernel.ofm.zero_point;
  const bool zero_fits = IsSigned(activation.index_type) ? zero >= -128 && zero <= 127 : zero <= 255 || zero == 32768;
  r.Require(zero_fits && (f != kDiv || zero == 0), kLimit, "the output cannot have the zero point %d", zero);
  r.Require(kernel.ofm.type != DataType::kInt64 || (!IsElementwise(f) && kernel.ofm.in_memory()), kLimit,
            "this operation cannot have a 64-bit output");
  r.Require(!kernel.per_channel || (UsesMacArray(f) && f != kAveragePool && f != kDepthSum), kLimit,
            "this operation needs a global scale");
  for (const Scaling* scaling : {&kernel.ofm_scaling, &kernel.ifm_scaling, &kernel.ifm2_scaling}) {
    r.Expect(scaling->rounding != RoundMode::kDoubleUp && scaling->rounding != RoundMode::kTowardsZero,
             kUnknownBehaviour, "no known stream has the rounding mode %d", static_cast<int>(scaling->rounding));
  }
  r.Expect(
      !kernel.wide_accumulator || kernel.per_channel || !UsesMacArray(f) || kernel.ofm_scaling.multiplier < 1 << 15,
      kUnknownBehaviour, "a global multiplier for 48-bit accumulators has more than 15 bits");
  r.Require(f != kAveragePool || IsOneOver(kernel.ofm_scaling, 1) ||
                IsOneOver(kernel.ofm_scaling, kernel.window.y.taps * kernel.window.x.taps),
            kUnknownBehaviour, "AVERAGE has a scale that is neither 1 nor its own reciprocal");
  r.Require(f != kArgMaxPool || (kernel.ofm_scaling.multiplier == 1 && kernel.ofm_scaling.shift == 16 &&
                                 kernel.ofm_scaling.rounding == RoundMode::kFloor && !kernel.per_channel),
            kUnknownBehaviour, "ARGMAX keeps some of the low 16 bits of its accumulators");
  r.Expect(f < kEqual || f == kAbs || kernel.ofm_scaling.multiplier == uint64_t{1} << kernel.ofm_scaling.shift,
           kUnknownBehaviour, "no known stream scales the result of a comparison or a bitwise operation");
  if (activation.lookup == Lookup::kNone) return;
  r.Require(activation.entry_type == kernel.ofm.type, kLimit, "a table of %s is stored as %s",
            NameOf(activation.entry_type), NameOf(kernel.ofm.type));
  const bool saturates = activation.lookup == Lookup::kTanh || activation.lookup == Lookup::kSigmoid;
  // Streams that run on boards have this, so it is not unknown.
  r.Expect(saturates || (activation.clamps && activation.min >= MinOf(activation.index_type) &&
                         activation.max <= MaxOf(activation.index_type)),
           kLimit, "no clamp keeps the table's index in range");
}

void CheckMacOperation(const Kernel& kernel, Recorder& r) {
  const Function f = kernel.function;
  const int64_t height = kernel.window.y.Extent();
  const int64_t width = kernel.window.x.Extent();
  bool fits = HasWeights(f) || (height <= 256 && height * width <= 65536) || width == 1;
  if (f == kAveragePool) fits = std::max(height, width) <= kSubKernelSize;
  if (f == kMatMul) fits = height * width == 1;
  if (f == kArgMaxPool) fits = height * width <= 32768 && (kernel.variant == Variant::kAlongY ? width : height) == 1;
  r.Require(fits, kLimit, "a kernel of %dx%d is too large for this operation", height, width);
  const int64_t records = RoundUp(kernel.shape.c, std::max<int64_t>(16, kernel.blocking.micro_block.c));
  r.Expect(!kernel.per_channel || kernel.scales[0].size_bytes >= kScaleRecordBytes * records, kUnknownBehaviour,
           "the scales are not padded to %d records", records);

  r.Require(f != kDepthSum || !kernel.wide_accumulator, kLimit, "REDUCE_SUM cannot use 48-bit accumulators");
  r.Require(f == kConvolution || kernel.weight_format == target::WeightFormat{}, kLimit,
            "only a convolution can have fast or sparse weights");
  r.Require(kernel.variant != Variant::kNoInput || kernel.ofm.storage != Storage::kChained, kChain,
            "POOL NONE cannot start a chain");
  if (kernel.accumulator_input == AccumulatorInput::kIfm2) {
    const DataType type = kernel.wide_accumulator ? DataType::kInt64 : DataType::kInt32;
    r.Require(kernel.ifm2.type == type, kLimit, "these accumulators load from %s only", NameOf(type));
  }
}

bool IsOneBlock(const Kernel& kernel) {
  const Hwc& block = kernel.blocking.block;
  return kernel.shape.h <= block.h && kernel.shape.w <= block.w && kernel.shape.c <= block.c;
}

}  // namespace

int64_t PassDepth(const target::Npu& npu, const Kernel& kernel) {
  if (kernel.blocking.part_kernel_first) return 16;
  if (kernel.weight_format.sparse) return SizeOf(kernel.ifm.type) == 1 ? 128 : 64;
  return SizeOf(kernel.ifm.type) == 4 || (npu.macs <= 256 && kernel.blocking.micro_block.c == 16) ? 32 : 64;
}

void CheckKernelRules(const target::Npu& npu, const Kernel& kernel, Recorder& r) {
  CheckBlock(npu, kernel, r);
  CheckStoreOrder(kernel, r);
  CheckInputTypes(kernel, r);
  if (kernel.ofm.storage != Storage::kAbsent) CheckOutputStage(kernel, r);
  if (UsesMacArray(kernel.function)) CheckMacOperation(kernel, r);
  r.Expect(kernel.variant != Variant::kAlongY && kernel.variant != Variant::kReplicate, kUnknownBehaviour,
           "no known stream has ARGMAX_Y or REPLICATE");
  for (const FeatureMap* map : {&kernel.ifm, &kernel.ifm2, &kernel.ofm}) {
    r.Expect(map->tile_count == 0 || map->tiles[0].columns.size() == map->shape.w, kUnknownBehaviour,
             "no known stream has tiles side by side");
    r.Expect(map->stride_y >= 0 && map->stride_x >= 0, kUnknownBehaviour, "no known stream has negative strides");
  }
}

void CheckChain(std::span<const Kernel> links, Recorder& r) {
  struct Buffer {
    const FeatureMap* content = nullptr;
    const Kernel* reader = nullptr;
  };
  std::array<Buffer, 3> buffers;
  int memory_inputs = 0;
  const Kernel& first = links.front();
  for (const Kernel& link : links) {
    for (const FeatureMap* input : {&link.ifm, &link.ifm2}) {
      memory_inputs += input->in_memory() ? 1 : 0;
      if (input->storage != Storage::kChained) continue;
      Buffer& buffer = buffers[input->region];
      r.Require(buffer.content != nullptr && buffer.content->type == input->type, kChain,
                "chaining buffer %d holds no %s", input->region, NameOf(input->type));
      r.Require(buffer.reader == nullptr || buffer.reader == &link, kUnknownBehaviour,
                "two links read chaining buffer %d", input->region);
      buffer.reader = &link;
    }
    if (links.size() == 1) return;
    r.Require(IsElementwise(link.function) || (&link == &first && !IsResize(link.function)), kChain,
              "this operation cannot be link %d of a chain", &link - &first);
    r.Require(link.shape == first.shape && link.blocking.block == first.blocking.block &&
                  link.blocking.micro_block == first.blocking.micro_block,
              kChain, "the links of a chain differ in size, block or micro-block");
    r.Require(link.order == StoreOrder::kHwc, kChain, "a chain transposes or reverses");
    if (link.ofm.storage == Storage::kChained) buffers[link.ofm.region] = {&link.ofm};
  }
  r.Require(memory_inputs <= 3, kChain, "a chain reads %d maps from memory; the most is 3", memory_inputs);
  for (const Buffer& buffer : buffers) {
    r.Require(buffer.content == nullptr || buffer.reader != nullptr, kChain, "nothing reads a chained result");
  }
}

void CheckKeptAccumulators(const Kernel* previous, const Kernel& kernel, Recorder& r) {
  if (!r.Require(previous != nullptr, kChain, "there are no accumulators to keep")) return;
  const target::Blocking& before = previous->blocking;
  const target::Blocking& now = kernel.blocking;
  r.Require(IsOneBlock(*previous) && IsOneBlock(kernel), kChain, "accumulators can be kept for one block only");
  r.Require(previous->shape == kernel.shape && before.block.h == now.block.h && before.block.w == now.block.w &&
                before.micro_block == now.micro_block && previous->wide_accumulator == kernel.wide_accumulator,
            kChain, "kept accumulators change their size, block, micro-block or width");
  r.Require(previous->ofm.storage == Storage::kAbsent, kUnknownBehaviour, "accumulators are kept after being output");
}

}  // namespace markeb::sim::u85
