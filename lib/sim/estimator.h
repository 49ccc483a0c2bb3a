// Estimates the cycles of a finished command stream, whichever compiler wrote it. docs/performance.md has the method.
#pragma once

#include <array>
#include <vector>

#include "cost/timing.h"
#include "support/bytes.h"
#include "support/status.h"
#include "target/target.h"

namespace markeb::sim {

enum class Bound : uint8_t { kMacArray, kOutputStage, kLatency, kPort0, kPort1, kCommands };

// "mac", "output", "latency", "axi0", "axi1" or "commands".
const char* NameOf(Bound bound);

struct OperationEstimate {
  int64_t offset = 0;  // Of its OP_ command in the stream.
  bool dma = false;
  int64_t start = 0;  // On the stream's timeline.
  int64_t end = 0;
  // Its share of the total. Each cycle goes to the oldest unfinished kernel, else to the oldest unfinished DMA, else
  // to the operation whose commands are being read. So a hidden DMA has none; nor has any link of a chain but the
  // first.
  int64_t cycles = 0;
  Bound bound = Bound::kMacArray;
  int64_t macs = 0;
};

// A DMA from the constants counts as weights, and any other as a feature map.
struct PortTraffic {
  int64_t busy_cycles = 0;
  int64_t map_read_bytes = 0;
  int64_t map_write_bytes = 0;
  int64_t weight_read_bytes = 0;  // With scales and tables.
  int64_t weight_write_bytes = 0;
  int64_t command_bytes = 0;
};

struct StreamEstimate {
  int64_t cycles = 0;          // The sum of the operations' cycles.
  int64_t compute_cycles = 0;  // Of the MAC array and the output stage, were memory no limit.
  int64_t macs = 0;
  std::array<PortTraffic, 2> ports;
  std::vector<OperationEstimate> operations;  // In stream order.
};

struct Estimates {
  StreamEstimate calibrated;
  int64_t nominal_cycles = 0;  // By Arm's published formulas, with nothing fitted.
};

// `stream` is the commands alone, without the driver's header; it may be untrusted. Fails only if it cannot be decoded.
StatusOr<Estimates> EstimateStream(const target::Target& target, ByteSpan stream);

// With one model, whose parameters the calibration varies.
StatusOr<StreamEstimate> EstimateStream(const target::Target& target, ByteSpan stream, const cost::Timing& timing);

}  // namespace markeb::sim
