// Block shapes and cycles of one hardware operation. Cycles are estimates.
#pragma once

#include <optional>

#include "cost/workload.h"

namespace markeb::cost {

// Of the operation by itself, with the fill and the drain of the pipeline.
int64_t LoneCycles(const target::Target& target, const Workload& workload, const target::Blocking& blocking);

// The fastest legal blocking by both timing models, fill and drain included. It is also legal for any smaller box of
// the same operation: fewer rows or columns, or channels cut at a multiple of the block's depth. Empty if no block
// fits.
std::optional<target::Blocking> ChooseBlocking(const target::Target& target, const Workload& workload);

int64_t DmaCycles(const target::Target& target, int source_port, int destination_port, int64_t size_bytes);

// The time that the command reader takes. It runs beside the operation before, and from DRAM it is bound by latency,
// so it can take far longer than the memory is busy.
int64_t CommandCycles(const target::Target& target, int64_t size_bytes);

// Whether `function` needs the wide accumulators for input of this type.
constexpr bool NeedsWideAccumulator(const target::Npu& npu, Function function, DataType input) {
  if (SizeOf(input) != 2) return false;
  // The U85 sums over depth in 32 bits only.
  return HasWeights(function) || function == Function::kMatMul ||
         (function == Function::kDepthSum && npu.isa == target::Isa::kU55);
}

}  // namespace markeb::cost
