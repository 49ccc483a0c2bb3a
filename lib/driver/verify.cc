#include "driver/verify.h"

#include <algorithm>
#include <set>
#include <utility>

#include "driver/verify/comparison.h"
#include "driver/verify/inputs.h"
#include "driver/verify/inside.h"
#include "driver/verify/verdict.h"

namespace markeb::driver {
namespace {

// The search for inputs ends when this many runs in a row have reached nothing new. But a changed weight may show in
// only one run of a hundred, so it goes on while runs are cheap. Work is in Inside's units.
constexpr int kRunsWithoutGain = 24;
constexpr int kCheapRuns = 256;
constexpr int64_t kCheapWork = 40'000'000;
constexpr int64_t kMostWork = 250'000'000;
// Most wrong layers show by this run, and are then still told from those after them.
constexpr int kEarlyRun = 8;
constexpr size_t kMostRefusals = 12;

// A refused run spoils every history, so the search starts again with what that has taught.
struct Lessons {
  Tameness tameness = Tameness::kFree;
  std::set<int> refused_sets;  // By their place among the made-up ones.
  int most_runs = 0;
};

// One pass from the models' first state.
class Attempt {
 public:
  Attempt(std::unique_ptr<Session> source, std::unique_ptr<Session> compiled, const VerifyOptions& options,
          const Lessons& lessons)
      : source_(std::move(source)),
        compiled_(std::move(compiled)),
        options_(options),
        lessons_(lessons),
        inside_(*source_),
        comparison_(*source_, inside_.SourceProbe(), *compiled_, inside_.CompiledProbe()) {}

  StatusOr<Verification> Run(const Context& caller) {
    Context context = caller;
    context.progress = [&](const char*, double) { return caller.Progress("verifying", Done()).ok(); };
    for (const int subgraph : source_->entries()) {
      if (std::optional<Verification> obstacle = AddEntry(subgraph)) return *std::move(obstacle);
    }
    Entry& given = *std::ranges::find(entries_, options_.subgraph_of_inputs, &Entry::subgraph);
    for (const std::vector<Bytes>& inputs : options_.inputs) {
      if (outcome_ != Comparison::Outcome::kRan) break;
      given.search.Adopt(inputs);
      MARKEB_RETURN_IF_ERROR(RunOnce(given, inputs, /*is_made_up=*/false, context));
    }
    MARKEB_RETURN_IF_ERROR(Search(context));
    // A branch that no input takes is run by itself.
    for (const int subgraph : comparison_.is_wrong() || is_early_ ? std::vector<int>() : inside_.SubgraphsNotRun())
      AddEntry(subgraph);
    MARKEB_RETURN_IF_ERROR(Search(context));

    const bool can_look_inside = comparison_.is_sound() && !inside_.is_overwhelmed() && HasLeastRuns();
    Verification result = std::move(comparison_).Conclude();
    if (can_look_inside && !is_early_) {
      MARKEB_ASSIGN_OR_RETURN(layers_, inside_.Judge(!result.difference, context));
    }
    if (can_look_inside) {
      AddLayersToVerdict(std::move(layers_), result);
    } else {
      AddObstacleToVerdict(inside_.is_overwhelmed() ? Obstacle::kTooLarge : Obstacle::kTooFewRuns, result);
    }
    MARKEB_RETURN_IF_ERROR(caller.Progress("verifying", 1));
    return result;
  }

  // False if another attempt could do no better.
  bool Teach(Lessons& lessons) const {
    if (outcome_ != Comparison::Outcome::kRefused) return false;
    const int good_runs = comparison_.runs() - 1;
    if (good_runs >= 2 * Inside::kLeastRuns * std::ssize(entries_)) {
      lessons.most_runs = good_runs;
    } else if (lessons.tameness != Tameness::kFixedIntegers && entries_[last_entry_].search.HasWideIntegers()) {
      lessons.tameness = lessons.tameness == Tameness::kFree ? Tameness::kSmallIntegers : Tameness::kFixedIntegers;
    } else if (lessons.refused_sets.size() < kMostRefusals) {
      lessons.refused_sets.insert(made_up_sets_ - 1);
    } else if (const int given = static_cast<int>(options_.inputs.size()); given > 0) {
      lessons.most_runs = given;
    } else {
      return false;
    }
    return true;
  }

 private:
  struct Entry {
    int subgraph = 0;
    InputSearch search;
    int runs = 0;
    int runs_without_gain = 0;
  };

  bool Select(int subgraph) { return source_->Select(subgraph) && compiled_->Select(subgraph); }

  std::optional<Verification> AddEntry(int subgraph) {
    if (!Select(subgraph)) {
      return Verification{.message = safe::StrFormat("subgraph %d cannot be run by itself in both models", subgraph)};
    }
    if (const std::string mismatch = CompareInterfaces(*source_, *compiled_); !mismatch.empty()) {
      const std::string place = subgraph == 0 ? "" : safe::StrFormat("in subgraph %d, ", subgraph);
      return Verification{.verdict = Verdict::kDiffer, .message = place + mismatch};
    }
    entries_.push_back({subgraph, InputSearch(*source_, options_.seed * 1'000'003 + subgraph, lessons_.tameness)});
    return std::nullopt;
  }

