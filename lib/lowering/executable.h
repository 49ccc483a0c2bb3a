// A plan in; command streams, constants and a memory layout out.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "schedule/plan.h"
#include "support/context.h"
#include "target/target.h"

namespace markeb::lowering {

// The commands from `offset` up to the next entry's serve source operator `source_op`.
struct Origin {
  int64_t offset = 0;
  int source_op = -1;
};

struct Placement {
  ir::ValueId value;
  int region = target::kArenaRegion;
  int64_t offset = 0;
};

// One operator of the output file: a CPU operator, or a run of NPU work.
struct Stage {
  ir::NodeId cpu_node;  // The opaque node, if this is a CPU operator.
  Bytes commands;       // Without the driver's header.
  std::vector<Origin> origins;
  std::vector<ir::ValueId> inputs;  // All that it reads from outside itself, variables included.
  std::vector<ir::ValueId> outputs;
  std::vector<Placement> placements;  // In its own input and output regions, if it has those.
};

struct Executable {
  std::vector<Stage> stages;
  std::vector<Placement> placements;  // Of every other value that the run-time sees. All are dense.
  schedule::Summary summary;
};

struct Options {
  int max_block_dependency = 7;
  bool io_regions_may_coincide = false;  // All work then ends before the first write to the output region.
};

// Each segment on the NPU becomes one stream. Weights, tables and constant maps are appended to `constants`, the
// content of region 0, which a model's graphs share.
StatusOr<Executable> Lower(const schedule::Plan& plan, const target::Npu& npu, const Options& options,
                           const Context& context, Bytes& constants);

// Whether the steps of a sketch (schedule/sketch.h) can be written as commands. A refusal is Unsupported and gives the
// rule.
Status CheckLowerable(const schedule::Plan& plan, const target::Npu& npu);

}  // namespace markeb::lowering
