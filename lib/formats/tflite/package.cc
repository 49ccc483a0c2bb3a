// From the back end's result to a compiled .tflite file, and what the user must know of it.
#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_join.h"
#include "formats/tflite/file/writer.h"
#include "formats/tflite/import/operators.h"
#include "formats/tflite/micro/cpu_time.h"
#include "formats/tflite/micro/needs.h"
#include "formats/tflite/micro/refusals.h"
#include "formats/tflite/program.h"
#include "formats/tflite/source.h"
#include "model/bare.h"
#include "support/math.h"
#include "support/text.h"

namespace markeb::tflite {
namespace {

// Each operand and result of a CPU operator that does only a band, with the source tensor that it is part of.
std::vector<std::pair<ir::ValueId, int>> BandsOf(const ir::Node& node) {
  std::vector<std::pair<ir::ValueId, int>> bands;
  const auto* opaque = std::get_if<ir::Opaque>(&node.op);
  for (size_t i = 0; opaque != nullptr && i < opaque->band_of.size(); ++i)
    bands.emplace_back(i < node.operands.size() ? node.operands[i] : node.results[0], opaque->band_of[i]);
  return bands;
}

// Gives each value that the file needs a tensor: its source's, or a new one.
class TensorTable {
 public:
  TensorTable(const Subgraph& source, const ir::Graph& graph, std::vector<Tensor>& new_tensors)
      : first_new_(static_cast<int>(source.tensors.size())), graph_(graph), new_tensors_(new_tensors) {
    // A band has its whole's type and quantisation.
    for (const ir::Node& node : graph.nodes) {
      for (const auto& [value, whole] : BandsOf(node)) {
        const int tensor = Of(value);
        if (tensor < first_new_) continue;
        Tensor& band = new_tensors[tensor - first_new_];
        band.type = source.tensors[whole].type;
        band.quantization = source.tensors[whole].quantization;
      }
    }
  }

  KeptOperator Kept(const ir::Node& node) {
    KeptOperator kept{node.source_op};
    for (const auto& [value, whole] : BandsOf(node)) kept.bands[whole] = Of(value);
    return kept;
  }

  int Of(ir::ValueId id) {
    const ir::Value& value = graph_.value(id);
    if (value.source_tensor >= 0) return value.source_tensor;
    const auto [entry, added] = added_.emplace(id, first_new_ + static_cast<int>(new_tensors_.size()));
    if (added) {
      new_tensors_.push_back({.name = safe::StrFormat("%s/markeb_%d", value.name, entry->second),
                              .type = TensorTypeOf(value.type.element),
                              .shape = value.type.shape});
    }
    return entry->second;
  }

  std::vector<int> Of(const std::vector<ir::ValueId>& ids) {
    std::vector<int> tensors;
    tensors.reserve(ids.size());
    for (ir::ValueId id : ids) tensors.push_back(Of(id));
    return tensors;
  }

