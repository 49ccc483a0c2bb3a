// Runs rules over a graph. A rule looks at one node and proposes a replacement; the rewriter does the bookkeeping.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/builder.h"
#include "ir/scalar.h"
#include "passes/interval.h"
#include "passes/thrift.h"
#include "support/context.h"
#include "support/status.h"
#include "target/target.h"

namespace markeb::passes {

using ir::Dims;
using ir::ValueId;
using target::Capabilities;

// A node that is about to be added. Its operands are in the new graph already.
struct Draft {
  ir::Op op;
  std::vector<ValueId> operands;
  ir::Type type;

  ValueId x() const { return operands[0]; }

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&op);
  }
};

// A value with the draft's type and content, or kKeep. What a rule adds and does not use is dropped.
using Replacement = StatusOr<ValueId>;
inline constexpr ValueId kKeep;

class Rewriter;
using Rule = Replacement (*)(Rewriter&, const Draft&);

class Rewriter : public ir::Builder {
 public:
  // Gives each node of `graph` to the first rule that wants it, once, and drops dead nodes. Returns whether any rule
  // did. Values that the run-time sees stay values of their own. After a failure `graph` is unusable.
  static StatusOr<bool> Run(ir::Graph& graph, std::span<const Rule> rules, const target::Target& target,
                            const Context& context, Thrift* thrift = nullptr);
  // The same with one rule, which may know more than a draft.
  using Closure = std::function<Replacement(Rewriter&, const Draft&)>;
  static StatusOr<bool> RunClosure(ir::Graph& graph, const Closure& rule, const target::Target& target,
                                   const Context& context, Thrift* thrift = nullptr);

  const target::Target& target() const { return target_; }
  const target::Npu& npu() const { return target_.npu; }
  const Capabilities& has() const { return npu().has; }

  // Whether a rule should take the slower of two forms, which spares a value of this size.
  bool PrefersLean(int64_t bytes) { return thrift_ != nullptr && thrift_->Chooses(source_op(), bytes); }
  bool Prefers(Thrift::Choice Thrift::* choice) { return thrift_ != nullptr && (thrift_->*choice).Ask(); }

  using Builder::Add;
  ValueId Add(Draft draft) { return Add(std::move(draft.op), std::move(draft.operands), std::move(draft.type)); }
  // A copy of the node that makes `x`.
  Draft DraftOf(ValueId x) const;
  // The first replacement that `rules` propose.
  Replacement Try(std::span<const Rule> rules, const Draft& draft);

  // The pointer lasts until a node is added.
  template <typename T>
  const T* Producer(ValueId x) const {
    return graph_.Producer<T>(x);
  }
  const ir::Node& NodeOf(ValueId x) const { return graph_.node(graph_.value(x).producer); }
  ValueId OperandOf(ValueId x, size_t i = 0) const { return NodeOf(x).operands[i]; }

  // How many operands and graph outputs are `x`, in the nodes so far and those to come. 0 for the rule's own values.
  int Readers(ValueId x) const { return x.index < readers_.size() ? readers_[x.index] : 0; }
  // Bounds on the elements of `x`.
  Interval RangeOf(ValueId x);

 private:
  Rewriter(const target::Target& target, Thrift* thrift) : target_(target), thrift_(thrift) {}

  StatusOr<bool> RewriteNode(ir::Graph& old, ir::Node& node, const Closure& rule);
  ValueId Inherit(ValueId x, ir::Value& old_value, bool pinned, bool was_constant);
  bool MustStayApart(ValueId x) const;
  void Release(ValueId x);

  const target::Target& target_;
  Thrift* const thrift_;
  // By the old graph's values.
  std::vector<ValueId> new_ids_;
  std::vector<int> old_readers_;
  std::vector<bool> old_pinned_;
  // By the new graph's values.
  std::vector<int> readers_;
  std::vector<bool> pinned_;
  std::vector<Interval> ranges_;
};

// An entry of a rule list that only an NPU without `kCapability` runs.
template <bool Capabilities::* kCapability, Rule kRule>
Replacement Lacking(Rewriter& rewriter, const Draft& draft) {
  return rewriter.has().*kCapability ? kKeep : kRule(rewriter, draft);
}

// Keeps the nodes listed in `order`, in that order, and numbers the values afresh.
ir::Graph Reordered(ir::Graph graph, std::span<const int> order);

}  // namespace markeb::passes
