#include "run/verify.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "run/tensor_files.h"
#include "run/verify/comparison.h"
#include "run/verify/inputs.h"
#include "run/verify/inside.h"
#include "run/verify/interfaces.h"
#include "run/verify/scout.h"
#include "run/verify/verdict.h"

namespace markeb::run {
namespace {

// The search for inputs ends when this many runs in a row have reached nothing new. But a changed weight may show in
// only one run of a hundred, so it goes on while runs are cheap. Work is in Inside's units.
constexpr int kRunsWithoutGain = 24;
constexpr int kCheapRuns = 256;
constexpr int64_t kCheapWork = 40'000'000;
constexpr int64_t kMostWork = 250'000'000;
// The layers are compared after this run too. With more runs a fault spreads, until no later layer can be found.
constexpr int kEarlyRun = 8;
// The source may refuse this many made-up sets, and two more for each that it takes.
constexpr int kSpareRefusals = 24;

// Each session has its own range of HostCall::instance, so that the host gives it fresh state.
constexpr int64_t kInstancesOfOneSession = int64_t{1} << 46;

// What the user has given.
struct Task {
  const model::Entry& source;
  const model::Model& compiled;
  const VerifyOptions& options;
  std::vector<std::vector<Bytes>> input_sets;  // For the source's entry.
};

struct Sessions {
  std::unique_ptr<model::Session> source;
  std::unique_ptr<model::Session> compiled;
  std::unique_ptr<model::Session> scout;  // Once the source has refused made-up inputs.
  int64_t first_instance = 0;
};

model::Probe WithInstances(model::Probe probe, int64_t first_instance) {
  probe.first_instance = first_instance;
  return probe;
}

// One pass from the models' first state.
class VerifyAttempt {
 public:
  VerifyAttempt(Sessions sessions, const Task& task, int most_runs)
      : source_(std::move(sessions.source)),
        compiled_(std::move(sessions.compiled)),
        task_(task),
        most_runs_(most_runs),
        inside_(*source_),
        comparison_(*source_, WithInstances(inside_.SourceProbe(), sessions.first_instance), *compiled_,
                    WithInstances(inside_.CompiledProbe(), sessions.first_instance + kInstancesOfOneSession),
                    task.compiled.notes.added_outputs) {
    if (sessions.scout) {
      scout_.emplace(std::move(sessions.scout), sessions.first_instance + 2 * kInstancesOfOneSession, SkipsOverflows());
    }
  }

  StatusOr<Verification> Run(const Context& caller) {
    Context context = caller;
    context.progress = [&](const char*, double) { return caller.Progress("verifying", Done()).ok(); };
    if (std::string mismatch = CompareSignatures(*source_, *compiled_); !mismatch.empty())
      return Verification{.verdict = Verdict::kDiffer, .message = std::move(mismatch)};
    for (const int subgraph : source_->entries()) {
      if (std::optional<Verification> obstacle = AddEntry(subgraph)) return *std::move(obstacle);
    }
    MARKEB_RETURN_IF_ERROR(RunGivenSets(context));
    MARKEB_RETURN_IF_ERROR(Search(context));
    // A branch that no input takes is run by itself.
    for (const int subgraph : comparison_.is_wrong() || is_early_ ? std::vector<int>() : inside_.SubgraphsNotRun()) {
      std::optional<Verification> obstacle = AddEntry(subgraph);
      if (obstacle && obstacle->verdict == Verdict::kDiffer) return *std::move(obstacle);
    }
    MARKEB_RETURN_IF_ERROR(Search(context));
    MARKEB_ASSIGN_OR_RETURN(Verification result, Conclude(context));
    MARKEB_RETURN_IF_ERROR(caller.Progress("verifying", 1));
    return result;
  }

  // Whether the source refused made-up inputs, which has spoilt the histories.
  bool was_refused() const { return outcome_ == Comparison::Outcome::kRefused; }

 private:
  struct Entry {
    int subgraph = 0;
    InputSearch search;
    int runs = 0;  // On different inputs.
    int made_up_runs = 0;
    int runs_without_gain = 0;
    int spare_refusals = kSpareRefusals;
  };

  // The user's inputs show what the model is for. Without any, an overflow is worth reporting.
  bool SkipsOverflows() const { return !task_.input_sets.empty(); }

  bool Select(int subgraph) { return source_->Select(subgraph) && compiled_->Select(subgraph); }

  std::optional<Verification> AddEntry(int subgraph) {
    if (!Select(subgraph)) {
      return Verification{.message = safe::StrFormat("subgraph %d cannot be run by itself in both models", subgraph)};
    }
    const model::Notes& notes = task_.compiled.notes;
    const std::string mismatch =
        CompareInterfaces(*source_, *compiled_, notes.has_new_edges, subgraph == 0 ? notes.added_outputs.size() : 0);
    if (!mismatch.empty()) {
      const std::string place = subgraph == 0 ? "" : safe::StrFormat("in subgraph %d, ", subgraph);
      return Verification{.verdict = Verdict::kDiffer, .message = place + mismatch};
    }
    entries_.push_back({subgraph, InputSearch(*source_, task_.options.seed * 1'000'003 + subgraph)});
    return std::nullopt;
  }

