// The simulated NPU behind a session: it checks streams and runs them, and words what it finds.
#pragma once

#include <span>
#include <vector>

#include "isa/payload.h"
#include "model/session.h"
#include "sim/hazards.h"
#include "sim/simulator.h"

namespace markeb::run {

// If `io_regions_coincide`, the stream must be right both with its output apart from its input, and over it.
StatusOr<sim::Findings> CheckStream(const target::Npu& npu, ByteSpan commands, const sim::Environment& environment,
                                    bool io_regions_coincide, const Context& context);

class Npu {
 public:
  // markeb's own streams are held to `strict` rules: behaviour that nobody has confirmed is then a hazard, and is
  // otherwise only marked as unknown.
  Npu(bool strict, uint64_t seed) : strict_(strict), seed_(seed) {}

  bool is_strict() const { return strict_; }
  // For memory that a stream must not depend on. The noise is new each time.
  void FillWithNoise(std::span<uint8_t> bytes) { sim::FillWithNoise(bytes, ++seed_); }

  // Both add to `hazards`. The stream is operator `step` of `subgraph`, for the probe.
  Status Check(const isa::Payload& payload, const sim::Environment& environment, bool io_regions_coincide,
               std::vector<model::Hazard>& hazards, const Context& context) const;
  Status Run(const isa::Payload& payload, const sim::Regions& regions, const model::Probe& probe, int subgraph,
             int step, std::vector<model::Hazard>& hazards, const Context& context);

 private:
  void Report(const sim::Findings& findings, bool from_data, std::vector<model::Hazard>& hazards) const;

  const bool strict_;
  uint64_t seed_;
  sim::Simulator simulator_;
};

// Checks one payload for hazards and runs it. All of the caller's memory counts as written.
Status SimulatePayload(ByteSpan bytes, std::span<const std::span<uint8_t>> regions, const Context& context);

}  // namespace markeb::run
