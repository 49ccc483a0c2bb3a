// Makes plans within any size of SRAM. It does not know which of them the user wants.
//
//   forms    each graph that it is given, in each packing, with each choice of what to spill    analysis.h, residence.h
//   routes   each form within the size, with the search's estimate                              search/
//   drafts   the best routes: placed, with their weights encoded and their loads                place/
#pragma once

#include <deque>
#include <set>
#include <vector>

#include "ir/graph.h"
#include "packing/pack.h"
#include "schedule/place/prefetch.h"
#include "schedule/search/estimate.h"

namespace markeb::schedule {

// A plan that is complete, but neither checked nor described. It lasts as long as its scheduler.
struct Draft {
  const ir::Graph* graph = nullptr;
  Plan plan;
  Arrangement arrangement;
  std::vector<LoadedWeights> loaded;

  // Sets the plan's sizes, from its buffers and from `loaded`.
  void MeasureRegions();
};

// What sets the smallest plan of one graph, on paper.
struct Peak {
  int64_t sram_bytes = 0;
  int64_t interface_bytes = 0;  // No graph with these inputs and outputs takes less.
  int64_t kernel_count = 0;
  std::set<int> source_ops;
};

struct Order {
  int64_t sram_bytes = 0;
  bool with_rival = false;  // Draft the second best form too, if its estimate comes near.
  Tactic tactic;
  bool may_spill = true;
};

class Scheduler {
 public:
  Scheduler(const target::Target& target, const Options& options, Memo& memo)
      : target_(target), options_(options), memo_(memo) {}
  Scheduler(const Scheduler&) = delete;

  // All the graphs must compute the same, and outlive the scheduler. One whose smallest plan is no smaller than those
  // before it is passed over, and gives nothing.
  StatusOr<std::optional<Peak>> AddGraph(const ir::Graph& graph, const Context& context);

  // Those of the first graph, but for the smallest size of any. They leave out plans that spill.
  Landmarks landmarks() const;

  // Of each form that spills nothing.
  std::vector<int64_t> SmallestSizes() const;

  // Adds the leanest form again without chains, whose commands are longer. It does nothing if that has none.
  Status AddUnchainedForm(const Context& context);

  // A draft can be larger than was asked, if no route fits or its buffers cannot be placed so closely. That of the next
  // best form is then made too.
  StatusOr<std::vector<Draft>> DraftsWithin(const Order& given, const Context& context);

  // What the searches so far have taken, in the time of writing and timing one step.
  int64_t work() const { return work_; }
  const ir::Graph& leanest_graph() const { return *leanest_->graph; }

 private:
  struct Form {
    const ir::Graph* graph = nullptr;
    packing::PackOptions packing;
    Estimator estimator;

    int64_t smallest_bytes() const { return estimator.candidates.landmarks.smallest_bytes; }
    // With the run-time's records of its CPU operators.
    int64_t FirmwareBytes() const;
  };

  StatusOr<Form> MakeForm(const ir::Graph& graph, const packing::Segmentation& cut, const packing::PackOptions& packing,
                          const Context& context);
  StatusOr<Estimator> MakeEstimator(Analysis& analysis, int64_t spill_above_bytes, int64_t most_bytes,
                                    const Context& context);
  Status AddSpillingForms(int64_t sram_bytes, std::deque<Form>& forms, const Context& context);
  StatusOr<Arrangement> Place(Form& form, Route route, const Order& order, const Context& context);

  const target::Target& target_;
  const Options options_;
  Memo& memo_;
  int64_t work_ = 0;
  // Each refers to those before it, so none may move.
  std::deque<Analysis> analyses_;
  std::deque<Residence> residences_;
  std::deque<Form> forms_;  // Those that spill nothing.
  const Form* leanest_ = nullptr;
};

// Verifies the draft and fills in its summary. The arena below `arena_base` belongs to other subgraphs.
StatusOr<Plan> Finish(Draft draft, int64_t arena_base, const Context& context);

}  // namespace markeb::schedule
