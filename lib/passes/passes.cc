#include "passes/passes.h"

#include "ir/verifier.h"
#include "passes/channel_selection.h"
#include "passes/lean/rules.h"
#include "passes/legalize/rules.h"
#include "passes/optimize/rules.h"
#include "passes/pipeline.h"
#include "passes/speed/fastest.h"
#include "passes/speed/rules.h"

namespace markeb::passes {
namespace {

constexpr Rule kSimplifyingRules[] = {FoldConstants,
                                      SimplifyViews,
                                      FindChannelSelection,
                                      FoldChannelSelection,
                                      TransposeMatMul,
                                      FoldTransposeIntoWeights,
                                      FoldPad,
                                      FoldSignChange,
                                      SplitAtChannelPad,
                                      ShrinkOperands,
                                      TabulateByteFunction,
                                      FuseStageBeforeExpansion};

class Pipeline {
 public:
  Pipeline(ir::Graph graph, const target::Target& target, const Context& context, Thrift* thrift = nullptr)
      : graph_(std::move(graph)), target_(target), context_(context), thrift_(thrift) {}

  ir::Graph Finish() { return std::move(graph_); }

  // Runs `rules` until none applies. `stage` names them in a failure.
  Status Settle(const char* stage, std::span<const Rule> rules) {
    constexpr int kMaxRounds = 100;
    for (int round = 0; round < kMaxRounds; ++round) {
      MARKEB_ASSIGN_OR_RETURN(const bool changed, Rewriter::Run(graph_, rules, target_, context_, thrift_));
      if (!changed) return round == 0 ? OkStatus() : Verify(stage);
    }
    return Unsupported("no form that this NPU runs was found in %d steps", kMaxRounds);
  }

  Status RunOnce(const char* stage, std::span<const Rule> rules) {
    MARKEB_ASSIGN_OR_RETURN(const bool changed, Rewriter::Run(graph_, rules, target_, context_, thrift_));
    return changed ? Verify(stage) : OkStatus();
  }

  Status Optimize(std::span<const Rule> speed_rules) {
    MARKEB_RETURN_IF_ERROR(RunOnce("choosing faster forms", kEarlyForms));
    MARKEB_RETURN_IF_ERROR(RunOnce("opening", kOpeningRules));
    // Before constants are folded, so that widened ones are still seen as narrow.
    constexpr Rule kNarrowing[] = {NarrowArithmetic};
    MARKEB_RETURN_IF_ERROR(Settle("narrowing", kNarrowing));
    MARKEB_RETURN_IF_ERROR(CancelTransposes());
    MARKEB_RETURN_IF_ERROR(Settle("simplifying", kSimplifyingRules));
    MARKEB_ASSIGN_OR_RETURN(const bool has_chosen, Rewriter::Run(graph_, kExpansionForms, target_, context_, thrift_));
    if (ShareRepeats(graph_) || has_chosen) {
      MARKEB_RETURN_IF_ERROR(Verify("sharing repeats"));
      MARKEB_RETURN_IF_ERROR(Settle("simplifying", kSimplifyingRules));
    }
    MARKEB_RETURN_IF_ERROR(Expand());
    if (ShareRepeats(graph_)) MARKEB_RETURN_IF_ERROR(Verify("sharing repeats"));
    MARKEB_RETURN_IF_ERROR(RunOnce("choosing faster forms", speed_rules));
    const Rewriter::Closure sharing = ShareScaleRecords(graph_);
    if (!sharing) return OkStatus();
    MARKEB_RETURN_IF_ERROR(Rewriter::RunClosure(graph_, sharing, target_, context_, thrift_).status());
    return Settle("sharing scale records", kLegalizingRules);
  }

  // A Convert gets its chance to fuse before it is expanded.
  Status Expand() {
    std::vector<Rule> rules = {SimplifyViews, FoldChannelSelection, FuseStage, SpreadOverChannels, PoolByRows};
    rules.insert(rules.end(), std::begin(kLegalizingRules), std::end(kLegalizingRules));
    return Settle("expanding", rules);
  }

 private:
  Status Verify(const char* stage) const { return WithContext(ir::Verify(graph_), "the graph after %s", stage); }

