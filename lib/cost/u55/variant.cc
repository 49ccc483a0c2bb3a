// Blocks and rates of the U55 and U65.
#include "cost/variant.h"

#include <array>
#include <bit>

#include "cost/u55/jobs.h"
#include "cost/u55/shram.h"

namespace markeb::cost::u55 {
namespace {

std::vector<target::Blocking> Traversals(const target::Npu& npu, const Workload& workload) {
  if (workload.function != Function::kConvolution || workload.block_depth > 0)
    return {{.micro_block = npu.micro_block}};
  return {{.micro_block = npu.micro_block}, {.micro_block = npu.micro_block, .part_kernel_first = true}};
}

Hwc BlockStep(const Workload& workload, const target::Blocking& blocking) {
  if (workload.window.upscale != Upscale::kNone) return {2, 2, 16};
  return {blocking.micro_block.h, blocking.micro_block.w, 16};
}

bool Fits(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking) {
  return LayOutShram(npu, workload, blocking).has_value();
}

bool DoubleBuffered(const target::Npu&, const Workload&, const target::Blocking&) { return true; }

Hwc InputUnit(const target::Npu& npu, const Workload&, const target::Blocking&) { return npu.micro_block; }

double BubbleCycles(const target::Npu& npu, bool wide_accumulator) {
  if (npu.macs == 32) return wide_accumulator ? 7 : 3;
  return wide_accumulator && npu.macs <= 128 ? 3 : 2;
}

ArrayRate RateOfArray(const target::Npu& npu, const Workload& workload, const target::Blocking& blocking,
                      const Timing& timing) {
  ArrayRate rate{.micro_block = npu.micro_block};
  const Function function = workload.function;
  if (IsElementwise(function)) return rate;
  if (function == Function::kConvolution && IsOneDimensional(npu, workload) && workload.ofm.shape.w % 2 == 0) {
    rate.micro_block = {1, 4, 8};
  }

  const int64_t element_bytes = SizeOf(workload.ifm.type);
  const int64_t depth = workload.ifm.shape.c;
  double jobs = 1;
  double groups = 1;  // Of eight channels, in each job.
  int64_t taps_per_step = function == Function::kDepthwise ? 4 : 1;
  if (MixesChannels(function)) {
    const int64_t job_depth = JobDepth(npu, workload, blocking);
    jobs = CeilDiv(depth, job_depth);
    if (blocking.part_kernel_first) {
      taps_per_step = element_bytes == 2 ? 2 : 4;
      // The weight stream leaves out a group that lies wholly beyond the input's depth.
      groups = timing.nominal ? CeilDiv(std::min(job_depth, depth), 8) : CeilDiv(depth, 8) / jobs;
    }
  }

  const bool plain_pool = IsPool(function) && function != Function::kDepthSum;
  const double bubble = BubbleCycles(npu, workload.wide_accumulator);
  ForEachSubKernel(workload.window, [&](int64_t taps, double count) {
    const double repeats = count * jobs / npu.cores;
    const double steps = plain_pool ? 1 : CeilDiv(taps, taps_per_step);
    rate.steps += repeats * groups * (plain_pool ? std::max<int64_t>(4, taps) : steps);
    rate.lone_bubbles += repeats * bubble * steps * groups;
    rate.deep_bubbles += repeats * bubble * (steps - 1) * groups;
    if (npu.macs == 32 && workload.wide_accumulator) rate.narrow_bubbles += repeats * bubble;
  });
  if (plain_pool) {
    rate.micro_block_cycles = element_bytes == 2 && npu.macs != 32 ? 2 : 1;
  } else {
    rate.micro_block_cycles = function == Function::kDepthwise ? 4 * element_bytes : 4;
    rate.step_floor = 4 * npu.micro_block.c;
  }
  return rate;
}

// For 32, 64, 128, 256 and 512 MACs.
using PerSize = std::array<double, 5>;

PerSize FunctionCycles(const Workload& workload) {
  const Function function = workload.function;
  if (IsElementwise(function) && SizeOf(workload.ifm.type) == 4) {
    return IsBinary(function) ? PerSize{3, 1.5, 1.25, 1.125, 0.5625} : PerSize{2, 1, 0.75, 0.625, 0.3125};
  }
  if (function == Function::kMul && SizeOf(workload.ofm.type) == 4) return {3, 1.5, 0.75, 0.5, 0.25};
  if (function == Function::kMul || (workload.wide_accumulator && !IsElementwise(function))) {
    return {3, 1.5, 0.75, 0.375, 0.1875};
  }
  if (function == Function::kAdd || function == Function::kSub) {
    return workload.scales_operands ? PerSize{6, 3, 1.5, 0.75, 0.375} : PerSize{4, 2, 1, 0.5, 0.25};
  }
  return function == Function::kMaxPool ? PerSize{1, 0.5, 0.25, 0.125, 0.0625} : PerSize{2, 1, 0.5, 0.25, 0.125};
}

double OutputCycles(const target::Npu& npu, const Workload& workload) {
  constexpr PerSize kTable = {1, 1, 1, 1, 0.5};
  constexpr PerSize kClamp = {1, 1, 0.5, 0.25, 0.125};
  const int size = std::countr_zero(static_cast<unsigned>(npu.macs / 32));
  const double cycles = FunctionCycles(workload)[size];
  if (workload.lookup != Lookup::kNone) return std::max(cycles, kTable[size]);
  return workload.clamps ? std::max(cycles, kClamp[size]) : cycles;
}

double ChannelBandwidth(const target::Npu& npu, const target::Memory& memory, Channel channel, const Timing& timing) {
  if (timing.nominal || (channel != Channel::kWeights && channel != Channel::kScales)) return memory.bytes_per_cycle;
  const double queue_bytes = channel == Channel::kWeights ? timing.weight_queue_bytes : kScaleQueueBytes;
  return std::min(memory.bytes_per_cycle, npu.cores * queue_bytes / std::max<int64_t>(memory.read_latency, 1));
}

}  // namespace

const Variant& TheVariant() {
  static constexpr Variant kVariant = {{32, 64, 128}, Traversals, BlockStep,   Fits,         DoubleBuffered,
                                       JobDepth,      InputUnit,  RateOfArray, OutputCycles, ChannelBandwidth};
  return kVariant;
}

}  // namespace markeb::cost::u55
