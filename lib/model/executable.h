// What the back end makes of a model: command streams, constants and a place for each value. A format packages it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "model/jobs.h"
#include "support/bytes.h"
#include "target/target.h"

namespace markeb::model {

// The commands from `offset` up to the next entry's serve source operator `source_op`.
struct Origin {
  int64_t offset = 0;
  int source_op = -1;
};

// -1 before the first.
inline int SourceOperatorAt(std::span<const Origin> origins, int64_t offset) {
  const auto after = std::ranges::upper_bound(origins, offset, {}, &Origin::offset);
  return after == origins.begin() ? -1 : after[-1].source_op;
}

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

// Of one subgraph.
struct Executable {
  const ir::Graph* graph = nullptr;  // The partitioned one, which the ids are of.
  std::vector<Stage> stages;
  std::vector<Placement> placements;  // Of every other value that the run-time sees. All are dense.
  int64_t arena_base = 0;             // The arena below this has lasting tensors, and other subgraphs'.
  int64_t arena_bytes = 0;            // With that part.
  int64_t fast_bytes = 0;

  std::optional<Bands> bands;  // Each stage is then one band's.
  ir::ValueId banded_value;
  std::optional<Resident> resident;
  Stage loader;  // Of the resident weights.

  // What the run-time holds of it at once.
  int64_t BytesOf(ir::ValueId value) const {
    return bands && value == banded_value ? bands->size_bytes : graph->type(value).SizeBytes();
  }
};

struct Compilation {
  // None where nothing is left for the NPU. That subgraph is copied, and the run-time places its tensors.
  std::vector<std::optional<Executable>> subgraphs;
  Bytes constants;  // Region 0, which all streams share.
};

}  // namespace markeb::model
