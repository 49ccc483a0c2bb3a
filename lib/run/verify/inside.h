// Follows every inner value of both models over many runs, and then says of each source layer how well it was checked.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/session.h"
#include "run/verify.h"
#include "run/verify/coverage.h"
#include "run/verify/embeddings.h"
#include "run/verify/filters.h"
#include "run/verify/matching.h"
#include "run/verify/tables.h"

namespace markeb::run {

class Inside {
 public:
  // With fewer, too many elements have the same history.
  static constexpr int kLeastRuns = 6;

  explicit Inside(const model::Session& source);
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;

  // With only the callbacks for inner values.
  model::Probe SourceProbe();
  model::Probe CompiledProbe();

  // Comparing the filters' sums makes a run slower.
  void BeginRun(bool compares_sums) { wants_sums_ = compares_sums && !is_overwhelmed(); }
  Coverage::Gain EndRun();
  // A measure of the time that the runs have taken, which is the same on every host. 10^8 is about a second.
  int64_t work() const { return work_; }
  // Whether there were too many values to follow.
  bool is_overwhelmed() const { return followed_ > kMostElements; }
  // Those with a layer that computes something, and that no run has entered.
  std::vector<int> SubgraphsNotRun() const;

  // One for each layer that computes something. Without `outputs_agree`, an output vouches for no layer before it.
  StatusOr<std::vector<LayerCheck>> Judge(bool outputs_agree, ByteSpan compiled_file, const Context& context) const;

 private:
  static constexpr int64_t kMostElements = int64_t{192} << 20;

  struct Place {
    int subgraph = 0;
    int step = 0;
    int64_t command = 0;
    bool is_before_table = false;

    auto operator<=>(const Place&) const = default;
  };

  // The index in `written_`, or nothing if there are too many elements. `elements` are those of a turn that begins.
  std::optional<size_t> Follow(const Place& place, int64_t elements);
  void AddComputed(int subgraph, int step, const sim::Computed& computed);
  bool HasVaried(size_t layer) const;

  const model::Session& source_;
  const std::vector<model::Layer> layers_;
  std::vector<int> first_layers_;  // Of each subgraph.
  Coverage coverage_;
  std::vector<Histories> results_;  // For each layer.
  std::vector<Bytes> first_pixels_;
  std::vector<bool> has_run_;
  std::vector<Written> written_;
  Filters filters_;
  std::map<Place, size_t> written_by_place_;
  Tables tables_;
  std::vector<std::optional<size_t>> table_numbers_;  // For each of `written_`.
  std::vector<EmbeddingRows> embeddings_;             // For each layer.
  bool wants_sums_ = false;                           // In the present run.
  int64_t followed_ = 0;
  int64_t work_ = 0;
};

}  // namespace markeb::run
