// Rewrites of a whole graph that are faster only sometimes. Each is optimised in full, and priced beside the best so
// far.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

struct Fastest {
  ir::Graph primitive;
  ir::Graph source;        // As imported, but for its dead channels.
  bool is_turned = false;  // `primitive` has height and width exchanged, and `source` has not.
  Thrift thrift;           // What the rules declined in `primitive`.
};

// It logs and falls back as Optimize says.
StatusOr<Fastest> FindFastest(const ir::Graph& imported, const target::Target& target, const Context& context);

}  // namespace markeb::passes
