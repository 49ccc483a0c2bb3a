#include "ir/attributes.h"

#include <utility>

#include "ir/scalar.h"
#include "ir/text.h"

namespace markeb::ir {
namespace {

// In the order of Function and of Op.
constexpr const char* kFunctionNames[] = {"",
                                          "",
                                          "",
                                          "max_pool",
                                          "min_pool",
                                          "sum_pool",
                                          "average_pool",
                                          "arg_max_pool",
                                          "depth_sum",
                                          "resize_bilinear",
                                          "resize_nearest",
                                          "add",
                                          "sub",
                                          "mul",
                                          "div",
                                          "min",
                                          "max",
                                          "shift_left",
                                          "shift_right",
                                          "logical_shift_right",
                                          "equal",
                                          "not_equal",
                                          "greater",
                                          "greater_equal",
                                          "and",
                                          "and_not",
                                          "or",
                                          "xor",
                                          "abs",
                                          "count_leading_zeros",
                                          "not"};
constexpr const char* kOpNames[] = {
    "input", "constant",  "assign",  "opaque",         "conv2d", "",          "convert", "",       "matmul",
    "",      "reshape",   "bitcast", "slice",          "concat", "transpose", "reverse", "gather", "scatter",
    "pad",   "broadcast", "",        "transpose_conv", "softmax"};
static_assert(std::size(kFunctionNames) == static_cast<size_t>(Function::kNot) + 1);
static_assert(std::size(kOpNames) == std::variant_size_v<Op>);

constexpr const char* kRoundingNames[] = {"double", "natural", "symmetric", "floor"};
constexpr const char* kLookupNames[] = {"none",  "uint8",          "int8", "int8_to_int32",
                                        "int16", "int16_to_int32", "tanh", "sigmoid"};
constexpr const char* kUpscaleNames[] = {"none", "nearest", "zeros"};
constexpr const char* kBoolNames[] = {"false", "true"};

class AttributeVisitor {
 public:
  explicit AttributeVisitor(AttributeCodec& codec) : codec_(codec) {}

  template <typename T>
  void operator()(T& op) {
    if constexpr (requires { op.window; }) Visit(op.window);
    if constexpr (requires { op.input_zero_point; }) Numbers("input_zero_point", 0, op.input_zero_point);
    Visit(op);
    if constexpr (requires { op.stage; }) Visit(op.stage);
  }

 private:
  template <typename T, typename... Rest>
  void Numbers(const char* key, int64_t absent, T& first, Rest&... rest) {
    Dims values = {first, rest...};
    codec_.Numbers(key, values, Dims(values.size(), absent), std::numeric_limits<T>::min(),
                   std::numeric_limits<T>::max());
    size_t i = 0;
    first = static_cast<T>(values[i]);
    ((rest = static_cast<T>(values[++i])), ...);
  }

  template <typename T>
  void Word(const char* key, T& value, T absent, std::span<const char* const> words) {
    int index = static_cast<int>(value);
    codec_.Word(key, index, static_cast<int>(absent), words);
    value = static_cast<T>(index);
  }

  void Visit(const char* key, Scale& scale) {
    Dims values = {scale.multiplier, scale.shift};
    codec_.Numbers(key, values, {1, 0}, 0, std::numeric_limits<uint32_t>::max());
    scale = {static_cast<uint32_t>(values[0]), static_cast<int32_t>(values[1])};
  }

  template <typename T>
  void Visit(T&) {}

  void Visit(Window& window) {
    Numbers("kernel", 1, window.y.taps, window.x.taps);
    Numbers("stride", 1, window.y.stride, window.x.stride);
    Numbers("dilation", 1, window.y.dilation, window.x.dilation);
    Numbers("pad", 0, window.y.pad_before, window.x.pad_before, window.y.pad_after, window.x.pad_after);
    Word("upscale", window.upscale, Upscale::kNone, kUpscaleNames);
  }