 private:
  int first_new_;
  const ir::Graph& graph_;
  std::vector<Tensor>& new_tensors_;
  std::map<ir::ValueId, int> added_;
};

StatusOr<std::vector<Stream>> StreamsOf(const Model& assembled, const model::SourceOptions& options) {
  MARKEB_ASSIGN_OR_RETURN(std::vector<Stream> streams, FindStreams(assembled));
  // A COP1 header cannot say so.
  for (Stream& stream : streams) stream.has_separate_regions = options.separate_io_regions;
  return streams;
}

// What TFLite Micro would make of the file.
struct MicroFit {
  bool passes_regions = true;
  std::vector<std::string> refusals;
};

Status SuitsAnInterpreter(const model::Program& program, const MicroFit& micro, const model::SourceOptions& options) {
  if (options.no_interpreter && !program.variables.empty())
    return Unsupported("an interpreter needs the state in another form; compile without no-interpreter");
  const bool is_one_stream = program.streams.size() == 1 && program.runtime_operators.size() == 1;
  if (options.KeepsTensors() && options.separate_io_regions && !is_one_stream)
    return Unsupported(
        "with separate-io-regions, the run-time places the tensors and may overwrite them; leave it out");
  if (options.cop2 || micro.passes_regions) return OkStatus();
  return Unsupported(
      "with separate-io-regions, TFLite Micro can run only operators of one input, one output and no state, and Arm's "
      "Linux delegate reads only COP2; use COP2, or the raw format");
}

Status StartsOnMicro(const model::Program& program, const MicroFit& micro) {
  if (!micro.passes_regions) return Unsupported("the model needs %s", program.needs.front());
  if (!micro.refusals.empty()) return Unsupported("%s", Printable(micro.refusals.front()));
  // Firmware can add a custom operator to a resolver, but no built-in one.
  for (const model::RuntimeOperator& op : program.runtime_operators) {
    if (op.custom || !op.resolver_method.empty()) continue;
    return Unsupported("TFLite Micro has no kernel for %s, so the model cannot start; take it out of the model",
                       op.kind);
  }
  return OkStatus();
}

std::vector<std::string> MicroWarnings(const model::Program& program, const MicroFit& micro,
                                       const model::ImportRequest& request) {
  std::vector<std::string> warnings;
  std::vector<std::string> missing;
  for (const model::RuntimeOperator& op : program.runtime_operators) {
    if (op.resolver_method.empty()) missing.push_back(op.kind);
  }
  if (!missing.empty()) {
    warnings.push_back("TFLite Micro has no kernel for " + absl::StrJoin(missing, ", ") +
                       ", so the firmware must bring its own");
    if (const auto flex = std::ranges::find_if(missing, IsFlex); flex != missing.end())
      warnings.back() += ". " + *flex + " is " + ExplainFlex(*flex);
  }
  warnings.insert(warnings.end(), micro.refusals.begin(), micro.refusals.end());

  const std::optional<int64_t> budget = request.target.arena_cache_size;
  const int64_t tensors = program.SramBytes(/*has_fast_region=*/false);
  const int64_t total = program.micro_arena->Total();
  if (budget && !request.target.HasFastRegion() && tensors <= *budget && total > *budget) {
    warnings.push_back(safe::StrFormat(
        "the tensors take %d bytes and fit the budget of %d, but TFLite Micro needs an arena of %d with its own data "
        "and its kernels' buffers. If the budget is all that it has, give it as --sram-budget",
        tensors, *budget, total));
  }
  // The other needs follow from options whose help names them.
  if (!micro.passes_regions) {
    warnings.push_back("the .tflite file needs " + program.needs.front());
  } else if (std::ranges::count(program.needs, kNeedsPlannedVariables) > 0 && !request.options.state_in_arena) {
    warnings.push_back(safe::StrFormat(
        "as with Vela, the .tflite file needs %s. For those, add --ignore-ops UNIDIRECTIONAL_SEQUENCE_LSTM",
        kNeedsPlannedVariables));
  }
  return warnings;
}

}  // namespace

StatusOr<SubgraphPlan> Source::PlanSubgraph(int subgraph, const model::Executable& executable) const {
  const Subgraph& source = model_.subgraphs[subgraph];
  const ir::Graph& graph = *executable.graph;
  const StateBlocks& blocks = homes_[subgraph].blocks;
  const StateCopies& copies = homes_[subgraph].copies;
  SubgraphPlan plan = {.new_tensors = blocks.tensors};
  TensorTable tensors(source, graph, plan.new_tensors);
  plan.operators.assign(copies.before.begin(), copies.before.end());
  for (const model::Stage& stage : executable.stages) {
    if (stage.cpu_node.valid()) {
      plan.operators.emplace_back(tensors.Kept(graph.node(stage.cpu_node)));
      continue;
    }
    MARKEB_ASSIGN_OR_RETURN(Bytes payload, Wrap(stage.commands, executable.fast_bytes));
    for (const model::Placement& place : stage.placements) {
      // Without offsets, TFLite Micro gives a lone input and a lone output memory of their own.
      if (request.options.cop2 || stage.inputs.size() != 1 || stage.outputs.size() != 1)
        plan.region_offsets.push_back({tensors.Of(place.value), place.offset});
      if (!subgraphs[subgraph].io_regions_coincide) continue;
      const int64_t end = RoundUp(graph.type(place.value).SizeBytes(), target::kCacheLineBytes);
      plan.scratch_offset = std::max(plan.scratch_offset, end);
    }
    std::vector<int> inputs = tensors.Of(stage.inputs);
    if (std::erase_if(inputs, [&](int tensor) { return blocks.addresses.contains(tensor); }) > 0) {
      // The blocks are the first new tensors, and must be the first inputs to become regions 3 and up.
      std::vector<int> block_tensors(blocks.tensors.size());
      std::iota(block_tensors.begin(), block_tensors.end(), static_cast<int>(source.tensors.size()));
      inputs.insert(inputs.begin(), block_tensors.begin(), block_tensors.end());
    }
    plan.operators.emplace_back(NpuOperator{std::move(payload), std::move(inputs), tensors.Of(stage.outputs)});
  }
  plan.operators.insert(plan.operators.end(), copies.after.begin(), copies.after.end());
  for (const model::Placement& placement : executable.placements) {
    if (placement.region == target::kArenaRegion)
      plan.placements.push_back({tensors.Of(placement.value), placement.offset});
  }
  plan.scratch_bytes = std::max(executable.arena_bytes, target::kAlignment);  // No base may be null.
  return plan;
}

SubgraphPlan Source::PlanOnCpu(int subgraph) const {
  SubgraphPlan plan;
  for (int i = 0; i < std::ssize(model_.subgraphs[subgraph].operators); ++i)
    plan.operators.emplace_back(KeptOperator{i});
  for (const auto& [tensor, address] : subgraphs[subgraph].fixed_addresses)
    plan.placements.push_back({tensor, address.offset});
  return plan;
}

StatusOr<Model> Source::Assemble(const model::Compilation& compilation, Bytes constants) const {
  // A run-time passes null for a tensor of no bytes, which an older driver's cache hooks take for all of memory.
  constants.resize(std::max<size_t>(constants.size(), target::kAlignment));
  ModelPlan plan = {.constants = std::move(constants), .lasting_bytes = lasting_bytes, .notes = MakeNotes()};
  int64_t arena_bytes = lasting_bytes;
  int64_t fast_bytes = 0;
  for (int s = 0; s < std::ssize(subgraphs); ++s) {
    SubgraphPlan& part = plan.subgraphs.emplace_back();
    if (const std::optional<model::Executable>& executable = compilation.subgraphs[s]) {
      MARKEB_ASSIGN_OR_RETURN(part, PlanSubgraph(s, *executable));
      arena_bytes = std::max(arena_bytes, part.scratch_offset + part.scratch_bytes);
      fast_bytes = std::max(fast_bytes, executable->fast_bytes);
    } else {
      part = PlanOnCpu(s);
    }
  }
  plan.fast_scratch_bytes = std::max(fast_bytes, target::kAlignment);
  // A driver without fast memory leaves region 2 where its tensor is planned.
  const bool needs_room = fast_bytes > 0 && !request.options.assume_fast_memory;
  plan.fast_scratch_offset =
      needs_room ? RoundUp(arena_bytes, target::kCacheLineBytes) : plan.subgraphs[0].scratch_offset;
  MARKEB_ASSIGN_OR_RETURN(plan.idle_payload, Wrap({}, 0));
  MARKEB_ASSIGN_OR_RETURN(Model assembled, AssembleCompiledModel(model_, std::move(plan)));
  assembled.repeats_offsets = !request.options.state_in_arena;
  return assembled;
}

model::Program Source::Describe(const Model& assembled, const std::vector<Stream>& streams, int64_t file_bytes) const {
  model::Program program = DescribeProgram(assembled, streams);
  program.file_bytes = file_bytes;
  program.is_bare = request.is_bare || request.options.no_interpreter;
  return program;
}

StatusOr<model::Program> Source::Measure(const model::Compilation& compilation) const {
  if (request.options.OptionForBareAlone() != nullptr) return MakeBareProgram(*this, compilation);
  MARKEB_ASSIGN_OR_RETURN(const Model assembled, Assemble(compilation, compilation.constants));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<Stream> streams, StreamsOf(assembled, request.options));
  MARKEB_ASSIGN_OR_RETURN(const Bytes file, WriteModel(assembled));
  return Describe(assembled, streams, std::ssize(file));
}

