#include "passes/lean/parts.h"

#include <algorithm>

#include "ir/idioms.h"

namespace markeb::passes {
namespace {

using ir::Dims;

class Linker {
 public:
  Linker(const ir::Graph& graph, const ir::Node& node, size_t axis)
      : graph_(graph), node_(node), axis_(axis), result_(graph.type(node.results[0]).shape) {}

  using Links = std::optional<AxisLinks>;

  Links operator()(const ir::Convert&) const { return Alike(); }
  Links operator()(const ir::Elementwise&) const { return Alike(); }
  Links operator()(const ir::Broadcast&) const { return Alike(); }
  Links operator()(const ir::Reduce&) const { return Alike(); }
  Links operator()(const ir::Softmax&) const { return AlikeIf(!IsLast()); }
  Links operator()(const ir::Opaque& op) const { return AlikeIf(op.pointwise && !IsLast()); }
  Links operator()(const ir::Slice&) const { return AlikeIf(Input(0)[axis_] == result_[axis_]); }
  Links operator()(const ir::Transpose& op) const {
    return AxisLinks{AxisLink{static_cast<size_t>(op.permutation[axis_])}};
  }

  Links operator()(const ir::Concat&) const {
    return AlikeIf(std::ranges::all_of(node_.operands,
                                       [&](ir::ValueId x) { return graph_.type(x).shape[axis_] == result_[axis_]; }));
  }

  Links operator()(const ir::Conv& op) const {
    if (!IsLast()) return AlikeIf(KeepsApart(op.window));
    if (op.depthwise) return AlikeIf(Input(0).back() == result_.back());
    return op.groups == 1 ? Links(AxisLinks(1)) : std::nullopt;
  }

  Links operator()(const ir::Pool& op) const { return AlikeIf(IsLast() || KeepsApart(op.window)); }

  Links operator()(const ir::MatMul&) const {
    if (axis_ == 0) return Alike();
    return axis_ == 1 ? AxisLinks{AxisLink{1}, std::nullopt} : AxisLinks{std::nullopt, AxisLink{1}};
  }

  // Both axes must start at the same depth, and may end at different ones.
  Links operator()(const ir::Reshape&) const {
    const Dims& input = Input(0);
    const int64_t outer = ir::AxesProduct(result_, 0, axis_);
    for (size_t axis = 0; axis < input.size(); ++axis) {
      if (input[axis] > 1 && ir::AxesProduct(input, 0, axis) == outer)
        return AxisLinks{AxisLink{axis, input[axis], result_[axis_]}};
    }
    return std::nullopt;
  }

  template <typename Op>
  Links operator()(const Op&) const {
    return std::nullopt;
  }

 private:
  const Dims& Input(size_t operand) const { return graph_.type(node_.operands[operand]).shape; }
  bool IsLast() const { return axis_ + 1 == result_.size(); }

  bool KeepsApart(const Window& window) const {
    if (axis_ == 0) return true;
    return window.upscale == Upscale::kNone && (axis_ == 1 ? window.y : window.x) == WindowAxis{} &&
           Input(0)[axis_] == result_[axis_];
  }

  // The same axis, counted from the last, unless it is broadcast.
  AxisLinks Alike() const {
    AxisLinks links(node_.operands.size());
    for (size_t operand = 0; operand < links.size(); ++operand) {
      const size_t axis = Input(operand).size() - (result_.size() - axis_);
      if (axis < Input(operand).size() && Input(operand)[axis] > 1) links[operand] = {axis};
    }
    return links;
  }
  Links AlikeIf(bool holds) const { return holds ? Links(Alike()) : std::nullopt; }

