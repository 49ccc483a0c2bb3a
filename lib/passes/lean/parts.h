// Makes part of a node's result from parts of its operands.
//
//   rows 8-16 of matmul(q, k)   =   matmul(rows 8-16 of q, all of k)
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "ir/builder.h"

namespace markeb::passes {

// Position p on an axis of a result lies at p * numerator / denominator on this axis of an operand.
struct AxisLink {
  size_t axis = 0;
  int64_t numerator = 1;
  int64_t denominator = 1;
};

// One for each operand, and empty for one that every part needs whole.
using AxisLinks = std::vector<std::optional<AxisLink>>;

// Nothing if the node's result cannot be made in parts along `axis`, which has more than one position.
std::optional<AxisLinks> LinksAlong(const ir::Graph& graph, const ir::Node& node, size_t axis);
// Whether every operand has a position where the result has `cut`.
bool CanCut(const AxisLinks& links, int64_t cut);

// Some output channels of each filter that has been cut, so that nodes which shared it share its parts.
using FilterParts = std::map<std::pair<std::shared_ptr<const Filter>, Range>, std::shared_ptr<const Filter>>;

// Copies a graph node by node, and makes some nodes in parts. Its arguments are the old graph's values.
class PartCopier : public ir::Builder {
 public:
  PartCopier(const ir::Graph& old, FilterParts& filters) : old_(old), filters_(filters), copies_(old.values.size()) {}

  void Copy(const ir::Node& node);
  // From the operands' own parts where they have such, and else from slices, which count towards `slicing_op`. The same
  // part is made only once.
  ir::ValueId MakePart(const ir::Node& node, size_t axis, Range range, int slicing_op);
  // Makes `made` stand for `value` from now on.
  void Replace(ir::ValueId value, ir::ValueId made);

  // What nothing reads any more is left for the next pass to drop.
  ir::Graph FinishCopy();

 private:
  ir::ValueId PartOf(ir::ValueId value, size_t axis, Range range);
  std::shared_ptr<const Filter> ChannelsOf(const std::shared_ptr<const Filter>& filter, Range channels);

  const ir::Graph& old_;
  FilterParts& filters_;
  std::vector<ir::ValueId> copies_;
  std::map<std::tuple<ir::ValueId, size_t, Range>, ir::ValueId> parts_;
};

}  // namespace markeb::passes