  Status RunOnce(Entry& entry, const std::vector<Bytes>& inputs, bool is_made_up, const Context& context) {
    Select(entry.subgraph);
    MARKEB_ASSIGN_OR_RETURN(outcome_, comparison_.Run(inputs, is_made_up, context));
    const Coverage::Gain gain = inside_.EndRun();
    entry.search.Reward(gain);
    ++entry.runs;
    entry.runs_without_gain = gain.channels + gain.values > 0 ? 0 : entry.runs_without_gain + 1;
    return OkStatus();
  }

  bool HasLeastRuns() const {
    return std::all_of(entries_.begin(), entries_.end(),
                       [](const Entry& entry) { return entry.runs >= Inside::kLeastRuns; });
  }

  bool WantsRun(const Entry& entry) const {
    if (outcome_ != Comparison::Outcome::kRan || is_early_ || comparison_.runs() >= lessons_.most_runs) return false;
    if (entry.runs < Inside::kLeastRuns) return true;
    if (comparison_.is_wrong() || !comparison_.is_sound()) return false;
    if (comparison_.runs() < options_.runs) return true;
    const bool is_cheap = entry.runs < kCheapRuns && inside_.work() < kCheapWork;
    return !inside_.is_overwhelmed() && inside_.work() < kMostWork &&
           (is_cheap || entry.runs_without_gain < kRunsWithoutGain);
  }

  // The entries take turns, since one may fill the state that another reads.
  Status Search(const Context& context) {
    for (bool has_run = true; std::exchange(has_run, false);) {
      for (size_t i = 0; i < entries_.size(); ++i) {
        if (!WantsRun(entries_[i])) continue;
        has_run = true;
        last_entry_ = i;
        const std::vector<Bytes> inputs = entries_[i].search.Next();
        if (lessons_.refused_sets.contains(made_up_sets_++)) continue;
        MARKEB_RETURN_IF_ERROR(RunOnce(entries_[i], inputs, /*is_made_up=*/true, context));
        if (i + 1 == entries_.size() && entries_[i].runs == kEarlyRun) MARKEB_RETURN_IF_ERROR(LookEarly(context));
      }
    }
    return OkStatus();
  }

  Status LookEarly(const Context& context) {
    const bool is_worth_it = 4 * inside_.work() < kMostWork && WantsRun(entries_.back()) && HasLeastRuns();
    if (!is_worth_it) return OkStatus();
    MARKEB_ASSIGN_OR_RETURN(layers_, inside_.Judge(/*outputs_agree=*/true, context));
    is_early_ = std::any_of(layers_.begin(), layers_.end(),
                            [](const LayerCheck& check) { return check.differing_elements > 0; });
    return OkStatus();
  }

  // By whichever limit will end the search.
  double Done() const {
    const double runs = comparison_.runs();
    const double least = std::max<double>(options_.runs, Inside::kLeastRuns);
    const double work = std::min(static_cast<double>(inside_.work()) / kMostWork, runs / least);
    return std::min(0.99, std::max(work, runs / std::max<double>(least, std::min(lessons_.most_runs, 4 * kCheapRuns))));
  }

  const std::unique_ptr<Session> source_;
  const std::unique_ptr<Session> compiled_;
  const VerifyOptions& options_;
  const Lessons lessons_;
  Inside inside_;
  Comparison comparison_;
  std::vector<Entry> entries_;
  size_t last_entry_ = 0;
  int made_up_sets_ = 0;
  Comparison::Outcome outcome_ = Comparison::Outcome::kRan;
  std::vector<LayerCheck> layers_;
  bool is_early_ = false;  // The early look found a wrong layer.
};

}  // namespace

StatusOr<Verification> Verify(ByteSpan source_file, ByteSpan compiled_file, const VerifyOptions& options,
                              const Context& context) {
  const RunOptions run_options{options.host_callback, options.litert_rounding, options.habits, options.seed};
  Lessons lessons = {.most_runs = options.most_runs};
  while (true) {
    StatusOr<std::unique_ptr<Session>> source = OpenSession(source_file, run_options, context);
    MARKEB_RETURN_IF_ERROR(WithContext(source.status(), "the source model"));
    StatusOr<std::unique_ptr<Session>> compiled = OpenSession(compiled_file, run_options, context);
    MARKEB_RETURN_IF_ERROR(WithContext(compiled.status(), "the compiled model"));
    if ((*source)->is_compiled()) {
      return InvalidArgument(
          "the source model is already compiled; give the original first and the compiled model second");
    }
    Attempt attempt(*std::move(source), *std::move(compiled), options, lessons);
    MARKEB_ASSIGN_OR_RETURN(Verification result, attempt.Run(context));
    if (result.verdict == Verdict::kDiffer || !attempt.Teach(lessons)) return result;
  }
}

}  // namespace markeb::driver
