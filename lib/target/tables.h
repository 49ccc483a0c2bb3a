// The sizes of look-up tables in the NPU's table memory, where each sits at a multiple of its size.
#pragma once

#include "support/arithmetic.h"
#include "target/npu.h"

namespace markeb::target {

inline constexpr int64_t kTableSlotBytes = 256;

constexpr bool IsCurve(Lookup lookup) { return lookup == Lookup::kTanh || lookup == Lookup::kSigmoid; }
constexpr bool IsInterpolated(Lookup lookup) { return lookup == Lookup::kInt16 || lookup == Lookup::kInt16ToInt32; }

// The U55 has the curves built in.
constexpr int64_t TableBytes(const Npu& npu, Lookup lookup) {
  if (lookup == Lookup::kNone || (IsCurve(lookup) && npu.isa == Isa::kU55)) return 0;
  if (IsCurve(lookup) || IsInterpolated(lookup)) return kTableMemoryBytes;
  return lookup == Lookup::kInt8ToInt32 ? 4 * kTableSlotBytes : kTableSlotBytes;
}

}  // namespace markeb::target
