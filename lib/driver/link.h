// Compiles models that take turns in one arena.
#pragma once

#include <deque>
#include <span>

#include "driver/compile.h"

namespace markeb::driver {

struct LinkPart {
  const model::Model* model = nullptr;
  Options options;
};

struct Linked {
  Options options;
  std::deque<Compiled> parts;  // Without an interpreter each has all the constants, and runs in the whole's arena.
  report::Linked report;       // It points into `parts`.
  emit::JoinedFiles files;     // For TFLite Micro.
};

// `options` give the name, the sections, the board's two budgets, and whether there is an interpreter.
StatusOr<std::unique_ptr<Linked>> Link(std::span<const LinkPart> parts, const Options& options, const Context& context);

}  // namespace markeb::driver