  Status RunGivenSets(const Context& context) {
    Entry& entry = *std::ranges::find(entries_, task_.source.subgraph, &Entry::subgraph);
    std::set<std::reference_wrapper<const std::vector<Bytes>>, std::less<std::vector<Bytes>>> different;
    for (const std::vector<Bytes>& inputs : task_.input_sets) {
      if (outcome_ != Comparison::Outcome::kRan) break;
      entry.search.Adopt(inputs);
      MARKEB_RETURN_IF_ERROR(RunOnce(entry, inputs, /*is_made_up=*/false, context));
      if (!different.insert(inputs).second) --entry.runs;
    }
    return OkStatus();
  }

  Status RunOnce(Entry& entry, const std::vector<Bytes>& inputs, bool is_made_up, const Context& context) {
    Select(entry.subgraph);
    const int earlier_runs = is_made_up ? entry.made_up_runs++ : entry.runs;
    inside_.BeginRun(/*compares_sums=*/earlier_runs < Inside::kLeastRuns || inside_.work() < kCheapWork);
    const bool had_overflowed = comparison_.has_overflowed();
    MARKEB_ASSIGN_OR_RETURN(outcome_, comparison_.Run(inputs, is_made_up, context));
    if (is_made_up && SkipsOverflows() && !had_overflowed && comparison_.has_overflowed())
      outcome_ = Comparison::Outcome::kRefused;
    const Coverage::Gain gain = inside_.EndRun();
    entry.search.Reward(gain);
    ++entry.runs;
    entry.runs_without_gain = gain.channels + gain.values > 0 ? 0 : entry.runs_without_gain + 1;
    return OkStatus();
  }

  StatusOr<bool> SourceTakes(Entry& entry, const std::vector<Bytes>& inputs, const Context& context) {
    if (!scout_) return true;
    MARKEB_ASSIGN_OR_RETURN(const std::optional<Scout::Refusal> refusal, scout_->Try(entry.subgraph, inputs, context));
    entry.spare_refusals += refusal ? -1 : 2;
    if (!refusal) return true;
    last_refusal_ = refusal->reason;
    if (refusal->is_endless || entry.spare_refusals == 0)
      entry.spare_refusals = entry.search.Tame() ? kSpareRefusals : 0;
    return false;
  }

  bool HasLeastRuns() const {
    return std::ranges::all_of(entries_, [](const Entry& entry) { return entry.runs >= Inside::kLeastRuns; });
  }

  bool WantsRun(const Entry& entry) const {
    if (outcome_ != Comparison::Outcome::kRan || is_early_ || comparison_.runs() >= most_runs_) return false;
    if (entry.spare_refusals == 0) return false;
    if (entry.runs < Inside::kLeastRuns) return true;
    if (comparison_.is_wrong() || !comparison_.is_sound()) return false;
    if (comparison_.runs() < task_.options.runs) return true;
    const bool is_cheap = entry.runs < kCheapRuns && inside_.work() < kCheapWork;
    return !inside_.is_overwhelmed() && inside_.work() < kMostWork &&
           (is_cheap || entry.runs_without_gain < kRunsWithoutGain);
  }

  // The entries take turns, since one may fill the state that another reads.
  Status Search(const Context& context) {
    for (bool has_tried = true; std::exchange(has_tried, false);) {
      for (Entry& entry : entries_) {
        if (!WantsRun(entry)) continue;
        has_tried = true;
        const std::vector<Bytes> inputs = entry.search.Next();
        MARKEB_ASSIGN_OR_RETURN(const bool is_taken, SourceTakes(entry, inputs, context));
        if (!is_taken) continue;
        MARKEB_RETURN_IF_ERROR(RunOnce(entry, inputs, /*is_made_up=*/true, context));
        if (&entry == &entries_.back() && entry.runs == kEarlyRun) MARKEB_RETURN_IF_ERROR(LookEarly(context));
      }
    }
    return OkStatus();
  }

  Status LookEarly(const Context& context) {
    const bool is_worth_it = 4 * inside_.work() < kMostWork && WantsRun(entries_.back()) && HasLeastRuns();
    if (!is_worth_it) return OkStatus();
    MARKEB_ASSIGN_OR_RETURN(layers_, inside_.Judge(/*outputs_agree=*/true, *task_.compiled.file, context));
    is_early_ = std::ranges::any_of(layers_, [](const LayerCheck& check) { return check.differing_elements > 0; });
    return OkStatus();
  }

