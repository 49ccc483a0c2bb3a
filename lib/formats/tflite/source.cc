#include "formats/tflite/source.h"

#include <algorithm>

#include "formats/tflite/advice.h"
#include "formats/tflite/edges.h"
#include "formats/tflite/import/import.h"
#include "formats/tflite/import/resources.h"
#include "formats/tflite/needless_jobs.h"
#include "formats/tflite/program.h"
#include "formats/tflite/rewrite/float_state.h"
#include "formats/tflite/rewrite/islands.h"
#include "model/pixels.h"

namespace markeb::tflite {
namespace {

template <typename Predicate>
bool AnyOperator(const Model& model, Predicate holds) {
  return std::any_of(model.subgraphs.begin(), model.subgraphs.end(), [&](const Subgraph& subgraph) {
    return std::any_of(subgraph.operators.begin(), subgraph.operators.end(),
                       [&](const Operator& op) { return holds(subgraph, op); });
  });
}

bool ReadsVariable(const Subgraph& subgraph, const Operator& op) {
  return std::any_of(op.inputs.begin(), op.inputs.end(),
                     [&](int input) { return input != kNoTensor && subgraph.tensors[input].is_variable; });
}

bool HandlesResource(const Operator& op) {
  using enum Builtin;
  return op.code == kCallOnce || op.code == kVarHandle || op.code == kReadVariable || op.code == kAssignVariable;
}

bool IsIgnored(const model::SourceOptions& options, const std::string& kind) {
  return std::ranges::count(options.ignored_operators, kind) > 0;
}

bool HasAllStateOnNpu(const Subgraph& subgraph, const std::vector<std::string>& cpu_reasons) {
  for (size_t i = 0; i < subgraph.operators.size(); ++i) {
    if (IsStateAccess(subgraph, subgraph.operators[i]) && !cpu_reasons[i].empty()) return false;
  }
  return true;
}

// Changes that keep every result, and that leave more to the NPU.
StatusOr<Unrolling> Rewrite(Model& model, const model::ImportRequest& request, const Context& context) {
  Unrolling unrolling;
  if (!request.keeps_loops && !IsIgnored(request.options, "WHILE")) {
    MARKEB_ASSIGN_OR_RETURN(unrolling, UnrollLoops(model, context));
  }
  if (IsIgnored(request.options, "QUANTIZE") || IsIgnored(request.options, "DEQUANTIZE")) return unrolling;
  HoldStateAsIntegers(model);
  StraightenFloatIslands(model, [&](const Operator& op) { return IsIgnored(request.options, op.Name()); });
  return unrolling;
}

}  // namespace

// Resource variables become state that the NPU keeps if it can keep them all, and the run-time lets it.
StatusOr<std::unique_ptr<model::Source>> Source::Import(Model model, const model::ImportRequest& request,
                                                        const model::GraphTrial& runs_on_npu, const Context& context) {
  std::vector<std::string> added_outputs = ExposeTensors(model, request.options.kept_tensors);
  MARKEB_ASSIGN_OR_RETURN(const Unrolling unrolling, Rewrite(model, request, context));
  const bool has_integer_edges = request.options.integer_io && DropFloatEdges(model, context);
  const StateChoice state = request.is_bare ? StateChoice() : ChooseStateForm(request.options, request.target);
  std::unique_ptr<Source> source;
  const bool may_rewrite = !IsIgnored(request.options, "CALL_ONCE") && !IsIgnored(request.options, "VAR_HANDLE");
  if (std::optional<Model> rewritten = may_rewrite ? WithResourcesAsVariables(model) : std::nullopt) {
    source = std::make_unique<Source>(*std::move(rewritten), request);
    MARKEB_RETURN_IF_ERROR(source->ImportSubgraphs({}, runs_on_npu, context));
    if (!HasAllStateOnNpu(source->model_.subgraphs[0], source->subgraphs[0].cpu_reasons)) source.reset();
  }
  const bool keeps_resources = source && !state.cpu_reason.empty();
  if (!source || keeps_resources) {
    source = std::make_unique<Source>(std::move(model), request);
    MARKEB_RETURN_IF_ERROR(source->ImportSubgraphs(state, runs_on_npu, context));
  }
  source->has_new_edges = has_integer_edges || !added_outputs.empty();
  source->added_outputs = std::move(added_outputs);
  source->loop_runs = unrolling.runs;
  const Model& chosen = source->model_;
  source->float_advice = AdviseOnWholeModel(chosen);
  for (int s = 0; s < std::ssize(chosen.subgraphs); ++s) {
    for (size_t i = 0; keeps_resources && i < chosen.subgraphs[s].operators.size(); ++i) {
      if (HandlesResource(chosen.subgraphs[s].operators[i])) source->subgraphs[s].cpu_reasons[i] = state.cpu_reason;
    }
    AdviseOnFloats(chosen.subgraphs[s], source->float_advice, source->subgraphs[s].cpu_reasons);
    source->ExplainLoops(s, unrolling);
    if ((source->subgraphs[s].is_entry = IsEntry(chosen, s))) {
      source->ExplainFloatEdges(s);
      if (request.options.uint8_inputs) MARKEB_RETURN_IF_ERROR(source->TakePixels(s));
    }
    source->GiveStateAHome(state.form, s);
  }
  source->subgraphs[0].io_regions_coincide = source->SuitsBothRuntimes();
  source->has_bare_form = request.keeps_loops || keeps_resources ||
                          (state.form != StateForm::kInArena && AnyOperator(chosen, ReadsVariable));
  return source;
}

Status Source::ImportSubgraphs(const StateChoice& state, const model::GraphTrial& runs_on_npu, const Context& context) {
  const ImportOptions options = {.litert_fully_connected = request.options.litert_fully_connected,
                                 .force_symmetric_int_weights = request.options.force_symmetric_int_weights};
  for (const Subgraph& subgraph : model_.subgraphs) {
    std::map<int, std::string> needless;
    const auto trial = [&](std::span<const int> operators, const ir::Graph& graph) -> Status {
      for (const int index : operators) {
        const Operator& op = subgraph.operators[index];
        if (IsIgnored(request.options, op.Name())) return Unsupported("%s%s", kIgnoredReason, op.Name());
        if (needless.contains(index)) return Unsupported("%s", needless[index]);
        if (state.form == StateForm::kOnCpu && ReadsVariable(subgraph, op)) return Unsupported("%s", state.cpu_reason);
      }
      return runs_on_npu(graph);
    };
    MARKEB_ASSIGN_OR_RETURN(subgraphs.emplace_back(), ImportSubgraph(subgraph, options, trial, context));
    // A model that needs no CPU at all is one job in any case.
    const auto is_on_npu = [](const std::string& reason) { return reason.empty(); };
    if (subgraphs.size() > 1 || !std::ranges::all_of(subgraphs.back().cpu_reasons, is_on_npu))
      needless = OperatorsOfNeedlessJobs(subgraph, subgraphs.back());
    if (!needless.empty()) {
      MARKEB_ASSIGN_OR_RETURN(subgraphs.back(), ImportSubgraph(subgraph, options, trial, context));
    }
    AddCpuCycles(model_, std::ssize(subgraphs) - 1, subgraphs.back().source);
  }
  homes_.resize(subgraphs.size());
  return OkStatus();
}

void Source::ExplainLoops(int subgraph, const Unrolling& unrolling) {
  const std::vector<Operator>& operators = model_.subgraphs[subgraph].operators;
  for (size_t i = 0; i < operators.size(); ++i) {
    if (operators[i].code != Builtin::kWhile) continue;
    std::string& reason = subgraphs[subgraph].cpu_reasons[i];
    if (const auto obstacle = unrolling.obstacles.find({subgraph, operators[i].source_index});
        obstacle != unrolling.obstacles.end()) {
      reason = "the CPU runs this loop, since " + obstacle->second;
    } else if (IsIgnored(request.options, "WHILE")) {
      reason = std::string(kIgnoredReason) + "WHILE";
    } else if (request.keeps_loops) {
      reason =
          "for this goal and these budgets, loops cost less than copies of their bodies; --require-npu unrolls them";
    }
  }
}

void Source::ExplainFloatEdges(int subgraph) {
  if (request.options.integer_io) return;
  const Subgraph& source = model_.subgraphs[subgraph];
  const std::vector<bool> is_edge = FloatEdgeOperators(source);
  for (size_t i = 0; i < is_edge.size(); ++i) {
    if (!is_edge[i]) continue;
    subgraphs[subgraph].cpu_reasons[i] =
        safe::StrFormat("the model's %s is floating point; --integer-io makes it an integer, and drops this operator",
                        source.operators[i].code == Builtin::kQuantize ? "input" : "output");
  }
}

// Only the first subgraph must have such an input.
Status Source::TakePixels(int subgraph) {
  const StatusOr<bool> has_changed = TakeUnsignedInputs(subgraphs[subgraph]);
  if (!has_changed.ok()) return subgraph == 0 ? has_changed.status() : OkStatus();
  has_new_edges |= *has_changed;
  const model::Subgraph& outline = subgraphs[subgraph].source;
  Subgraph& source = model_.subgraphs[subgraph];
  source.tensors.resize(outline.tensors.size());
  for (size_t i = 0; i < outline.inputs.size(); ++i) {
    if (outline.inputs[i] == source.inputs[i]) continue;
    const model::Tensor& pixels = outline.tensors[outline.inputs[i]];
    source.tensors[outline.inputs[i]] = {pixels.name, pixels.type, pixels.shape, pixels.quantization};
    source.tensors[source.inputs[i]].name = pixels.name + "/int8";
  }
  ReplaceInputs(model_, subgraph, outline.inputs);
  return OkStatus();
}

void Source::GiveStateAHome(StateForm form, int subgraph) {
  if (form != StateForm::kOwnBases && form != StateForm::kCopied) return;
  model::ImportedSubgraph& imported = subgraphs[subgraph];
  std::optional<StateBlocks> blocks;
  if (form == StateForm::kOwnBases) blocks = GatherState(model_.subgraphs[subgraph], imported.graph);
  if (!blocks) {
    homes_[subgraph].copies = PassStateThrough(model_.subgraphs[subgraph], imported.graph);
    return;
  }
  imported.fixed_addresses = blocks->addresses;
  imported.state_bytes = blocks->Bytes();
  homes_[subgraph].blocks = *std::move(blocks);
}

// With COP2, the plan holds offsets in the I/O regions for Arm's Linux delegate. TFLite Micro takes those for offsets
// in its arena, and so puts a lone input and a lone output in one place. One stream by itself can be made to bear that.
bool Source::SuitsBothRuntimes() const {
  const model::ImportedSubgraph& main = subgraphs[0];
  return request.options.separate_io_regions && request.options.cop2 && !request.options.KeepsTensors() &&
         request.options.OptionForBareAlone() == nullptr && subgraphs.size() == 1 &&
         !AnyOperator(model_, ReadsVariable) &&
         std::ranges::all_of(main.cpu_reasons, [](const std::string& reason) { return reason.empty(); }) &&
         main.graph.inputs.size() == 1 && main.graph.outputs.size() == 1;
}

}  // namespace markeb::tflite