  // Weighted by speed. Moving the channel axis is slow, and so is a reduction of int32 that is not over that axis.
  int64_t TransposedBytes() const {
    constexpr int64_t kSlowdown = 8;
    int64_t bytes = 0;
    for (const ir::Node& node : graph_.nodes) {
      const auto* transpose = std::get_if<ir::Transpose>(&node.op);
      const auto* reduce = std::get_if<ir::Reduce>(&node.op);
      if (transpose == nullptr && reduce == nullptr) continue;
      const ir::Type& input = graph_.type(node.operands[0]);
      if (input.shape.empty()) continue;
      const bool slow = transpose ? transpose->permutation.back() + 1 != input.shape.size()
                                  : input.element == DataType::kInt32 && graph_.type(node.results[0]).shape.back() > 1;
      bytes += input.SizeBytes() * (slow ? kSlowdown : transpose ? 1 : 0);
    }
    return bytes;
  }

  // Sinking doubles a transpose at each fork, and pays only if enough of them cancel.
  Status CancelTransposes() {
    if (TransposedBytes() == 0) return OkStatus();
    constexpr Rule kMerging[] = {FoldConstants, SimplifyViews, FindChannelSelection, TransposeMatMul,
                                 FoldTransposeIntoWeights};
    constexpr Rule kSinking[] = {FoldConstants, SimplifyViews, SinkTranspose};
    MARKEB_RETURN_IF_ERROR(Settle("merging transposes", kMerging));
    Pipeline sunk = *this;
    MARKEB_RETURN_IF_ERROR(sunk.Settle("sinking transposes", kSinking));
    if (sunk.TransposedBytes() < TransposedBytes()) graph_ = sunk.Finish();
    return OkStatus();
  }

  ir::Graph graph_;
  const target::Target& target_;
  const Context& context_;
  Thrift* const thrift_;
};

}  // namespace

StatusOr<ir::Graph> Legalize(const ir::Graph& graph, const target::Target& target, const Context& context) {
  Pipeline pipeline(graph, target, context);
  MARKEB_RETURN_IF_ERROR(pipeline.RunOnce("opening", kOpeningRules));
  MARKEB_RETURN_IF_ERROR(pipeline.Settle("expanding", kLegalizingRules));
  return pipeline.Finish();
}

StatusOr<ir::Graph> Optimize(const ir::Graph& graph, const target::Target& target, const Context& context) {
  MARKEB_ASSIGN_OR_RETURN(Fastest fastest, FindFastest(graph, target, context));
  return std::move(fastest.primitive);
}

StatusOr<ir::Graph> Expand(ir::Graph graph, const target::Target& target) {
  const Context context;
  Pipeline pipeline(std::move(graph), target, context);
  MARKEB_RETURN_IF_ERROR(pipeline.RunOnce("opening", kOpeningRules));
  MARKEB_RETURN_IF_ERROR(pipeline.Expand());
  return pipeline.Finish();
}

StatusOr<ir::Graph> OptimizeWith(std::span<const Rule> speed_rules, const ir::Graph& graph,
                                 const target::Target& target, const Context& context, Thrift* thrift) {
  Pipeline pipeline(graph, target, context, thrift);
  const Status status = pipeline.Optimize(speed_rules);
  if (status.ok()) return pipeline.Finish();
  if (status.code() != error::kUnsupported) return status;
  // If this fails too, the NPU cannot run the graph, and the optimiser is not to blame.
  MARKEB_ASSIGN_OR_RETURN(ir::Graph plain, Legalize(graph, target, context));
  WarnOfOptimiserFailure(status, context);
  return plain;
}

StatusOr<ir::Graph> OptimizeOrRefuse(ir::Graph graph, const target::Target& target, const Context& context,
                                     Thrift& thrift) {
  Pipeline pipeline(std::move(graph), target, context, &thrift);
  MARKEB_RETURN_IF_ERROR(pipeline.Optimize(kSpeedRules));
  return pipeline.Finish();
}

void WarnOfOptimiserFailure(const Status& failure, const Context& context) {
  context.Log(Severity::kWarning,
              "the optimiser failed, so the result is exact but may be slower and larger than it could be; please "
              "report this fault in markeb: " +
                  MessageOf(failure));
}

}  // namespace markeb::passes
