#include "schedule/built.h"

#include <algorithm>

#include "catch.h"
#include "ir/text.h"
#include "ir_tools/parser.h"
#include "sim/decoder.h"
#include "sim/estimator.h"
#include "sim/hazards.h"
#include "sim/simulator.h"
#include "target/config.h"

namespace markeb::schedule {
namespace {

template <typename T>
T Taken(StatusOr<T> result) {
  INFO(MessageOf(result.status()));
  REQUIRE(result.ok());
  return *std::move(result);
}

void CheckNone(const sim::Findings& findings) {
  if (!findings.empty()) FAIL((findings.hazards.empty() ? findings.cautions : findings.hazards).front().ToString());
}

// Whether `stage`, a later one or the caller reads `value`.
bool IsNeededFrom(const Built& built, const model::Stage& stage, ir::ValueId value) {
  const auto has = [&](const std::vector<ir::ValueId>& values) {
    return std::count(values.begin(), values.end(), value) > 0;
  };
  const model::Stage* end = &built.executable.stages.back() + 1;
  return has(built.graph.outputs) ||
         std::any_of(&stage, end, [&](const model::Stage& later) { return has(later.inputs); });
}

sim::Span SpanOf(const Built& built, ir::ValueId value) {
  const auto& placements = built.executable.placements;
  const auto placement =
      std::find_if(placements.begin(), placements.end(), [&](const auto& p) { return p.value == value; });
  REQUIRE(placement != placements.end());
  return {placement->region, placement->offset, built.graph.type(value).SizeBytes()};
}

}  // namespace

target::Target TargetOf(const System& system) {
  return Taken(target::ResolveTarget(*target::FindNpu(system.npu), {}, "", system.memory_mode)).target;
}

ir::Graph Parsed(const std::string& text) { return Taken(ir::ParseGraph(text)); }

Status TryPlanAndLower(Built& built, const Options& options, const front::Request& request) {
  front::Offers offers(built.target, nullptr);
  MARKEB_RETURN_IF_ERROR(offers.Build({front::Subject{built.graph, nullptr, options}}, {}));
  MARKEB_ASSIGN_OR_RETURN(front::Choice choice, front::Choose(offers, request, {}));
  built.plan = choice.plans[0].value();
  built.executable = choice.compilation.subgraphs[0].value();
  built.front = choice.front;
  built.ladder = std::move(choice.ladders[0]);
  lowering::ConstantPool constants;
  MARKEB_RETURN_IF_ERROR(
      lowering::Lower(built.plan, built.target.npu, built.ladder->lowering_options(), {}, built.executable, constants));
  built.constants = std::move(constants.bytes);
  return OkStatus();
}

void PlanAndLower(Built& built, const Options& options, const front::Request& request) {
  const Status status = TryPlanAndLower(built, options, request);
  INFO(MessageOf(status));
  REQUIRE(status.ok());
}

Built Build(const std::string& text, const Options& options, const System& system) {
  return BuildFor({}, text, options, system);
}

Built BuildFor(const front::Request& request, const std::string& text, const Options& options, const System& system) {
  Built built{Parsed(text), TargetOf(system)};
  PlanAndLower(built, options, request);
  return built;
}

int Built::CountCopies() const {
  return static_cast<int>(std::count_if(plan.graph->kernels.begin(), plan.graph->kernels.end(), [](const auto& kernel) {
    return kernel.engine == packing::Engine::kNpu && kernel.function == Function::kSumPool &&
           *kernel.stage == OutputStage{};
  }));
}

std::vector<sim::Kernel> Built::Operations() const {
  std::vector<sim::Kernel> kernels;
  for (const model::Stage& stage : executable.stages) {
    if (stage.cpu_node.valid()) continue;
    sim::Decoder decoder(target.npu, stage.commands);
    while (const sim::Operation* operation = decoder.Next()) {
      if (const auto* kernel = std::get_if<sim::Kernel>(&operation->action)) kernels.push_back(*kernel);
    }
  }
  return kernels;
}

packing::StorageId StorageNamed(const ir::Graph& graph, const packing::PackedGraph& packed, const std::string& name) {
  const auto storage = std::find_if(packed.storages.begin(), packed.storages.end(),
                                    [&](const auto& s) { return graph.value(s.value).name == name; });
  REQUIRE(storage != packed.storages.end());
  return {static_cast<int32_t>(storage - packed.storages.begin())};
}

const Buffer& Built::BufferOf(const std::string& name) const {
  return plan.buffer(StorageNamed(graph, *plan.graph, name));
}

int64_t Built::Cycles() const {
  return Taken(sim::EstimateStream(target, executable.stages.at(0).commands)).nominal_cycles;
}

void CheckExact(const Built& built, const ir::Tensors& inputs) {
  const ir::Graph& graph = built.graph;
  Bytes arena(built.ArenaBytes());
  Bytes fast(built.executable.fast_bytes);
  const auto bytes_of = [&](ir::ValueId value) {
    const sim::Span span = SpanOf(built, value);
    REQUIRE(span.offset + span.size_bytes <= built.ArenaBytes());
    return std::span(arena).subspan(span.offset, span.size_bytes);
  };
  std::vector<ir::ValueId> kept = graph.inputs;
  for (size_t i = 0; i < inputs.size(); ++i)
    std::copy(inputs[i].begin(), inputs[i].end(), bytes_of(graph.inputs[i]).begin());

  for (const model::Stage& stage : built.executable.stages) {
    const Bytes before = arena;
    sim::FillWithNoise(arena, kept.size());
    sim::FillWithNoise(fast, kept.size());
    for (const ir::ValueId value : kept) {
      if (!IsNeededFrom(built, stage, value)) continue;
      std::copy_n(before.begin() + SpanOf(built, value).offset, bytes_of(value).size(), bytes_of(value).begin());
    }
    kept.insert(kept.end(), stage.outputs.begin(), stage.outputs.end());
    if (stage.cpu_node.valid()) {
      std::copy_n(bytes_of(stage.inputs[0]).begin(), bytes_of(stage.outputs[0]).size(),
                  bytes_of(stage.outputs[0]).begin());
      continue;
    }
    sim::Environment environment{
        {static_cast<int64_t>(built.constants.size()), built.ArenaBytes(), static_cast<int64_t>(fast.size())}};
    for (const ir::ValueId value : stage.inputs) environment.inputs.push_back(SpanOf(built, value));
    for (const ir::ValueId value : stage.outputs) environment.outputs.push_back(SpanOf(built, value));
    CheckNone(Taken(sim::CheckHazards(built.target.npu, stage.commands, environment)));
    CheckNone(Taken(sim::Simulator().Run(built.target.npu, stage.commands, {built.constants, {{{}, arena, fast}}})));
  }

  // Tiles in the second operand are outside the U55's envelope.
  for (const sim::Kernel& operation : built.Operations()) {
    if (built.target.npu.isa == target::Isa::kU55 && operation.ifm2.tile_count > 1) FAIL("IFM2 wraps");
  }

  ir::Graph plain = graph;
  for (ir::Node& node : plain.nodes) {
    if (std::holds_alternative<ir::Opaque>(node.op)) node.op = ir::Reshape{};
  }
  const ir::Tensors expected = Taken(ir::Interpret(plain, inputs));
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::span<uint8_t> actual = bytes_of(graph.outputs[i]);
    CAPTURE(i);
    REQUIRE(std::equal(actual.begin(), actual.end(), expected[i].begin(), expected[i].end()));
  }
}

}  // namespace markeb::schedule
