// A plan in; command streams, constants and a memory layout out.
#pragma once

#include "lowering/command_writer.h"
#include "lowering/constant_pool.h"
#include "model/executable.h"
#include "schedule/plan.h"
#include "support/context.h"
#include "target/target.h"

namespace markeb::lowering {

// The stages and the places, without commands. The arena below `arena_base` is left to other subgraphs. The caller
// fills in the graph.
model::Executable LayOut(const schedule::Plan& plan, int64_t arena_base = 0);

// Writes the commands of the plan's layout. Weights, tables and constant maps are added to `constants`, which a
// model's graphs share.
Status Lower(const schedule::Plan& plan, const target::Npu& npu, const Options& options, const Context& context,
             model::Executable& executable, ConstantPool& constants);

// Whether the steps of a sketch (schedule/sketch.h) can be written as commands. A refusal is Unsupported and gives the
// rule.
Status CheckLowerable(const schedule::Plan& plan, const target::Npu& npu);

}  // namespace markeb::lowering
