// Runs `ethos-u` operators as the run-time's kernel and the driver would, with the simulator for the NPU.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "driver/run.h"
#include "driver/run_memory.h"
#include "sim/simulator.h"

namespace markeb::driver {

class NpuRunner {
 public:
  // If `strict`, nothing passes between operators but their declared tensors: the rest of scratch memory is filled
  // with noise, and counts as unwritten. And behaviour that nobody has confirmed counts as a hazard; otherwise it
  // is only marked as unknown.
  NpuRunner(const tflite::Model& model, RunMemory& memory, const Habits& habits, bool strict, uint64_t seed)
      : model_(model), memory_(memory), habits_(habits), strict_(strict), seed_(seed) {}

  bool is_strict() const { return strict_; }

  // Runs the innermost operator of `stack`. The first time, it also checks the stream and adds to `hazards`.
  Status Run(std::span<const Frame> stack, const Probe& probe, std::vector<Hazard>& hazards, const Context& context);

 private:
  struct Job;

  void Report(const sim::Findings& findings, bool from_data, std::vector<Hazard>& hazards) const;
  void BindFastRegion(int subgraph, Job& job);
  Status BindSeparateRegion(int subgraph, const std::vector<int>& tensors, int region, Job& job);
  Status BindTensors(int subgraph, Job& job);
  void Scramble(std::span<const Frame> stack, const Job& job);
  Status Check(std::span<const Frame> stack, const Job& job, std::vector<Hazard>& hazards, const Context& context);

  const tflite::Model& model_;
  RunMemory& memory_;
  const Habits habits_;
  const bool strict_;
  uint64_t seed_;
  sim::Simulator simulator_;
  Bytes fast_scratch_;
  std::set<std::pair<int, int>> checked_;
};

}  // namespace markeb::driver
