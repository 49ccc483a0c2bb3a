// What can be read from a finished file, whichever compiler wrote it.
#pragma once

#include <string>
#include <vector>

#include "driver/micro_arena.h"
#include "driver/model.h"
#include "driver/options.h"
#include "formats/tflite/file/compiled.h"
#include "isa/payload.h"
#include "support/context.h"

namespace markeb::driver {

// One `ethos-u` operator. Its spans point into the model.
struct Stream {
  int subgraph = 0;
  int op = 0;
  tflite::NpuOperatorView view;
  isa::Payload payload;
  bool has_separate_regions = false;  // For its inputs and outputs.
};

StatusOr<std::vector<Stream>> FindStreams(const tflite::Model& model);

// The size of the stream's region 2, or 0 if its tensor only stands in for one.
int64_t FastBytes(const tflite::Subgraph& subgraph, const Stream& stream);
// Whether that tensor is planned clear of the arena's.
bool FastScratchHasRoom(const tflite::Subgraph& subgraph, const Stream& stream);

std::string Disassembly(const std::vector<Stream>& streams);

// Fills in the interface, the memory and the operators that a run-time must have.
void DescribeMemory(const tflite::Model& model, Origin origin, const std::vector<Stream>& streams,
                    report::Report& report);

report::Operator DescribeOperator(const tflite::Subgraph& subgraph, int subgraph_index, const tflite::Operator& op);

// Adds a segment for each stream, and shares its cycles among report.operators. `operator_at` takes the number of a
// stream and an offset in it, and gives an index into those or -1.
Status EstimateStreams(const std::vector<Stream>& streams, const std::function<int(size_t, int64_t)>& operator_at,
                       const Context& context, report::Report& report);

// `topic` is "report.json" or "commands.txt".
StatusOr<std::string> Inspect(const Model& model, const Options& options, const std::string& topic,
                              const Context& context);

}  // namespace markeb::driver
