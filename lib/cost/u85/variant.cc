// Blocks and rates of the U85.
#include "cost/variant.h"

#include <array>
#include <bit>

namespace markeb::cost::u85 {
namespace {

// For 128, 256, 512, 1024 and 2048 MACs.
using PerSize = std::array<int64_t, 5>;

int SizeIndex(const target::Npu& npu) { return std::countr_zero(static_cast<unsigned>(npu.macs / 128)); }

constexpr Hwc kMicroBlocks[5][3] = {{{1, 2, 8}, {1, 1, 16}},
                                    {{2, 2, 8}, {1, 4, 8}, {1, 2, 16}},
                                    {{2, 2, 16}, {1, 4, 16}},
                                    {{2, 2, 32}, {1, 4, 32}, {2, 4, 16}},
                                    {{2, 2, 64}, {1, 4, 64}, {4, 4, 16}}};
constexpr PerSize kInputBufferBytes = {8192, 16384, 16384, 16384, 32768};
constexpr PerSize kOutputBufferBytes = {2048, 2048, 4096, 4096, 8192};
int64_t AccumulatorBytes(const target::Npu& npu) { return int64_t{64} * npu.macs; }
int64_t ChainSlotBytes(const target::Npu& npu) { return npu.macs; }

bool UsesArray(Function function) { return !IsElementwise(function) && !IsResize(function); }

// A pooling of 32- or 64-bit data other than MIN, MAX and the sum over depth loads the accumulators from IFM2, and
// counts as one of 8-bit data.
int64_t ArrayInputBytes(const Workload& workload) {
  const int64_t bytes = SizeOf(workload.ifm.type);
  return workload.function == Function::kSumPool && bytes > 2 ? 1 : bytes;
}

bool AllowsMicroBlock(const target::Npu& npu, const Workload& workload, int64_t depth, bool part_kernel_first) {
  const Function function = workload.function;
  if (IsElementwise(function) || npu.macs == 512) return true;
  if (npu.macs > 512) {
    return function == Function::kConvolution || (function == Function::kMatMul) == (depth != 16);
  }
  if (IsResize(function)) return true;
  if (!MixesChannels(function)) return depth == (ArrayInputBytes(workload) == 1 ? 16 : 8);
  const bool pointwise = workload.window.y.taps == 1 && workload.window.x.taps == 1;
  return depth == 8 ||
         (function == Function::kConvolution && pointwise && !part_kernel_first && SizeOf(workload.ifm.type) == 2);
}

std::vector<target::Blocking> Traversals(const target::Npu& npu, const Workload& workload) {
  std::vector<target::Blocking> traversals;
  traversals.reserve(6);
  for (const bool part_kernel_first : {false, true}) {
    if (part_kernel_first && workload.function != Function::kConvolution) break;
    for (const Hwc& micro_block : kMicroBlocks[SizeIndex(npu)]) {
      if (micro_block.c > 0 && AllowsMicroBlock(npu, workload, micro_block.c, part_kernel_first)) {
        traversals.push_back({.micro_block = micro_block, .part_kernel_first = part_kernel_first});
      }
    }
  }
  return traversals;
}

Hwc BlockStep(const Workload& workload, const target::Blocking& blocking) {
  if (IsResize(workload.function)) return {1, 1, 16};
  Hwc step = {blocking.micro_block.h, blocking.micro_block.w, std::max<int64_t>(16, blocking.micro_block.c)};
  if (workload.window.upscale != Upscale::kNone) step = {AlignUp(step.h, 2), AlignUp(step.w, 2), step.c};
  if (workload.ofm.layout != Layout::kBricks) return step;
  // The side that is stored as depth must fill whole bricks.
  const int64_t stored_as_depth = Stored({0, 1, 2}, workload.order).c;
  if (stored_as_depth == 0) step.h = 16;
  if (stored_as_depth == 1) step.w = 16;
  return step;
}

int64_t PassDepth(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  if (!MixesChannels(workload.function)) return blocking.block.c;
  if (blocking.part_kernel_first) return 16;
  const int64_t bytes = SizeOf(workload.ifm.type);
  if (workload.weight_format.sparse) return bytes == 1 ? 128 : 64;
  return bytes == 4 || (npu.macs <= 256 && blocking.micro_block.c == 16) ? 32 : 64;
}

// The input buffer's unit of allocation. Its depth is in bytes.
Hwc InputUnit(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  const int64_t pass_bytes = PassDepth(npu, workload, blocking) * ArrayInputBytes(workload);
  const int depth_class = pass_bytes <= 16 ? 0 : (pass_bytes <= 32 ? 1 : 2);
  const bool flat = blocking.micro_block.h == 1 && blocking.micro_block.w == 4;
  constexpr Hwc k128[3] = {{1, 2, 16}, {1, 1, 32}, {1, 1, 32}};
  constexpr Hwc kOthers[3][2][3] = {
      {{{2, 2, 16}, {1, 2, 32}, {1, 1, 64}}, {{1, 4, 16}, {1, 2, 32}, {1, 1, 64}}},
      {{{2, 4, 16}, {2, 2, 32}, {1, 2, 64}}, {{2, 4, 16}, {1, 4, 32}, {1, 2, 64}}},
      {{{4, 4, 16}, {2, 4, 32}, {2, 2, 64}}, {{4, 4, 16}, {2, 4, 32}, {1, 4, 64}}},
  };
  return npu.macs == 128 ? k128[depth_class] : kOthers[std::max(0, SizeIndex(npu) - 2)][flat][depth_class];
}

// Padding is not held, but it is counted here, so that the block also suits a stripe that has none.
int64_t HeldExtent(int64_t block, int64_t outputs, const WindowAxis& axis) {
  return std::min(InputExtent(block, axis, Upscale::kNone), (outputs - 1) * axis.stride + axis.Extent());
}

int64_t InputBytes(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking,
                   int64_t spare_rows) {
  const Hwc unit = InputUnit(npu, workload, blocking);
  const int64_t rows = HeldExtent(blocking.block.h + spare_rows, workload.ofm.shape.h, workload.window.y);
  const int64_t columns = HeldExtent(blocking.block.w, workload.ofm.shape.w, workload.window.x);
  const int64_t depth = std::min(PassDepth(npu, workload, blocking), workload.ifm.shape.c);
  return AlignUp(rows, unit.h) * AlignUp(columns, unit.w) * AlignUp(depth * ArrayInputBytes(workload), unit.c);
}

int64_t AccumulatedBytes(const Workload& workload, const Hwc& block) {
  return block.h * block.w * AlignUp(block.c, 16) * (workload.wide_accumulator ? 8 : 4);
}

bool ResizeFits(const target::Npu& npu, const Workload& workload, const Hwc& block) {
  const int64_t columns = ChainSlotBytes(npu) / (16 * SizeOf(workload.ifm.type)) - 2;
  return block.h == 1 && block.c <= 16 &&
         (block.w - 1) * workload.resize_x.denominator <= columns * workload.resize_x.numerator;
}

// No rule is known to bound an elementwise block. These are the sizes that Arm's compiler stays within.
bool ElementwiseFits(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  const Hwc& block = blocking.block;
  const Hwc& shape = workload.ofm.shape;
  const auto repeats = [&](const Access& operand) {
    return operand.in_memory && (operand.shape.h < shape.h || operand.shape.c < shape.c);
  };
  const bool broadcast = repeats(workload.ifm) || (workload.ifm2 && repeats(*workload.ifm2));
  const int64_t row_bytes = block.w * block.c * SizeOf(broadcast ? workload.ifm.type : workload.ofm.type);
  const Hwc step = BlockStep(workload, blocking);
  if (block.w <= step.w && block.c <= step.c) return true;
  return row_bytes <= (broadcast ? ChainSlotBytes(npu) : kOutputBufferBytes[SizeIndex(npu)]);
}

bool Fits(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  const Hwc& block = blocking.block;
  const Hwc stored = Stored(block, workload.order);
  if (stored.h > 128 || stored.w > 128) return false;
  if (workload.order == StoreOrder::kReverseC && block.c > 16) return false;
  if (IsResize(workload.function)) return ResizeFits(npu, workload, block);
  if (IsElementwise(workload.function)) return ElementwiseFits(npu, workload, blocking);
  return AccumulatedBytes(workload, block) <= AccumulatorBytes(npu) &&
         InputBytes(npu, workload, blocking, 0) <= kInputBufferBytes[SizeIndex(npu)];
}

// Depthwise and pooling stream through both buffers by rows of micro-blocks, so they need only one row to spare.
bool DoubleBuffered(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  if (!UsesArray(workload.function)) return true;
  const int64_t capacity = kInputBufferBytes[SizeIndex(npu)];
  if (!MixesChannels(workload.function)) {
    return InputBytes(npu, workload, blocking, blocking.micro_block.h) <= capacity;
  }
  return 2 * AccumulatedBytes(workload, blocking.block) <= AccumulatorBytes(npu) &&
         2 * InputBytes(npu, workload, blocking, 0) <= capacity;
}

// Weights that the decoders deliver in one cycle, padding included.
double DecoderRate(const target::Npu& npu, const Workload& workload, double real_share) {
  if (workload.weight_format.fast) return 32;
  const double zeros = 1 - real_share * (1 - workload.zero_weight_share);
  return npu.weight_streams * (8 + 24 * std::clamp((zeros - 0.5) / 0.4, 0.0, 1.0));
}

ArrayRate NominalRate(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  ArrayRate rate{.step_floor = 4.0 * blocking.micro_block.c / npu.weight_streams, .micro_block = blocking.micro_block};
  const int64_t bytes = ArrayInputBytes(workload);
  const bool mixes = MixesChannels(workload.function);
  const int64_t pass_depth = mixes ? std::min(PassDepth(npu, workload, blocking), workload.ifm.shape.c) : 1;
  const double passes = mixes ? CeilDiv(workload.ifm.shape.c, pass_depth) : 1;
  const double share = workload.weight_format.sparse ? passes / 2 : passes;
  ForEachSubKernel(workload.window, [&](int64_t taps, double count) {
    if (blocking.part_kernel_first) {
      rate.micro_block_cycles = 4;
      rate.steps += count * share * CeilDiv(taps * bytes, 4) * CeilDiv(pass_depth, 8);
    } else if (mixes) {
      rate.micro_block_cycles = pass_depth / 8.0;
      rate.steps += count * share * taps * bytes;
    } else if (workload.function == Function::kDepthwise) {
      rate.micro_block_cycles = 4 * bytes;
      rate.steps += count * CeilDiv(taps, 4);
    } else {
      rate.micro_block_cycles = 4 * bytes;
      rate.step_floor = 0;
      rate.steps += count * std::max<int64_t>(4, taps);
    }
  });
  rate.lone_bubbles = rate.deep_bubbles = rate.steps * (workload.wide_accumulator && npu.macs == 128 ? 3 : 2);
  return rate;
}

// One step is the whole kernel and depth. Its length follows the order and padding of the weight stream.
ArrayRate CalibratedRate(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  ArrayRate rate{.steps = 1, .micro_block = blocking.micro_block};
  const int64_t bytes = ArrayInputBytes(workload);
  const bool mixes = MixesChannels(workload.function);
  const bool sparse = workload.weight_format.sparse;
  const int64_t depth = mixes ? workload.ifm.shape.c : 1;
  const int64_t padded_depth = mixes ? AlignUp(depth, PassDepth(npu, workload, blocking)) : 1;
  const double depth_cycles = padded_depth * bytes / (sparse ? 16.0 : 8.0);
  double stream_taps = 0;
  ForEachSubKernel(workload.window, [&](int64_t taps, double count) {
    if (blocking.part_kernel_first) {
      const int64_t group = sparse ? 10 : 5;
      const int64_t rest = taps % group;
      rate.micro_block_cycles += count * depth_cycles * (rest > 0 ? taps - rest + std::max(rest, group * 2 / 5) : taps);
      stream_taps += count * RoundUp(taps, bytes == 2 ? 10 : group);
    } else if (mixes) {
      rate.micro_block_cycles += count * depth_cycles * taps;
      stream_taps += count * taps;
    } else {
      rate.micro_block_cycles += count * std::max<int64_t>(4, taps) * (npu.macs > 256 ? bytes : 1);
      stream_taps += count * RoundUp(taps, 10);
    }
  });
  if (HasWeights(workload.function)) {
    const double stream_values = stream_taps * padded_depth;
    const double real_values = static_cast<double>(workload.window.y.taps * workload.window.x.taps) * depth;
    rate.step_floor = stream_values * blocking.micro_block.c / DecoderRate(npu, workload, real_values / stream_values);
  }
  return rate;
}

ArrayRate RateOfArray(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking,
                      const Timing& timing) {
  if (IsResize(workload.function)) return {.micro_block = {1, 1, 16}};
  if (IsElementwise(workload.function)) return {.micro_block = blocking.micro_block};
  return timing.nominal ? NominalRate(npu, workload, blocking) : CalibratedRate(npu, workload, blocking);
}

double ResizeElementsPerCycle(const target::Npu& npu, const Workload& workload) {
  const int64_t full_rate_from = npu.macs / 512;
  const bool slow = SizeOf(workload.ifm.type) > 1 ||
                    (npu.macs > 512 && workload.resize_x.numerator < full_rate_from * workload.resize_x.denominator);
  return npu.macs / (slow ? 128.0 : 64.0);
}

double OutputCycles(const target::Npu& npu, const Workload& workload) {
  if (workload.function == Function::kDiv) return 33;
  if (IsResize(workload.function)) return 1 / ResizeElementsPerCycle(npu, workload);
  constexpr PerSize kByOutputSize[4] = {{2, 4, 8, 16, 32}, {2, 4, 8, 8, 16}, {2, 4, 4, 4, 8}, {1, 2, 2, 2, 4}};
  const int64_t output_bytes = SizeOf(workload.ofm.type);
  int64_t rate = kByOutputSize[std::countr_zero(static_cast<unsigned>(output_bytes))][SizeIndex(npu)];
  const int64_t half_rate = npu.macs / 128;
  const bool wide_input = IsElementwise(workload.function) && SizeOf(workload.ifm.type) == 4;
  if (output_bytes == 4 && !workload.ofm.in_memory) rate = half_rate;
  const StoreOrder order = workload.order;
  if ((wide_input && (IsBinary(workload.function) || !workload.ifm.in_memory)) || order == StoreOrder::kWhc ||
      order == StoreOrder::kWch || order == StoreOrder::kCwh || order == StoreOrder::kReverseW) {
    rate = std::min(rate, half_rate);
  }
  return 1.0 / rate;
}

// A reader has only as many bursts in flight as the bus allows and its buffer holds.
double ChannelBandwidth(const target::Npu& npu, const target::Memory& memory, Channel channel, const Timing&) {
  constexpr PerSize kBufferWords[] = {{64, 104, 128, 256, 256},  {64, 104, 128, 256, 256},  {104, 128, 128, 256, 256},
                                      {128, 128, 256, 416, 512}, {128, 128, 256, 208, 256}, {16, 16, 16, 16, 16}};
  const bool writes = channel == Channel::kOutput;
  double bytes_in_flight = 0.8 * (writes ? memory.max_writes : memory.max_reads) * memory.ports * memory.burst_bytes;
  if (!writes)
    bytes_in_flight = std::min(bytes_in_flight, 16.0 * kBufferWords[static_cast<int>(channel)][SizeIndex(npu)]);

  const int64_t latency = writes ? memory.write_latency : memory.read_latency;
  if (latency <= 0 || bytes_in_flight <= 0) return memory.bytes_per_cycle;
  return std::min(memory.bytes_per_cycle, 0.8 * bytes_in_flight / latency);
}

}  // namespace

const Variant& TheVariant() {
  static constexpr Variant kVariant = {{128, 128, 1024}, Traversals, BlockStep,   Fits,         DoubleBuffered,
                                       PassDepth,        InputUnit,  RateOfArray, OutputCycles, ChannelBandwidth};
  return kVariant;
}

}  // namespace markeb::cost::u85