StatusOr<model::Package> Source::MakePackage(model::Compilation compilation, const Context& context) const {
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0));
  if (const char* option = request.options.OptionForBareAlone()) {
    MARKEB_ASSIGN_OR_RETURN(model::Program program, MakeBareProgram(*this, std::move(compilation)));
    const Status no_file =
        Unsupported("an interpreter cannot run it with %s; use bare output and the raw format", option);
    return model::Package{.program = std::move(program), .file = no_file, .starts_on_micro = no_file};
  }
  Bytes constants = std::move(compilation.constants);
  MARKEB_ASSIGN_OR_RETURN(const Model assembled, Assemble(compilation, std::move(constants)));
  MARKEB_ASSIGN_OR_RETURN(const std::vector<Stream> streams, StreamsOf(assembled, request.options));
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0.5));
  MARKEB_ASSIGN_OR_RETURN(Bytes file, WriteModel(assembled));
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 1));

  model::Program program = Describe(assembled, streams, std::ssize(file));
  for (size_t s = 0; s < homes_.size(); ++s) {
    for (const std::vector<TensorCopy>* copies : {&homes_[s].copies.before, &homes_[s].copies.after}) {
      program.state_copies += std::ssize(*copies);
      for (const TensorCopy& copy : *copies) {
        program.state_copy_cycles += EstimateCpuCycles(
            model_.subgraphs[s], {.code = Builtin::kReshape, .inputs = {copy.from}, .outputs = {copy.to}});
      }
    }
  }
  const MicroFit micro = {MicroPassesRegions(assembled, streams), MicroRefusals(assembled)};
  const Status suits = SuitsAnInterpreter(program, micro, request.options);
  model::Package package = {.file = suits.ok() ? StatusOr<Bytes>(std::move(file)) : suits,
                            .starts_on_micro = suits.ok() ? StartsOnMicro(program, micro) : suits};
  if (request.options.no_interpreter) {
    program.needs = model::DriverNeeds(program);
  } else {
    package.warnings = MicroWarnings(program, micro, request);
  }
  package.program = std::move(program);
  return package;
}

}  // namespace markeb::tflite