  void Visit(OutputStage& stage) {
    const OutputStage absent;
    Visit("scale", stage.scale);
    Word("rounding", stage.rounding, absent.rounding, kRoundingNames);
    Numbers("zero_point", 0, stage.zero_point);
    Numbers("min", absent.min, stage.min);
    Numbers("max", absent.max, stage.max);
    Word("wrap", stage.wrap, false, kBoolNames);
    Word("lookup", stage.lookup, Lookup::kNone, kLookupNames);
  }

  void Visit(Conv& op) { Numbers("groups", 1, op.groups); }
  void Visit(Transpose& op) { codec_.List("permutation", op.permutation); }
  void Visit(Softmax& op) { Visit("scale", op.scale); }
  void Visit(Reverse& op) { Numbers("axis", 0, op.axis); }
  void Visit(MatMul& op) {
    Numbers("zero_points", 0, op.lhs_zero_point, op.rhs_zero_point);
    Word("sign_magnitude", op.sign_magnitude, false, kBoolNames);
  }

  void Visit(Elementwise& op) {
    Numbers("zero_points", 0, op.lhs.zero_point, op.rhs.zero_point);
    Numbers("left_shifts", 0, op.lhs.left_shift, op.rhs.left_shift);
    Visit("lhs_scale", op.lhs.scale);
    Visit("rhs_scale", op.rhs.scale);
  }

  void Visit(Resize& op) {
    Numbers("numerator", 1, op.y.numerator, op.x.numerator);
    Numbers("denominator", 1, op.y.denominator, op.x.denominator);
    Numbers("offset", 0, op.y.offset, op.x.offset);
  }

  void Visit(Slice& op) {
    codec_.List("begin", op.begin);
    codec_.List("step", op.step);
  }

  void Visit(Pad& op) {
    codec_.List("before", op.before);
    codec_.List("after", op.after);
    Numbers("fill", 0, op.fill);
  }

  AttributeCodec& codec_;
};

// One of each operator, and of each variation that has a name of its own.
template <size_t... kIndices>
std::vector<Op> EveryKind(std::index_sequence<kIndices...>) {
  return {Op(std::in_place_index<kIndices>)..., Input{.variable = true}, Conv{.depthwise = true}};
}

}  // namespace

void VisitAttributes(Op& op, AttributeCodec& codec) { std::visit(AttributeVisitor(codec), op); }

std::string NameOf(const Op& op) {
  const auto name_of = [](Function function) -> std::string { return kFunctionNames[static_cast<int>(function)]; };
  if (const auto* input = std::get_if<Input>(&op); input && input->variable) return "variable";
  if (const auto* conv = std::get_if<Conv>(&op); conv && conv->depthwise) return "depthwise";
  if (const auto* pool = std::get_if<Pool>(&op)) return name_of(pool->function);
  if (const auto* elementwise = std::get_if<Elementwise>(&op)) return name_of(elementwise->function);
  if (const auto* resize = std::get_if<Resize>(&op)) return name_of(resize->function);
  if (const auto* reduce = std::get_if<Reduce>(&op)) {
    const std::string pool = name_of(reduce->function);
    return "reduce_" + pool.substr(0, pool.rfind("_pool"));
  }
  return kOpNames[op.index()];
}

std::optional<Op> OpNamed(std::string_view name) {
  for (const Op& op : EveryKind(std::make_index_sequence<std::variant_size_v<Op>>())) {
    if (NameOf(op) == name) return op;
  }
  for (size_t i = 0; i < std::size(kFunctionNames); ++i) {
    const auto function = static_cast<Function>(i);
    if (IsPool(function) && NameOf(Reduce{function}) == name) return Reduce{function};
    if (name != kFunctionNames[i]) continue;
    if (IsPool(function)) return Pool{function};
    if (IsResize(function)) return Resize{function};
    if (IsElementwise(function)) return Elementwise{function};
  }
  return std::nullopt;
}

}  // namespace markeb::ir
