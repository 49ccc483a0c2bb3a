// Replaces each WHILE whose turns can be counted while compiling by copies of its body.
#pragma once

#include <map>
#include <string>

#include "formats/tflite/file/model.h"
#include "support/context.h"

namespace markeb::tflite {

struct Unrolling {
  std::map<int, int64_t> runs;  // How often an inference of the source runs each subgraph that was copied.
  // Why each other loop stays, by its subgraph and its place in the file.
  std::map<std::pair<int, int>, std::string> obstacles;
};

// Subgraphs keep their numbers. One that nothing calls any more is emptied or, if it is the last, removed.
StatusOr<Unrolling> UnrollLoops(Model& model, const Context& context);

}  // namespace markeb::tflite
