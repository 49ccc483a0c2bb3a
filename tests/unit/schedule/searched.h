// A graph taken as far as its candidates, so that a test can call the scheduler's parts one by one.
#pragma once

#include "packing/order.h"
#include "packing/pack.h"
#include "schedule/built.h"
#include "schedule/place/prefetch.h"
#include "schedule/search/route.h"

namespace markeb::schedule {

// Its parts refer to each other, so it stays where it is made.
struct Searched {
  explicit Searched(const std::string& text, const Options& options = {}, const System& system = {},
                    int64_t spill_above_bytes = kUnlimitedBytes)
      : graph(Parsed(text)),
        target(TargetOf(system)),
        options(options),
        memo(target),
        analysis(packing::Pack(graph, packing::OrderSegments(graph), target.npu, {}).value(), target, this->options,
                 memo),
        residence(analysis, spill_above_bytes),
        estimator(residence, FindCandidates(residence, kUnlimitedBytes, {}).value()) {
    analysis.costs.MeasureFilters({}).IgnoreError();  // Only a cancel fails it.
  }
  Searched(const Searched&) = delete;

  StorageId Storage(const std::string& name) const { return StorageNamed(graph, *analysis.graph, name); }
  const Landmarks& marks() const { return estimator.candidates.landmarks; }
  Route RouteWithin(int64_t bytes) { return FindRoute(estimator, bytes, bytes, {}).value(); }
  Arrangement PlaceWithin(int64_t bytes) { return Arrange(residence, RouteWithin(bytes), bytes, {}, {}).value(); }

  const ir::Graph graph;
  const target::Target target;
  const Options options;
  Memo memo;
  Analysis analysis;
  const Residence residence;
  Estimator estimator;
};

}  // namespace markeb::schedule
