#include "driver/build.h"

#include <algorithm>

#include "driver/compile_report.h"
#include "driver/lowered.h"
#include "driver/source.h"
#include "formats/tflite/file/writer.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "isa/registers.h"
#include "passes/passes.h"
#include "report/text.h"
#include "schedule/plan_text.h"
#include "schedule/scheduler.h"

namespace markeb::driver {
namespace {

// The graph shows neither side effects nor the tensors whose memory the compiler does not plan.
bool MustKeepOrder(const tflite::Subgraph& subgraph, const tflite::Operator& op) {
  const auto is_hidden = [&](int index) {
    if (index == tflite::kNoTensor) return false;
    const tflite::Tensor& tensor = subgraph.tensors[index];
    return !tensor.is_constant &&
           (tensor.is_dynamic || BitsOf(tensor.type) == 0 || tensor.type == tflite::TensorType::kResource);
  };
  return HasSideEffects(subgraph, op) || std::any_of(op.inputs.begin(), op.inputs.end(), is_hidden) ||
         std::any_of(op.outputs.begin(), op.outputs.end(), is_hidden);
}

bool Dumps(const Options& options, const char* stage) {
  return std::find(options.dumps.begin(), options.dumps.end(), stage) != options.dumps.end();
}

Status EndStage(const char* stage, int subgraph, const ir::Graph& graph, const Options& options,
                const Context& context) {
  if (Dumps(options, stage))
    context.Log(Severity::kDebug, safe::StrFormat("# Subgraph %d after %s\n%s", subgraph, stage, ir::ToText(graph)));
  const Status valid = ir::Verify(graph);
  return valid.ok() ? valid : Internal("markeb's graph is not valid after %s: %s", stage, MessageOf(valid));
}

bool HasNpuWork(const ir::Graph& graph) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const ir::Node& node) {
    return !std::holds_alternative<ir::Input>(node.op) && !std::holds_alternative<ir::Constant>(node.op) &&
           !std::holds_alternative<ir::Opaque>(node.op);
  });
}

void ChooseHomeOfState(StateForm form, tflite::Subgraph& subgraph, LoweredSubgraph& lowered) {
  if (form != StateForm::kOwnBases && form != StateForm::kCopied) return;
  std::optional<StateBlocks> blocks;
  if (form == StateForm::kOwnBases) blocks = GatherState(subgraph, lowered.graph);
  if (blocks) {
    lowered.state_blocks = *std::move(blocks);
  } else {
    lowered.state_copies = PassStateThrough(subgraph, lowered.graph);
  }
}

// `model` is the source's, and gains the tensors that its state needs.
StatusOr<std::vector<LoweredSubgraph>> ImportAll(const Request& request, tflite::Model& model, const Context& context) {
  std::vector<LoweredSubgraph> subgraphs;
  for (int s = 0; s < std::ssize(model.subgraphs); ++s) {
    MARKEB_ASSIGN_OR_RETURN(tflite::ImportedSubgraph imported, ImportGraph(request, s, context));
    subgraphs.push_back({std::move(imported.graph), std::move(imported.cpu_reasons)});
    ChooseHomeOfState(request.state.form, model.subgraphs[s], subgraphs.back());
    MARKEB_RETURN_IF_ERROR(EndStage("import", s, subgraphs.back().graph, *request.options, context));
  }
  return subgraphs;
}

// Partitions `graph`, which has only primitive operators, plans it and writes its commands.
Status Lower(const Request& request, int s, const ir::Graph& graph, const schedule::Options& schedule,
             const Context& context, LoweredSubgraph& lowered, Bytes& constants) {
  MARKEB_RETURN_IF_ERROR(EndStage("passes", s, graph, *request.options, context));
  lowered.graph = passes::Partition(graph, [&subgraph = request.source->tflite.subgraphs[s]](int op) {
    return MustKeepOrder(subgraph, subgraph.operators[op]);
  });
  MARKEB_RETURN_IF_ERROR(EndStage("partition", s, lowered.graph, *request.options, context));
  MARKEB_ASSIGN_OR_RETURN(const schedule::Plan plan,
                          schedule::MakePlan(lowered.graph, *request.target, schedule, context));
  if (Dumps(*request.options, "plan")) context.Log(Severity::kDebug, schedule::ToText(lowered.graph, plan));
  const lowering::Options options{request.options->max_block_dependency, schedule.io_regions_may_coincide};
  MARKEB_ASSIGN_OR_RETURN(lowered.executable, lowering::Lower(plan, request.target->npu, options, context, constants));
  return OkStatus();
}

// Each operator was tried alone, unoptimised and unchained. So only that form is known to suit the back end.
Status OptimizeAndLower(const Request& request, int s, schedule::Options schedule, const Context& context,
                        LoweredSubgraph& lowered, Bytes& constants) {
  const ir::Graph imported = std::move(lowered.graph);
  const size_t earlier_bytes = constants.size();
  MARKEB_ASSIGN_OR_RETURN(ir::Graph graph, passes::Optimize(imported, *request.target, context));
  const Status status = Lower(request, s, graph, schedule, context, lowered, constants);
  if (status.code() != error::kUnsupported) return status;
  passes::WarnOfOptimiserFailure(status, context);
  constants.resize(earlier_bytes);
  schedule.chain = false;
  MARKEB_ASSIGN_OR_RETURN(graph, passes::Legalize(imported, *request.target, context));
  return Lower(request, s, graph, schedule, context, lowered, constants);
}

