// The forms of one graph, from the fastest to the leanest. All give the same outputs. No rule can know whether its
// memory is what limits a model, so the scheduler asks for a leaner form around its peak, and chooses by cost.
#pragma once

#include <optional>
#include <set>

#include "ir/graph.h"
#include "passes/thrift.h"
#include "support/context.h"
#include "target/target.h"

namespace markeb::passes {

// Where the next form should need less memory than the leanest so far.
struct Demand {
  std::set<int> source_ops;
  int64_t piece_bytes = 0;         // Smaller values are not worth it.
  bool has_helped = true;          // The last form did need less than those before it.
  bool wants_last_resort = false;  // And no other form.
  bool is_near_floor = false;      // Only undoing fast forms is worth the time.
};

class Forms {
 public:
  // Both must outlive it.
  Forms(const ir::Graph& imported, const target::Target& target) : imported_(imported), target_(target) {}

  // What Optimize gives. Call it first.
  StatusOr<ir::Graph> Fastest(const Context& context);
  // Meets this demand and the earlier ones. Gives nothing if no rule has more to offer, and is Unsupported if the NPU
  // cannot run the result.
  StatusOr<std::optional<ir::Graph>> Leaner(const Demand& demand, const Context& context);
  // Whether the next one only undoes fast forms.
  bool offers_straight() const { return offers_straight_; }

 private:
  StatusOr<std::optional<ir::Graph>> NextForm(const Demand& demand, const Context& context);
  void Accept(const Demand& demand);
  StatusOr<ir::Graph> Restructured(Thrift& thrift, const Context& context);

  const ir::Graph& imported_;
  ir::Graph source_;  // What the lean forms start from.
  const target::Target& target_;
  Thrift thrift_;
  bool offers_straight_ = false;  // The fastest form is turned or refolded, which may break cascades.
  bool was_straight_ = false;
  bool may_turn_ = true;
  bool has_turned_ = false;
  std::vector<ir::Type> types_;  // Of the last form's values, before it was optimised.
};

}  // namespace markeb::passes
