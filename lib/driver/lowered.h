// One subgraph after the back end: its check, and its place in the output file.
#pragma once

#include <string>
#include <vector>

#include "driver/options.h"
#include "driver/state.h"
#include "formats/tflite/file/compiled.h"
#include "ir/graph.h"
#include "lowering/executable.h"

namespace markeb::driver {

struct LoweredSubgraph {
  ir::Graph graph;
  std::vector<std::string> cpu_reasons;
  // None if nothing is left for the NPU. The subgraph is then copied, and the run-time places its tensors.
  std::optional<lowering::Executable> executable;
  int64_t arena_base = 0;
  bool io_regions_coincide = false;  // Under TFLite Micro.
  StateBlocks state_blocks;
  StateCopies state_copies;
};

// Runs the hazard check on each stream, knowing which values it may read, must write and must leave alone. Any finding
// is an Internal error.
Status CheckStreams(const LoweredSubgraph& lowered, const target::Target& target, int64_t constant_bytes,
                    const Context& context);

StatusOr<tflite::SubgraphPlan> PlanSubgraph(const tflite::Subgraph& source, const LoweredSubgraph& lowered,
                                            const Options& options, const target::Npu& npu);

StatusOr<Bytes> WrapStream(const target::Npu& npu, ByteSpan commands, const Options& options, int64_t fast_bytes);

}  // namespace markeb::driver
