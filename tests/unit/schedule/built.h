// A graph of primitive operators taken through the back end, and run in the simulator.
#pragma once

#include <string>
#include <vector>

#include "front/choose.h"
#include "ir_tools/interpreter.h"
#include "sim/operation.h"

namespace markeb::schedule {

struct Built {
  ir::Graph graph;
  target::Target target;
  Plan plan;
  model::Executable executable;
  Bytes constants;
  std::vector<FrontPoint> front;
  std::shared_ptr<front::Ladder> ladder;  // The plan points into its copy of the graph.

  int64_t ArenaBytes() const { return executable.arena_bytes; }
  int CountCopies() const;
  // As decoded from the commands of all the streams.
  std::vector<sim::Kernel> Operations() const;
  const Buffer& BufferOf(const std::string& name) const;
  int64_t Cycles() const;
};

struct System {
  const char* npu = "ethos-u55-128";
  const char* memory_mode = "Shared_Sram";
};

target::Target TargetOf(const System& system);
ir::Graph Parsed(const std::string& text);
packing::StorageId StorageNamed(const ir::Graph& graph, const packing::PackedGraph& packed, const std::string& name);
// Fills in the rest of `built` from its graph and its target.
Status TryPlanAndLower(Built& built, const Options& options, const front::Request& request);
void PlanAndLower(Built& built, const Options& options = {}, const front::Request& request = {});
Built Build(const std::string& text, const Options& options = {}, const System& system = {});
Built BuildFor(const front::Request& request, const std::string& text, const Options& options = {},
               const System& system = {});

inline constexpr front::Request kSize{.goal = front::Goal::kSize};
inline constexpr front::Request kSmallest{.budget_bytes = 0, .allow_over_budget = true};

// Checks the streams for hazards, and their results against the interpreter's. An opaque node copies its operand.
// Between two operators of the file, all memory but the declared tensors is overwritten.
void CheckExact(const Built& built, const ir::Tensors& inputs);
inline void CheckExact(const Built& built) { CheckExact(built, ir::RandomInputs(built.graph, 7)); }

}  // namespace markeb::schedule
