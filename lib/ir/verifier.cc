#include "ir/verifier.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/text.h"

namespace markeb::ir {
namespace {

// With these, no product of a size and a window's number overflows.
constexpr int64_t kMaxElements = int64_t{1} << 40;
constexpr int64_t kMaxWindowNumber = int64_t{1} << 22;
constexpr int64_t kMaxBias = int64_t{1} << 47;

Status Require(bool holds, const char* rule) { return holds ? OkStatus() : Internal("%s", rule); }

bool Within(int64_t value, int64_t low, int64_t high) { return value >= low && value <= high; }

Status CheckType(const Type& type) {
  const auto elements = CheckedProduct(type.shape);
  const bool sizes_fit =
      std::all_of(type.shape.begin(), type.shape.end(), [](int64_t size) { return Within(size, 0, kMaxElements); });
  if (sizes_fit && elements && *elements <= kMaxElements) return OkStatus();
  return Internal("%s has a negative size or more than 2^40 elements", ToText(type));
}

Status CheckScale(Scale scale) { return Require(Within(scale.shift, 0, 95), "a scale's shift must be 0 to 95"); }

Status CheckStage(const OutputStage& stage, DataType output) {
  struct Form {
    size_t entries;
    DataType output;
    DataType entry;
  };
  const Form forms[] = {{0, output, output},
                        {256, DataType::kUint8, DataType::kUint8},
                        {256, DataType::kInt8, DataType::kInt8},
                        {256, DataType::kInt32, DataType::kInt32},
                        {513, DataType::kInt16, DataType::kInt16},
                        {513, DataType::kInt32, DataType::kInt16},
                        {0, DataType::kInt16, DataType::kInt16},
                        {0, DataType::kInt16, DataType::kInt16}};
  const Form& form = forms[static_cast<int>(stage.lookup)];
  if (stage.table.size() != form.entries || output != form.output) {
    return Internal("the lookup needs %d entries and a result of %s; it has %d and %s", form.entries,
                    NameOf(form.output), stage.table.size(), NameOf(output));
  }
  for (int32_t entry : stage.table) {
    if (!Within(entry, MinOf(form.entry), MaxOf(form.entry))) return Internal("table entry %d is out of range", entry);
  }
  const DataType clamp = ClampType(stage.lookup, output);
  if (std::max(stage.min, MinOf(clamp)) > std::min(stage.max, MaxOf(clamp))) {
    return Internal("the clamp %d to %d leaves no %s value", stage.min, stage.max, NameOf(clamp));
  }
  if (stage.wrap && stage.lookup != Lookup::kNone) return Internal("a lookup needs the clamp, so it cannot wrap");
  if (stage.lookup >= Lookup::kTanh && stage.zero_point != 0) return Internal("tanh and sigmoid take no zero point");
  return CheckScale(stage.scale);
}

Status CheckWindow(const Window& window) {
  for (const WindowAxis& axis : {window.y, window.x}) {
    if (std::min({axis.taps, axis.stride, axis.dilation}) < 1 || std::min(axis.pad_before, axis.pad_after) < 0 ||
        std::max({axis.taps, axis.stride, axis.dilation, axis.pad_before, axis.pad_after}) > kMaxWindowNumber) {
      return Internal("taps, stride and dilation must be 1 to 2^22, and padding 0 to 2^22");
    }
  }
  return OkStatus();
}

Status CheckFilter(const Filter* filter, const Window& window, int64_t output_depth, int64_t input_depth) {
  if (filter == nullptr) return Internal("the filter is missing");
  const Dims shape = {output_depth, window.y.taps, window.x.taps, input_depth};
  const Dims actual = {filter->output_depth, filter->height, filter->width, filter->input_depth};
  if (actual != shape) return Internal("the filter is %s; it must be %s", ToText(actual), ToText(shape));
  if (CheckedProduct(shape) != static_cast<int64_t>(filter->values.size()) || filter->biases.size() != output_depth ||
      filter->scales.size() != output_depth) {
    return Internal("the filter must have a value for each tap, and a bias and a scale for each output channel");
  }
  for (int64_t bias : filter->biases) {
    if (!Within(bias, -kMaxBias, kMaxBias - 1)) return Internal("bias %d has more than 48 bits", bias);
  }
  for (Scale scale : filter->scales) MARKEB_RETURN_IF_ERROR(CheckScale(scale));
  return OkStatus();
}

// Whether `inner`, placed by `slice`, lies inside `outer`.
bool SliceFits(const Slice& slice, const Dims& inner, const Dims& outer) {
  const size_t rank = outer.size();
  if (slice.begin.size() != rank || slice.step.size() != rank || inner.size() != rank) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (!Within(slice.begin[axis], 0, outer[axis] - 1) || !Within(slice.step[axis], 1, kMaxElements)) return false;
    if (inner[axis] - 1 > (outer[axis] - 1 - slice.begin[axis]) / slice.step[axis]) return false;
  }
  return true;
}

bool AxesMeet(const Slice& a, int64_t a_size, const Slice& b, int64_t b_size, size_t axis) {
  const int64_t first = std::max<int64_t>(0, CeilDiv(b.begin[axis] - a.begin[axis], a.step[axis]));
  // The remainders repeat after one of b's steps.
  for (int64_t i = first; i < std::min(a_size, first + b.step[axis]); ++i) {
    const int64_t offset = a.begin[axis] + i * a.step[axis] - b.begin[axis];
    if (offset > (b_size - 1) * b.step[axis]) return false;
    if (offset % b.step[axis] == 0) return true;
  }
  return false;
}

bool Broadcasts(const Dims& from, const Dims& to) {
  return std::equal(from.begin(), from.end(), to.begin(), to.end(),
                    [](int64_t a, int64_t b) { return a == b || a == 1; });
}

class NodeChecker {
 public:
  NodeChecker(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  Status CheckCounts() const {
    if (std::holds_alternative<Opaque>(node_.op)) return OkStatus();
    const size_t results = std::holds_alternative<Assign>(node_.op) ? 0 : 1;
    if (node_.operands.size() != OperandCount() || node_.results.size() != results) {
      return Internal("it must have %d operands and %d results", OperandCount(), results);
    }
    if (std::holds_alternative<Input>(node_.op) || std::holds_alternative<Constant>(node_.op)) return OkStatus();
    const auto empty = [&](ValueId id) { return graph_.type(id).Elements() == 0; };
    return Require(std::none_of(node_.operands.begin(), node_.operands.end(), empty) &&
                       std::none_of(node_.results.begin(), node_.results.end(), empty),
                   "only the CPU works on empty values");
  }

  Status operator()(const Input&) const { return OkStatus(); }
  Status operator()(const Opaque&) const { return OkStatus(); }

  Status operator()(const Constant& op) const {
    return Require(op.data && op.data->size() == out().SizeBytes(), "the data must have the type's size");
  }

  Status operator()(const Assign&) const {
    const auto* input = graph_.Producer<Input>(node_.operands[0]);
    return Require(input && input->variable && in(0) == in(1), "it needs a variable, and a value of the same type");
  }

  Status operator()(const Conv& op) const {
    const bool list = in().shape.size() == 2 && out().shape.size() == 2 && op.window == Window{};
    MARKEB_RETURN_IF_ERROR(list ? Require(in().shape[0] == out().shape[0], "it must keep the number of pixels")
                                : CheckSliding(op.window));
    const int64_t depth = in().shape.back();
    const int64_t outputs = out().shape.back();
    const int64_t groups = op.depthwise ? depth : op.groups;
    if (groups < 1 || depth % groups != 0 || outputs % groups != 0 || (op.depthwise && op.groups != 1)) {
      return Internal("%d groups do not divide the depths %d and %d", groups, depth, outputs);
    }
    MARKEB_RETURN_IF_ERROR(CheckFilter(op.filter.get(), op.window, outputs, depth / groups));
    return CheckArithmetic(op.stage, 2);
  }

  Status operator()(const TransposeConv& op) const {
    MARKEB_RETURN_IF_ERROR(CheckImages());
    MARKEB_RETURN_IF_ERROR(CheckWindow(op.window));
    MARKEB_RETURN_IF_ERROR(Require(op.window.upscale == Upscale::kNone, "it cannot upscale"));
    MARKEB_RETURN_IF_ERROR(CheckFilter(op.filter.get(), op.window, out().shape[3], in().shape[3]));
    return CheckArithmetic(op.stage, 2);
  }

  Status operator()(const Pool& op) const {
    MARKEB_RETURN_IF_ERROR(Require(IsPool(op.function), "the function is no pool"));
    MARKEB_RETURN_IF_ERROR(CheckSliding(op.window));
    const bool depth_sum = op.function == Function::kDepthSum;
    MARKEB_RETURN_IF_ERROR(Require(out().shape[3] == (depth_sum ? 1 : in().shape[3]), "the result's depth is wrong"));
    MARKEB_RETURN_IF_ERROR(Require(!depth_sum || op.window == Window{}, "a sum over depth has no window"));
    MARKEB_RETURN_IF_ERROR(
        Require(op.function != Function::kArgMaxPool || op.window.y.taps == 1, "an arg-max is one row high"));
    const int64_t upscale = op.window.upscale == Upscale::kNone ? 1 : 2;
    for (int axis : {1, 2}) {
      const WindowAxis& window = axis == 1 ? op.window.y : op.window.x;
      const int64_t last = (out().shape[axis] - 1) * window.stride - window.pad_before;
      MARKEB_RETURN_IF_ERROR(
          Require(window.dilation == 1 && window.pad_before < window.taps && last < in().shape[axis] * upscale,
                  "a pool is not dilated, and each of its windows touches the input"));
    }
    return CheckArithmetic(op.stage, 4);
  }

  Status operator()(const Convert& op) const {
    MARKEB_RETURN_IF_ERROR(Require(in().shape == out().shape, "it must keep the shape"));
    return CheckArithmetic(op.stage, 8);
  }

  Status operator()(const Elementwise& op) const {
    MARKEB_RETURN_IF_ERROR(Require(IsElementwise(op.function), "the function is not elementwise"));
    const Type& lhs = in(0);
    const Type& rhs = in(node_.operands.size() - 1);
    MARKEB_RETURN_IF_ERROR(Require(lhs.element == rhs.element, "the operands must have one type"));
    bool fits = Broadcasts(lhs.shape, out().shape) && Broadcasts(rhs.shape, out().shape);
    for (size_t axis = 0; fits && axis < lhs.shape.size(); ++axis) {
      fits = out().shape[axis] == std::max(lhs.shape[axis], rhs.shape[axis]);
    }
    MARKEB_RETURN_IF_ERROR(Require(fits, "the operands must broadcast to the result, at its rank"));
    const bool scales = op.function == Function::kAdd || op.function == Function::kSub ||
                        (op.function >= Function::kEqual && op.function <= Function::kGreaterEqual);
    for (const InputStage& stage : {op.lhs, op.rhs}) {
      MARKEB_RETURN_IF_ERROR(CheckScale(stage.scale));
      MARKEB_RETURN_IF_ERROR(Require(Within(stage.left_shift, 0, 30), "a left shift must be 0 to 30"));
      MARKEB_RETURN_IF_ERROR(Require((scales && SizeOf(lhs.element) <= 2) || stage == InputStage{stage.zero_point},
                                     "only ADD, SUB and comparisons of 8- and 16-bit data scale their operands"));
    }
    return CheckArithmetic(op.stage, 4);
  }

  Status operator()(const MatMul& op) const {
    const Dims& lhs = in(0).shape;
    const Dims& rhs = in(1).shape;
    MARKEB_RETURN_IF_ERROR(Require(lhs.size() == 3 && rhs.size() == 3 && (rhs[0] == 1 || rhs[0] == lhs[0]) &&
                                       lhs[2] == rhs[2] && out().shape == Dims{lhs[0], lhs[1], rhs[1]},
                                   "it takes [B,M,K] and [B or 1,N,K] to [B,M,N]"));
    MARKEB_RETURN_IF_ERROR(Require(SizeOf(in(1).element) <= 2, "the operands have 8 or 16 bits"));
    MARKEB_RETURN_IF_ERROR(Require(!op.sign_magnitude || (in(1).element == DataType::kUint8 && op.rhs_zero_point == 0),
                                   "signs and magnitudes are u8, with no zero point"));
    return CheckArithmetic(op.stage, 2);
  }

  Status operator()(const Resize& op) const {
    MARKEB_RETURN_IF_ERROR(CheckImages());
    MARKEB_RETURN_IF_ERROR(Require(IsResize(op.function) && in().shape[3] == out().shape[3],
                                   "it needs a resize function, and keeps the depth"));
    for (const ResizeAxis& axis : {op.y, op.x}) {
      MARKEB_RETURN_IF_ERROR(Require(Within(axis.numerator, 1, kMaxWindowNumber) &&
                                         Within(axis.denominator, 0, kMaxWindowNumber) &&
                                         Within(axis.offset, -kMaxElements, kMaxElements),
                                     "a numerator must be 1 to 2^22, and a denominator 0 to 2^22"));
    }
    return CheckArithmetic(op.stage, 2);
  }

  Status operator()(const Reduce& op) const {
    MARKEB_RETURN_IF_ERROR(Require(Broadcasts(out().shape, in().shape), "each axis stays or becomes 1"));
    int reduced = 0;
    for (size_t axis = 0; axis < in().shape.size(); ++axis) reduced += in().shape[axis] != out().shape[axis];
    MARKEB_RETURN_IF_ERROR(Require(op.function == Function::kSumPool || op.function == Function::kMaxPool ||
                                       op.function == Function::kMinPool ||
                                       (op.function == Function::kArgMaxPool && reduced <= 1),
                                   "it is a sum, a maximum, a minimum, or an arg-max of one axis"));
    return CheckArithmetic(op.stage, 4);
  }

  Status operator()(const Softmax& op) const {
    const bool bytes = SizeOf(in().element) == 1;
    const DataType result = out().element;
    MARKEB_RETURN_IF_ERROR(Require(in().shape == out().shape && !in().shape.empty(), "it keeps a shape with an axis"));
    MARKEB_RETURN_IF_ERROR(Require(bytes ? result == in().element || result == DataType::kInt16
                                         : in().element == DataType::kInt16 && result == DataType::kInt16,
                                   "it takes 8 bits or i16 to the same type or to i16"));
    const auto holds = [&](const std::vector<int32_t>& table, size_t size) {
      const auto in_range = [&](int32_t entry) { return Within(entry, 0, bytes ? INT32_MAX : INT16_MAX); };
      return table.size() == size && std::all_of(table.begin(), table.end(), in_range);
    };
    const std::vector<int32_t>& exps = op.exponentials;
    MARKEB_RETURN_IF_ERROR(
        Require(bytes ? holds(exps, 256) && exps[255] >= 1 << 30 && op.reciprocals.empty()
                      : holds(exps, 513) && std::min(exps[511], exps[512]) > 0 && holds(op.reciprocals, 513),
                "its tables must have their sizes, no negative entry, and a large one for the maximum"));
    const int64_t largest_sum = in().shape.back() * (bytes ? Softmax::kLargestTerm : INT16_MAX);
    MARKEB_RETURN_IF_ERROR(Require(SizeOf(result) == 1 || largest_sum <= INT32_MAX, "a row's sum must fit 32 bits"));
    return Require(bytes ? op.scale == Scale{} : op.scale.multiplier <= INT32_MAX && Within(op.scale.shift, 16, 62),
                   "only i16 has a scale, with 31 bits and a shift of 16 to 62");
  }

  Status operator()(const Reshape&) const {
    return Moves(in().Elements() == out().Elements(), "it must keep the number of elements");
  }

  Status operator()(const Bitcast&) const {
    const Dims& from = in().shape;
    const Dims& to = out().shape;
    return Require(from.size() == to.size() && in().SizeBytes() == out().SizeBytes() &&
                       (from.empty() || std::equal(from.begin(), from.end() - 1, to.begin())),
                   "it must keep the bytes, and all axes but the last");
  }

  Status operator()(const Slice& op) const {
    return Moves(SliceFits(op, out().shape, in().shape), "the slice must lie inside its operand");
  }

  Status operator()(const Concat& op) const {
    int64_t elements = 0;
    for (size_t i = 0; i < op.places.size(); ++i) {
      MARKEB_RETURN_IF_ERROR(
          Require(in(i).element == out().element && SliceFits(op.places[i], in(i).shape, out().shape),
                  "each piece must have the result's element type and lie inside it"));
      elements += in(i).Elements();
    }
    MARKEB_RETURN_IF_ERROR(Require(elements == out().Elements(), "the pieces must fill the result"));
    // Comparing each piece with a bounded number of others keeps the time linear.
    constexpr size_t kNeighbours = 64;
    for (size_t i = 0; i < op.places.size(); ++i) {
      for (size_t j = i + 1; j < std::min(op.places.size(), i + kNeighbours); ++j) {
        bool meet = true;
        for (size_t axis = 0; meet && axis < out().shape.size(); ++axis) {
          meet = AxesMeet(op.places[i], in(i).shape[axis], op.places[j], in(j).shape[axis], axis);
        }
        if (meet) return Internal("pieces %d and %d overlap", i, j);
      }
    }
    return OkStatus();
  }

  Status operator()(const Transpose& op) const {
    const size_t rank = in().shape.size();
    Dims sorted = op.permutation;
    std::sort(sorted.begin(), sorted.end());
    bool fits = sorted.size() == rank && out().shape.size() == rank;
    for (size_t axis = 0; fits && axis < rank; ++axis) fits = sorted[axis] == axis;
    for (size_t axis = 0; fits && axis < rank; ++axis) fits = out().shape[axis] == in().shape[op.permutation[axis]];
    return Moves(fits, "it needs a permutation that leads to the result's shape");
  }

  Status operator()(const Reverse& op) const {
    return Moves(in() == out() && op.axis >= 0 && op.axis < in().shape.size(), "it keeps the type and needs an axis");
  }

  Status operator()(const Gather&) const {
    return Moves(Indexes(in(0), in(1), out()), "it takes [B,K,C] and [B,W] to [B,W,C]");
  }

  Status operator()(const Scatter&) const {
    return Moves(Indexes(in(0), in(1), in(2)) && in(0) == out(), "it takes [B,K,C], [B,W] and [B,W,C] to [B,K,C]");
  }

  Status operator()(const Pad& op) const {
    const size_t rank = in().shape.size();
    bool fits = op.before.size() == rank && op.after.size() == rank && out().shape.size() == rank;
    for (size_t axis = 0; fits && axis < rank; ++axis) {
      fits = Within(op.before[axis], 0, kMaxElements) && Within(op.after[axis], 0, kMaxElements) &&
             out().shape[axis] == op.before[axis] + in().shape[axis] + op.after[axis];
    }
    MARKEB_RETURN_IF_ERROR(Moves(fits, "the amounts must not be negative, and must lead to the result's shape"));
    return Require(Within(op.fill, MinOf(out().element), MaxOf(out().element)), "the fill is out of range");
  }

  Status operator()(const Broadcast&) const {
    return Moves(Broadcasts(in().shape, out().shape), "only axes of size 1 grow");
  }

 private:
  const Type& in(size_t i = 0) const { return graph_.type(node_.operands[i]); }
  const Type& out() const { return graph_.type(node_.results[0]); }

  size_t OperandCount() const {
    const Op& op = node_.op;
    if (std::holds_alternative<Input>(op) || std::holds_alternative<Constant>(op)) return 0;
    if (const auto* concat = std::get_if<Concat>(&op)) return std::max<size_t>(1, concat->places.size());
    if (const auto* elementwise = std::get_if<Elementwise>(&op)) return IsBinary(elementwise->function) ? 2 : 1;
    if (std::holds_alternative<Scatter>(op)) return 3;
    const bool two =
        std::holds_alternative<Assign>(op) || std::holds_alternative<MatMul>(op) || std::holds_alternative<Gather>(op);
    return two ? 2 : 1;
  }

  static bool Indexes(const Type& table, const Type& indices, const Type& rows) {
    return table.shape.size() == 3 && indices.shape.size() == 2 && indices.shape[0] == table.shape[0] &&
           rows == Type{table.element, {table.shape[0], indices.shape[1], table.shape[2]}};
  }

  Status Moves(bool holds, const char* rule) const {
    return in().element == out().element ? Require(holds, rule) : Internal("it must keep the element type");
  }

  Status CheckArithmetic(const OutputStage& stage, int64_t max_input_bytes) const {
    if (SizeOf(in().element) > max_input_bytes) return Internal("it does not take %s", NameOf(in().element));
    return CheckStage(stage, out().element);
  }

  Status CheckImages() const {
    return Require(in().shape.size() == 4 && out().shape.size() == 4 && in().shape[0] == out().shape[0],
                   "it takes [N,H,W,C] and keeps N");
  }

  Status CheckSliding(const Window& window) const {
    MARKEB_RETURN_IF_ERROR(CheckImages());
    MARKEB_RETURN_IF_ERROR(CheckWindow(window));
    const Dims most = WindowShape(in().shape, window, out().shape[3]);
    if (out().shape[1] <= most[1] && out().shape[2] <= most[2]) return OkStatus();
    return Internal("the window gives at most %s", ToText(most));
  }

  const Graph& graph_;
  const Node& node_;
};

Status CheckLinks(const Graph& graph) {
  std::vector<bool> made(graph.values.size());
  const auto exists = [&](ValueId id) { return id.valid() && id.index < made.size(); };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (ValueId id : graph.nodes[i].operands) {
      if (!exists(id) || !made[id.index]) return Internal("node %d reads %%%d before it is made", i, id.index);
    }
    for (ValueId id : graph.nodes[i].results) {
      if (!exists(id) || made[id.index] || graph.value(id).producer.index != i) {
        return Internal("node %d is not the one producer of %%%d", i, id.index);
      }
      made[id.index] = true;
    }
  }
  if (std::count(made.begin(), made.end(), false) > 0) return Internal("a value has no producer");
  for (ValueId id : graph.inputs) {
    if (!exists(id) || !graph.Producer<Input>(id)) return Internal("input %%%d is no Input node's result", id.index);
  }
  return Require(std::all_of(graph.outputs.begin(), graph.outputs.end(), exists), "an output does not exist");
}

Status CheckSourceTensors(const Graph& graph) {
  std::vector<int> tensors;
  for (const Value& value : graph.values) {
    if (value.source_tensor >= 0) tensors.push_back(value.source_tensor);
  }
  std::sort(tensors.begin(), tensors.end());
  const auto twin = std::adjacent_find(tensors.begin(), tensors.end());
  return twin == tensors.end() ? OkStatus() : Internal("two values stand for source tensor %d", *twin);
}

}  // namespace

Status VerifyNode(const Graph& graph, const Node& node) {
  for (ValueId id : node.results) MARKEB_RETURN_IF_ERROR(CheckType(graph.type(id)));
  const NodeChecker checker(graph, node);
  MARKEB_RETURN_IF_ERROR(checker.CheckCounts());
  return std::visit(checker, node.op);
}

Status Verify(const Graph& graph) {
  MARKEB_RETURN_IF_ERROR(CheckLinks(graph));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (Status status = VerifyNode(graph, node); !status.ok()) {
      std::string types;
      for (ValueId id : node.operands) types += " " + ToText(graph.type(id));
      for (ValueId id : node.results) types += " -> " + ToText(graph.type(id));
      return WithContext(status, "node %d (%s%s)", i, NameOf(node.op), types);
    }
  }
  return CheckSourceTensors(graph);
}

}  // namespace markeb::ir