  const ir::Graph& graph_;
  const ir::Node& node_;
  const size_t axis_;
  const Dims& result_;
};

}  // namespace

std::optional<AxisLinks> LinksAlong(const ir::Graph& graph, const ir::Node& node, size_t axis) {
  if (node.results.size() != 1 || graph.type(node.results[0]).shape[axis] <= 1) return std::nullopt;
  return std::visit(Linker(graph, node, axis), node.op);
}

bool CanCut(const AxisLinks& links, int64_t cut) {
  return std::ranges::all_of(links,
                             [&](const auto& link) { return !link || cut * link->numerator % link->denominator == 0; });
}

void PartCopier::Copy(const ir::Node& node) {
  std::vector<ir::ValueId> operands;
  std::vector<ir::Type> types;
  operands.reserve(node.operands.size());
  types.reserve(node.results.size());
  for (const ir::ValueId operand : node.operands) operands.push_back(copies_[operand.index]);
  for (const ir::ValueId result : node.results) types.push_back(old_.type(result));
  set_source_op(node.source_op);
  const std::vector<ir::ValueId> results = AddNode(node.op, std::move(operands), std::move(types));
  for (size_t i = 0; i < results.size(); ++i) Replace(node.results[i], results[i]);
}

void PartCopier::Replace(ir::ValueId value, ir::ValueId made) {
  const ir::Value& old = old_.value(value);
  copies_[value.index] = old.source_tensor >= 0 ? Bind(made, old.source_tensor, old.name) : made;
  if (!old.name.empty()) SetName(copies_[value.index], old.name);
}

ir::ValueId PartCopier::PartOf(ir::ValueId value, size_t axis, Range range) {
  ir::ValueId& part = parts_[{value, axis, range}];
  if (part.valid()) return part;
  part = AddAxisSlice(copies_[value.index], axis, range.begin, range.size());
  SetName(part, old_.value(value).name);
  return part;
}

std::shared_ptr<const Filter> PartCopier::ChannelsOf(const std::shared_ptr<const Filter>& filter, Range channels) {
  std::shared_ptr<const Filter>& part = filters_[{filter, channels}];
  if (part) return part;
  const auto cut = [&](const auto& all) {
    const int64_t each = std::ssize(all) / filter->output_depth;
    return std::vector(all.begin() + channels.begin * each, all.begin() + channels.end * each);
  };
  return part =
             std::make_shared<const Filter>(Filter{channels.size(), filter->height, filter->width, filter->input_depth,
                                                   cut(filter->values), cut(filter->biases), cut(filter->scales)});
}

ir::ValueId PartCopier::MakePart(const ir::Node& node, size_t axis, Range range, int slicing_op) {
  const ir::ValueId result = node.results[0];
  if (const auto known = parts_.find({result, axis, range}); known != parts_.end()) return known->second;
  const AxisLinks links = LinksAlong(old_, node, axis).value();
  set_source_op(slicing_op);
  std::vector<ir::ValueId> operands;
  for (size_t i = 0; i < links.size(); ++i) {
    const std::optional<AxisLink>& link = links[i];
    const auto at = [&](int64_t position) { return position * link->numerator / link->denominator; };
    operands.push_back(link ? PartOf(node.operands[i], link->axis, {at(range.begin), at(range.end)})
                            : copies_[node.operands[i].index]);
  }
  ir::Type type = old_.type(result);
  type.shape[axis] = range.size();
  ir::Op op = node.op;
  if (auto* conv = std::get_if<ir::Conv>(&op); conv != nullptr && axis + 1 == type.shape.size())
    conv->filter = ChannelsOf(conv->filter, range);
  if (auto* opaque = std::get_if<ir::Opaque>(&op)) {
    for (const ir::ValueId operand : node.operands) opaque->band_of.push_back(old_.value(operand).source_tensor);
    opaque->band_of.push_back(old_.value(result).source_tensor);
  }
  set_source_op(node.source_op);
  const ir::ValueId part = Add(std::move(op), std::move(operands), std::move(type));
  SetName(part, old_.value(result).name);
  return parts_[{result, axis, range}] = part;
}

ir::Graph PartCopier::FinishCopy() {
  for (const ir::ValueId input : old_.inputs) graph_.inputs.push_back(copies_[input.index]);
  for (const ir::ValueId output : old_.outputs) AddOutput(copies_[output.index]);
  return Finish();
}

}  // namespace markeb::passes
