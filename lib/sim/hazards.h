// The static check of a command stream. It computes no values, so it sees the faults that running the operations one
// after another hides, and it is quick enough to run on every compile.
#pragma once

#include <array>
#include <vector>

#include "sim/findings.h"
#include "sim/operation.h"
#include "support/context.h"

namespace markeb::sim {

// A region that lies inside another, from that byte on.
struct Alias {
  int region = 0;
  int host = 0;
  int64_t offset = 0;
};

// What the run-time promises a stream, and expects of it. Regions share no memory, but for the aliases.
struct Environment {
  std::array<int64_t, target::kRegionCount> region_bytes = {};
  std::vector<Span> inputs;     // Hold data at the start, as does all of region 0. Every other byte holds rubbish.
  std::vector<Span> outputs;    // Must hold data at the end.
  std::vector<Span> preserved;  // Must not be written.
  std::vector<Alias> aliases;   // The fields above name only their hosts.
};

// The same, but with the output written over the input.
Environment WithOneIoRegion(Environment environment);

// Any bytes may be passed: a stream that does not decode has a kMalformed hazard. The call fails only if it is
// cancelled, or with LimitExceeded if the check would take more than a few seconds. Weight streams are not decoded
// here; the simulator does that.
StatusOr<Findings> CheckHazards(const target::Npu& npu, ByteSpan stream, const Environment& environment,
                                const Context& context = {});

}  // namespace markeb::sim
