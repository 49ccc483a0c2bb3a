// The back end as a whole: a partitioned graph in; command streams, constants and a memory layout out.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "schedule/options.h"
#include "schedule/summary.h"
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

// `graph` has only primitive operators, and each run of them between opaque ones becomes one stream. Weights, tables
// and constant maps are appended to `constants`, the content of region 0, which a model's graphs share.
StatusOr<Executable> Lower(const ir::Graph& graph, const target::Target& target, const schedule::Options& options,
                           const Context& context, Bytes& constants);

// Whether Lower would take the primitive operators of `graph`. It packs them and writes one command for each kernel,
// but plans nothing and encodes no weights. A refusal is Unsupported and gives the rule.
Status CheckLowerable(const ir::Graph& graph, const target::Target& target);

}  // namespace markeb::lowering