  StatusOr<Verification> Conclude(const Context& context) {
    const bool can_look_inside = comparison_.is_sound() && !inside_.is_overwhelmed() && HasLeastRuns();
    Verification result = std::move(comparison_).Conclude();
    if (can_look_inside && !is_early_) {
      MARKEB_ASSIGN_OR_RETURN(layers_, inside_.Judge(!result.difference, *task_.compiled.file, context));
    }
    if (can_look_inside) {
      AddLayersToVerdict(std::move(layers_), result);
    } else {
      AddObstacleToVerdict(WhyNotInside(), result);
    }
    if (const std::string loss = FindLostSignature(*source_, *compiled_); !loss.empty())
      AddObstacleToVerdict(loss + "; compile with a tool that keeps it", result);
    if (result.verdict == Verdict::kAgree && WasStarved())
      result.message += "; the search ended early, because on most made-up inputs " + last_refusal_;
    return result;
  }

  bool WasStarved() const { return std::ranges::count(entries_, 0, &Entry::spare_refusals) > 0; }

  std::string WhyNotInside() const {
    if (inside_.is_overwhelmed()) {
      return "the inner layers were not compared: they have too many elements; verify the model in parts, or with a "
             "smaller input";
    }
    if (WasStarved()) {
      return safe::StrFormat(
          "the source model cannot be run on made-up inputs: %s; give real inputs, %d different sets or more",
          last_refusal_, Inside::kLeastRuns);
    }
    return safe::StrFormat(
        "the inner layers were not compared: that takes %d different sets of inputs; give more, or allow more runs",
        Inside::kLeastRuns);
  }

  // The share of the search, by the limit on work or that on runs.
  double Done() const {
    const double runs = comparison_.runs();
    const double least = std::max<double>(task_.options.runs, Inside::kLeastRuns);
    const double work = std::min(static_cast<double>(inside_.work()) / kMostWork, runs / least);
    return std::min(0.99, std::max(work, runs / std::max<double>(least, std::min(most_runs_, 4 * kCheapRuns))));
  }

  const std::unique_ptr<model::Session> source_;
  const std::unique_ptr<model::Session> compiled_;
  const Task& task_;
  const int most_runs_;
  Inside inside_;
  Comparison comparison_;
  std::optional<Scout> scout_;
  std::string last_refusal_;
  std::vector<Entry> entries_;
  Comparison::Outcome outcome_ = Comparison::Outcome::kRan;
  std::vector<LayerCheck> layers_;
  bool is_early_ = false;  // The early look found a wrong layer.
};

StatusOr<Sessions> OpenSessions(const Task& task, int attempt, const Context& context) {
  model::RunOptions options = task.options.run;
  options.noise_seed = task.options.seed;
  const auto open = [&](const model::Model& model, const char* name) -> StatusOr<std::unique_ptr<model::Session>> {
    auto session = model.Open(options, context);
    MARKEB_RETURN_IF_ERROR(WithContext(session.status(), "the %s model", name));
    return session;
  };
  Sessions sessions = {.first_instance = 3 * kInstancesOfOneSession * attempt};
  MARKEB_ASSIGN_OR_RETURN(sessions.source, open(*task.source.model, "source"));
  MARKEB_ASSIGN_OR_RETURN(sessions.compiled, open(task.compiled, "compiled"));
  if (attempt > 0) {
    MARKEB_ASSIGN_OR_RETURN(sessions.scout, open(*task.source.model, "source"));
  }
  return sessions;
}

// After a refusal the second attempt has a scout. That can miss one that depends on the state, so a third stops short
// of it.
StatusOr<Verification> AttemptUntilTaken(const Task& task, const Context& context) {
  int most_runs = task.options.most_runs;
  for (int number = 0;; ++number) {
    MARKEB_ASSIGN_OR_RETURN(Sessions sessions, OpenSessions(task, number, context));
    VerifyAttempt attempt(std::move(sessions), task, most_runs);
    MARKEB_ASSIGN_OR_RETURN(Verification result, attempt.Run(context));
    if (result.verdict == Verdict::kDiffer || !attempt.was_refused() || number == 2) return result;
    if (number == 1 && result.runs <= Inside::kLeastRuns) return result;
    if (number == 1) most_runs = result.runs - 1;
  }
}

}  // namespace

StatusOr<Verification> Verify(const model::Entry& source, const model::Model& compiled,
                              std::span<const ByteSpan> inputs, const VerifyOptions& options, const Context& context) {
  if (source.model->is_compiled) return InvalidArgument("the first model is compiled; give the original first");
  Task task = {source, compiled, options};
  for (size_t first = 0; first < inputs.size(); first += source.inputs.size()) {
    const std::span<const ByteSpan> set = inputs.subspan(first, source.inputs.size());
    MARKEB_RETURN_IF_ERROR(CheckSizes("input", source.inputs, set));
    std::vector<Bytes>& copies = task.input_sets.emplace_back();
    for (const ByteSpan input : set) copies.emplace_back(input.begin(), input.end());
  }
  MARKEB_ASSIGN_OR_RETURN(Verification result, AttemptUntilTaken(task, context));
  if (!compiled.is_compiled) result.message += "; the second model has no command stream, so nothing ran on the NPU";
  // A stream that cannot be read is in the verdict already.
  if (const StatusOr<model::Program> program = compiled.ReadProgram(); program.ok()) result.needs = program->needs;
  return result;
}

}  // namespace markeb::run
