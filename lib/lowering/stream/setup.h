// The part of a kernel operation's registers that is the same on every NPU.
#pragma once

#include "cost/workload.h"
#include "isa/registers.h"
#include "lowering/npu_operation.h"
#include "lowering/stream/registers.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::lowering {

// All the state of one operation but its BLOCKDEP, and the command that starts it.
struct KernelSetup {
  RegisterList registers;
  isa::Command start;
};

// The fields that decide which blocks are legal.
cost::Workload GeometryOf(const target::Npu& npu, const KernelOperation& op);

constexpr bool IsPadded(const Window& w) { return w.y.pad_before + w.y.pad_after + w.x.pad_before + w.x.pad_after > 0; }
constexpr int64_t AreaOf(const Window& window) { return window.y.taps * window.x.taps; }

// The sign, size and layout fields of a PRECISION register.
uint32_t PrecisionBits(const FeatureMap& map, isa::Field size);
// The axes along which `map` is repeated to fill `shape`.
uint32_t BroadcastBits(const FeatureMap& map, const Hwc& shape);

// Region, tiles, bases and strides.
void SetAddressing(const isa::MapRegisters& codes, const FeatureMap& map, RegisterList& list);
// The result's shape, the block and the upscaling.
void SetShapes(const KernelOperation& op, RegisterList& list);
// Padding, kernel and strides.
void SetWindow(const KernelOperation& op, RegisterList& list);
// One region register, and a base and a length for each span.
void SetSpans(isa::Code region, std::span<const isa::SpanRegisters> codes, const std::vector<Span>& spans,
              RegisterList& list);

}  // namespace markeb::lowering
