// Block shapes and cycles of one hardware operation. Cycles are estimates.
#pragma once

#include <array>
#include <optional>

#include "cost/workload.h"

namespace markeb::cost {

struct Cycles {
  int64_t total = 0;                 // In a full pipeline: the largest of `compute` and the ports.
  int64_t compute = 0;               // MAC array, weight decoder and output stage.
  std::array<int64_t, 2> port = {};  // How long each memory is busy.
  int64_t fill = 0;                  // Exposed before the first block, if the operation must wait for the previous one.
  int64_t drain = 0;                 // Exposed after the last block, if the next one must wait for it.
  int64_t block = 0;                 // Of one block; each unit of BLOCKDEP hides about this much.
};

Cycles Estimate(const target::Target& target, const Workload& workload, const target::Blocking& blocking);

// The fastest legal blocking, fill and drain included. It is also legal for any smaller box of the same operation:
// fewer rows or columns, or channels cut at a multiple of the block's depth. Empty if no block fits.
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