// With COP2, the plan holds offsets in the I/O regions for Arm's Linux delegate. TFLite Micro takes those for offsets
// in its arena, and so puts a lone input and a lone output in one place. One stream by itself can be made to bear that.
bool SuitsBothRuntimes(const Request& request, const LoweredSubgraph& lowered) {
  const auto is_on_npu = [](const std::string& cpu_reason) { return cpu_reason.empty(); };
  return request.schedule.separate_io_regions && request.options->cop2 && request.source->format == Format::kTflite &&
         request.source->tflite.subgraphs.size() == 1 && !HasVariables(*request.source) &&
         std::all_of(lowered.cpu_reasons.begin(), lowered.cpu_reasons.end(), is_on_npu) &&
         lowered.graph.inputs.size() == 1 && lowered.graph.outputs.size() == 1;
}

// Each subgraph gets the arena above those before it, since one may run in the middle of another. The main one comes
// last, so that its plan meets the budget for them all.
Status LowerAll(const Request& request, const Context& context, std::vector<LoweredSubgraph>& subgraphs,
                Bytes& constants) {
  const target::Target& target = *request.target;
  schedule::Options schedule = request.schedule;
  for (int s = static_cast<int>(subgraphs.size()) - 1; s >= 0; --s) {
    LoweredSubgraph& lowered = subgraphs[s];
    if (!HasNpuWork(lowered.graph)) continue;
    schedule.variable_addresses = lowered.state_blocks.addresses;
    schedule.beside_arena_bytes += lowered.state_blocks.Bytes();
    schedule::Options own = schedule;
    if (s > 0 && !target.HasFastRegion() && schedule.budget_bytes && HasNpuWork(subgraphs[0].graph)) {
      own.goal = schedule::Goal::kSize;
      own.budget_bytes.reset();
    }
    own.io_regions_may_coincide = lowered.io_regions_coincide = SuitsBothRuntimes(request, lowered);
    lowered.arena_base = schedule.arena_base;
    MARKEB_RETURN_IF_ERROR(OptimizeAndLower(request, s, own, context, lowered, constants));
    schedule.arena_base = RoundUp(lowered.executable->summary.arena_bytes, schedule.cpu_tensor_alignment);
    if (request.options->check_hazards)
      MARKEB_RETURN_IF_ERROR(CheckStreams(lowered, target, std::ssize(constants), context));
  }
  return OkStatus();
}

StatusOr<tflite::Model> Assemble(const tflite::Model& source, const std::vector<LoweredSubgraph>& subgraphs,
                                 Bytes constants, const Options& options, const target::Npu& npu) {
  // A run-time passes null for a tensor of no bytes, which an older driver's cache hooks take for all of memory.
  constants.resize(std::max<size_t>(constants.size(), target::kAlignment));
  tflite::ModelPlan plan = {.constants = std::move(constants), .fast_scratch_bytes = target::kAlignment};
  int64_t arena_bytes = 0;
  bool uses_fast_region = false;
  for (size_t s = 0; s < subgraphs.size(); ++s) {
    MARKEB_ASSIGN_OR_RETURN(plan.subgraphs.emplace_back(),
                            PlanSubgraph(source.subgraphs[s], subgraphs[s], options, npu));
    if (!subgraphs[s].executable) continue;
    arena_bytes = std::max(arena_bytes, plan.subgraphs.back().scratch_offset + plan.subgraphs.back().scratch_bytes);
    uses_fast_region |= subgraphs[s].executable->summary.fast_bytes > 0;
    plan.fast_scratch_bytes = std::max(plan.fast_scratch_bytes, subgraphs[s].executable->summary.fast_bytes);
  }
  // A driver without fast memory leaves region 2 where its tensor is planned.
  const bool needs_room = uses_fast_region && !options.assume_fast_memory;
  plan.fast_scratch_offset =
      needs_room ? RoundUp(arena_bytes, target::kCacheLineBytes) : plan.subgraphs[0].scratch_offset;
  Bytes stop;
  isa::AppendCommand(stop, isa::ShortCommand(isa::kOpStop, isa::kStopMask));
  MARKEB_ASSIGN_OR_RETURN(plan.idle_payload, WrapStream(npu, stop, options, 0));
  return tflite::AssembleCompiledModel(source, std::move(plan));
}

}  // namespace

StatusOr<Program> Build(const Request& request, const Context& context) {
  const Options& options = *request.options;
  Program program = {.options = options, .source_format = request.source->format};
  report::Report& report = program.report;
  report = {
      .name = report::Printable(options.name), .format = NameOf(program.source_format), .target = *request.target};

  tflite::Model source = request.source->tflite;
  MARKEB_ASSIGN_OR_RETURN(std::vector<LoweredSubgraph> subgraphs, ImportAll(request, source, context));
  const OperatorNumbers numbers = ListSourceOperators(source, subgraphs, report);
  if (options.require_npu) MARKEB_RETURN_IF_ERROR(WithContext(RefuseCpuOperators(report), "require-npu"));

  Bytes constants;
  MARKEB_RETURN_IF_ERROR(LowerAll(request, context, subgraphs, constants));

  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0));
  MARKEB_ASSIGN_OR_RETURN(program.model,
                          Assemble(source, subgraphs, std::move(constants), options, request.target->npu));
  program.model.repeats_offsets = !options.state_in_arena;
  MARKEB_ASSIGN_OR_RETURN(program.streams, FindStreams(program.model));
  // A COP1 header cannot say so.
  for (Stream& stream : program.streams) stream.has_separate_regions = options.schedule.separate_io_regions;
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 0.5));
  MARKEB_ASSIGN_OR_RETURN(program.file, tflite::WriteModel(program.model));
  MARKEB_RETURN_IF_ERROR(context.Progress("writing the model", 1));
  MARKEB_RETURN_IF_ERROR(ReportOnProgram(subgraphs, numbers, context, program));
  return program;
}

}  // namespace markeb::driver
