// Runs `ethos-u` operators as the run-time's kernel and the driver would, with the simulator for the NPU.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/tflite/runtime/memory.h"
#include "model/session.h"
#include "run/npu.h"

namespace markeb::tflite {

class NpuRunner {
 public:
  // If `strict`, nothing passes between operators but their declared tensors: the rest of scratch memory is filled
  // with noise, and counts as unwritten.
  NpuRunner(const Model& model, RunMemory& memory, const model::Habits& habits, bool strict, uint64_t seed)
      : model_(model), memory_(memory), habits_(habits), npu_(strict, seed) {}

  bool is_strict() const { return npu_.is_strict(); }

  // Runs the innermost operator of `stack`. The first time, it also checks the stream and adds to `hazards`.
  Status Run(std::span<const Frame> stack, const model::Probe& probe, std::vector<model::Hazard>& hazards,
             const Context& context);

 private:
  struct Job;

  void BindFastRegion(int subgraph, Job& job);
  Status BindSeparateRegion(int subgraph, const std::vector<int>& tensors, int region, Job& job);
  Status BindTensors(int subgraph, Job& job);
  void Scramble(std::span<const Frame> stack, const Job& job);
  Status Check(std::span<const Frame> stack, const Job& job, std::vector<model::Hazard>& hazards,
               const Context& context);

  const Model& model_;
  RunMemory& memory_;
  const model::Habits habits_;
  run::Npu npu_;
  Bytes fast_scratch_;
  std::set<std::pair<int, int>> checked_;
};

}  // namespace markeb::tflite
