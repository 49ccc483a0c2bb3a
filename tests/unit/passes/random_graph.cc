#include "passes/random_graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/builder.h"
#include "ir_tools/random.h"

namespace markeb::passes {
namespace {

using enum DataType;
using enum Function;
using ir::Dims;
using ir::ValueId;

class Generator : private ir::Builder {
 public:
  explicit Generator(uint64_t seed) : random_(seed) {}

  ir::Graph Generate(int operators) {
    const Dims shape = {Pick({1, 1, 1, 2}), Pick({1, 4, 7, 12}), Pick({1, 3, 8, 13}), Pick({1, 2, 3, 8, 18})};
    std::vector<ValueId> values = {NewInput({Pick({kInt8, kInt8, kInt8, kUint8, kInt16, kInt32}), shape})};
    for (int i = 0; i < operators; ++i) {
      set_source_op(i);
      const ValueId x = OneIn(6) ? values[random_.Next() % values.size()] : values.back();
      const ValueId y = AddAny(x);
      if (type(y).Elements() <= 4000 && SizeOf(element(y)) <= 4 && element(y) != kUint16) values.push_back(y);
      if (i + 1 == operators || y != values.back() || OneIn(8)) AddOutput(Bind(y, tensors_++, ""));
    }
    return Finish();
  }

 private:
  bool OneIn(int n) { return random_.Next() % n == 0; }
  int64_t Between(int64_t low, int64_t high) { return random_.Between(low, high); }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_.Next() % choices.size()];
  }

  ValueId NewInput(const ir::Type& type) { return Bind(AddInput(type), tensors_++, ""); }

  ValueId NewConstant(const ir::Type& type, int64_t low, int64_t high) {
    Dims values(type.Elements());
    for (int64_t& value : values) value = Between(low, high);
    return AddIntegers(type, values);
  }

  static int64_t Reach(DataType type) { return SizeOf(type) == 1 ? 127 : SizeOf(type) == 2 ? 32767 : 1 << 15; }

  int32_t ZeroPoint(DataType type) {
    if (OneIn(3) || (SizeOf(type) > 1 && !OneIn(5))) return 0;
    return static_cast<int32_t>(type == kUint8      ? Between(0, 255)
                                : SizeOf(type) == 1 ? Between(-128, 127)
                                                    : Between(-300, 300));
  }

  DataType ResultType(ValueId x) { return OneIn(3) ? Pick({kInt8, kUint8, kInt16, kInt32}) : element(x); }

  Scale ScaleFor(double magnitude, DataType output) {
    return ScaleOf(static_cast<double>(Reach(output) * Between(50, 250)) / 100 / magnitude);
  }

  OutputStage Stage(double magnitude, DataType output, bool scaled) {
    OutputStage stage{scaled ? ScaleFor(magnitude, output) : Scale{}, Pick({Rounding::kDouble, Rounding::kNatural})};
    if (scaled && OneIn(8))
      stage = {{1, static_cast<int32_t>(Between(0, 6))}, Pick({Rounding::kFloor, Rounding::kSymmetric})};
    if (SizeOf(output) <= 4 && output != kUint16 && OneIn(5)) AddTable(stage, output);
    const DataType range = ClampType(stage.lookup, output);
    if (stage.lookup < Lookup::kTanh) stage.zero_point = ZeroPoint(range);
    if (OneIn(4)) stage.min = range == kUint8 ? Between(0, 60) : Between(-Reach(range), 0);
    if (OneIn(4)) stage.max = Between(61, Reach(range) * (range == kInt32 ? 4 : 1));
    stage.wrap = stage.lookup == Lookup::kNone && SizeOf(output) < 4 && OneIn(16);
    return stage;
  }

  void AddTable(OutputStage& stage, DataType output) {
    const bool interpolated = output == kInt16 || (output == kInt32 && OneIn(2));
    stage.lookup = output == kUint8   ? Lookup::kUint8
                   : output == kInt8  ? Lookup::kInt8
                   : output == kInt16 ? Pick({Lookup::kInt16, Lookup::kTanh, Lookup::kSigmoid})
                                      : (interpolated ? Lookup::kInt16ToInt32 : Lookup::kInt8ToInt32);
    stage.table.resize(stage.lookup >= Lookup::kTanh ? 0 : interpolated ? 513 : 256);
    for (int32_t& entry : stage.table) {
      entry =
          static_cast<int32_t>(SizeOf(output) == 1 ? Between(MinOf(output), MaxOf(output)) : Between(-16000, 16000));
    }
  }

  WindowAxis Axis(int64_t inputs, bool pool) {
    WindowAxis axis{Pick({1, 1, 2, 3, 3, 5, 9}), Pick({1, 1, 1, 2, 3, 4, 5, 6}),
                    pool ? 1 : Pick({1, 1, 1, 2, 3, 4, 7})};
    const int64_t most = pool ? axis.taps - 1 : axis.Extent() + 1;
    if (OneIn(2) || inputs < axis.Extent()) {
      axis.pad_before = Between(std::max<int64_t>(0, axis.Extent() - inputs) / 2, most);
      axis.pad_after = Between(std::max<int64_t>(0, axis.Extent() - inputs - axis.pad_before), most);
    }
    return axis;
  }

  std::shared_ptr<const Filter> NewFilter(ValueId x, const Window& window, int64_t outputs, int64_t inputs,
                                          DataType output) {
    Filter filter{outputs, window.y.taps, window.x.taps, inputs};
    filter.values.resize(outputs * filter.height * filter.width * inputs);
    for (int16_t& value : filter.values) value = static_cast<int16_t>(Between(-127, 127));
    const double magnitude = std::sqrt(filter.values.size() / outputs) * 100 * Reach(element(x));
    for (int64_t o = 0; o < outputs; ++o) {
      filter.biases.push_back(Between(-5000, 5000));
      const Scale scale = ScaleFor(magnitude, output);
      filter.scales.push_back(element(x) == kInt16 ? ReducedScale(scale) : scale);
    }
    return std::make_shared<const Filter>(std::move(filter));
  }

  OutputStage FilterStage(DataType output) {
    OutputStage stage = Stage(1, output, false);
    stage.rounding = Rounding::kNatural;
    return stage;
  }

  ValueId AddAnyConv(ValueId x) {
    const Dims in = shape(x);
    const DataType output = ResultType(x);
    ir::Conv conv{{Axis(in[1], false), Axis(in[2], false)}, 1, OneIn(3), ZeroPoint(element(x))};
    if (OneIn(5)) conv.window = {};
    if (OneIn(12)) conv.window.upscale = Pick({Upscale::kNearest, Upscale::kZeros});
    if (!conv.depthwise && in[3] % 2 == 0 && OneIn(3)) conv.groups = Pick<int64_t>({2, in[3] / 2, in[3]});
    const int64_t groups = conv.depthwise ? in[3] : conv.groups;
    conv.filter = NewFilter(x, conv.window, groups * Pick({1, 1, 2, 3}), in[3] / groups, output);
    conv.stage = FilterStage(output);
    return AddConv(x, conv, output);
  }

  ValueId AddAnyTransposeConv(ValueId x) {
    Dims out = shape(x);
    Window window;
    for (int i : {1, 2}) {
      WindowAxis& axis = i == 1 ? window.y : window.x;
      axis = {Between(1, 5), Between(1, 4), Pick({1, 1, 1, 2})};
      axis.pad_before = Between(0, axis.taps - 1);
      out[i] = std::max<int64_t>(1, out[i] * axis.stride + Pick({0, 0, -1, 2}));
    }
    out[3] = Between(1, 4);
    const DataType output = ResultType(x);
    const auto filter = NewFilter(x, window, out[3], shape(x)[3], output);
    return Add(ir::TransposeConv{window, ZeroPoint(element(x)), filter, FilterStage(output)}, {x}, {output, out});
  }

  ValueId AddAnyPool(ValueId x) {
    ir::Pool pool{Pick({kMaxPool, kMinPool, kSumPool, kAveragePool, kAveragePool, kDepthSum})};
    if (pool.function != kDepthSum) pool.window = {Axis(shape(x)[1], true), Axis(shape(x)[2], true)};
    const bool plain = OneIn(2);
    const DataType output = plain ? element(x) : ResultType(x);
    if (!plain) pool.input_zero_point = ZeroPoint(element(x));
    if (!plain) pool.stage = Stage(3.0 * Reach(element(x)), output, OneIn(2));
    return AddPool(x, pool, output);
  }

  ValueId AddAnyResize(ValueId x) {
    Dims out = shape(x);
    ir::Resize resize{Pick({kResizeNearest, kResizeBilinear})};
    for (int i : {1, 2}) {
      ResizeAxis& axis = i == 1 ? resize.y : resize.x;
      axis = {Pick({1, 2, 2, 4, 8, 3, 7, 256}), Pick({1, 1, 2, 5})};
      if (axis.numerator == 256) axis.denominator = Between(60, 400);
      if (OneIn(2)) axis.offset = Between(-axis.numerator, axis.numerator - 1);
      if (i == 2 && OneIn(2)) axis = resize.y;
      out[i] = std::max<int64_t>(1, out[i] * axis.numerator / axis.denominator - Between(0, 1));
    }
    const auto area = static_cast<uint64_t>(resize.y.numerator * resize.x.numerator);
    if (resize.function == kResizeBilinear)
      resize.stage = {{1, static_cast<int32_t>(std::bit_width(area - 1))}, Rounding::kSymmetric};
    const DataType output = ResultType(x);
    if (OneIn(4)) resize.stage = Stage(static_cast<double>(area) * Reach(element(x)), output, OneIn(2));
    return Add(resize, {x}, {output, out});
  }

  ValueId AddAnyMatMul(ValueId x) {
    const Dims in = shape(x);
    const ValueId lhs = AddReshape(x, {in[0] * in[1], in[2], in[3]});
    const ir::Type type{element(x), {OneIn(2) ? 1 : in[0] * in[1], Pick({1, 2, 9}), in[3]}};
    const ValueId rhs =
        OneIn(2) ? NewInput(type) : NewConstant(type, std::max<int64_t>(-127, MinOf(type.element)), 127);
    const DataType output = ResultType(x);
    const ir::MatMul op{ZeroPoint(type.element), ZeroPoint(type.element),
                        Stage(200.0 * Reach(type.element), output, true)};
    return AddReshape(AddMatMul(lhs, rhs, op, output), {in[0], in[1], in[2], type.shape[1]});
  }

  ValueId AddAnyReduce(ValueId x) {
    ir::Reduce reduce{Pick({kSumPool, kSumPool, kMaxPool, kMinPool, kArgMaxPool})};
    Dims axes = {Between(0, 3)};
    if (reduce.function == kArgMaxPool) return AddReduce(x, axes, reduce, Pick({kInt32, kInt64}));
    while (OneIn(2)) axes.push_back(Between(0, 3));
    const DataType output = ResultType(x);
    if (OneIn(2)) reduce = {reduce.function, ZeroPoint(element(x)), Stage(4.0 * Reach(element(x)), output, OneIn(2))};
    return AddReduce(x, axes, reduce, output);
  }

  ValueId AddAnyElementwise(ValueId x) {
    ir::Elementwise op{OneIn(2) ? Pick({kAdd, kSub, kMul})
                                : static_cast<Function>(Between(static_cast<int>(kAdd), static_cast<int>(kNot)))};
    const DataType input = element(x);
    const DataType output = ResultType(x);
    // No graph may rely on an overflow of int32.
    if (input == kInt32 && (op.function == kMul || op.function == kShiftLeft)) {
      x = AddConvert(x, {.stage = {.min = -32767, .max = 32767}}, input);
    }
    const bool shifts = op.function >= kShiftLeft && op.function <= kLogicalShiftRight;
    double magnitude = static_cast<double>(Reach(input)) * (op.function == kMul ? Reach(input) : 1);
    if (!shifts && op.function < kAnd && input != kInt32) op = {op.function, {ZeroPoint(input)}, {ZeroPoint(input)}};
    if (op.function <= kSub && input != kInt32 && OneIn(2)) {
      op.lhs.left_shift = op.rhs.left_shift = SizeOf(input) == 1 ? 20 : 15;
      op.lhs.scale = ScaleOf(OneIn(4) ? 0.4 : 0.5);
      op.rhs.scale = ScaleOf(static_cast<double>(Between(10, 50)) / 100);
      magnitude *= 1 << op.lhs.left_shift;
    }
    if (OneIn(2)) op.stage = Stage(magnitude, output, input != kInt32 || OneIn(4));

    if (op.function == kShiftRight) op.stage.rounding = static_cast<Rounding>(Between(0, 3));
    if (!IsBinary(op.function)) return AddUnary(x, op, output);
    ir::Type other = type(x);
    for (int64_t& size : other.shape) size = OneIn(3) ? 1 : size == 1 && OneIn(4) ? 3 : size;
    if (OneIn(4)) other.shape = Dims(4, 1);
    if (shifts) return AddBinary(x, NewConstant(other, 0, 7), op, output);
    ValueId y = OneIn(2) ? NewInput(other) : NewConstant(other, std::max(MinOf(input), -Reach(input)), Reach(input));
    if (op.function >= kAnd && IsSigned(input) && OneIn(2)) y = AddConvert(y, {.stage = {.min = -1, .max = 0}}, input);
    if (op.function >= kAnd && IsSigned(input) && OneIn(2)) x = AddConvert(x, {.stage = {.min = -1, .max = 0}}, input);
    return OneIn(2) ? AddBinary(x, y, op, output) : AddBinary(y, x, op, output);
  }

  ValueId AddAnyMovement(ValueId x) {
    Dims size = shape(x);
    const auto axis = static_cast<size_t>(Between(0, 3));
    Dims order = {0, 1, 2, 3};
    std::swap(order[axis], order[Between(0, 3)]);
    switch (Between(0, 7)) {
      case 0:
        return AddReshape(x, {size[order[0]], size[order[1]], size[order[2]], size[order[3]]});
      case 1:
        return AddTranspose(x, OneIn(2) ? order : OneIn(2) ? Dims{0, 3, 1, 2} : Dims{0, 2, 3, 1});
      case 2: {
        const int64_t begin = Between(0, size[axis] - 1);
        const int64_t step = Between(1, 2);
        return AddAxisSlice(x, axis, begin, Between(1, CeilDiv(size[axis] - begin, step)), step);
      }
      case 3:
        return AddConcat(
            {x, AddConvert(OneIn(2) ? x : NewInput(type(x)), {.stage = Stage(1, element(x), false)}, element(x))},
            axis);
      case 4:
        return AddReverse(x, axis);
      case 5:
        return AddPad(x, {0, Pick({0, 1, 2}), Pick({0, 1, 9}), Pick({0, 0, 3})},
                      {Pick({0, 0, 0, 1}), Pick({0, 1}), Pick({0, 2}), Pick({0, 0, 9})},
                      Pick<int64_t>({0, 0, 5, std::max<int64_t>(-128, MinOf(element(x)))}));
      case 6:
        for (int64_t& each : size) each = each == 1 ? Pick({1, 2, 11}) : each;
        return AddBroadcast(x, size);
      default: {
        const int64_t count = Between(1, 9);
        const int64_t outer = Product(std::span(size).first(axis));
        const ValueId table = AddReshape(x, {outer, size[axis], Product(size) / outer / size[axis]});
        const ValueId indices = NewConstant({kInt32, {OneIn(4) ? outer : 1, count}}, 0, size[axis] - 1);
        const Dims all = ir::ElementsOf(*graph().Producer<ir::Constant>(indices), kInt32);
        Dims tiled(outer * count);
        for (size_t i = 0; i < tiled.size(); ++i) tiled[i] = all[i % all.size()];
        const ValueId rows = Add(ir::Gather{}, {table, AddIntegers({kInt32, {outer, count}}, tiled)},
                                 {element(x), {outer, count, shape(table)[2]}});
        size[axis] = count;
        return AddReshape(rows, size);
      }
    }
  }

  // A channel shuffle, spelt as the exporters of channels-first frameworks do.
  ValueId AddAnyShuffle(ValueId x) {
    const Dims in = shape(x);
    const int64_t groups = in[3] % 2 == 0 ? 2 : in[3] % 3 == 0 ? 3 : 1;
    x = AddReshape(AddTranspose(x, {0, 3, 1, 2}), {in[0], in[3] / groups, groups, in[1] * in[2]});
    x = AddReshape(AddTranspose(x, {0, 2, 1, 3}), {in[0], in[3], in[1], in[2]});
    const int64_t begin = Pick<int64_t>({0, 0, in[3] / 2, in[3] / 3});
    x = AddAxisSlice(x, 1, begin, OneIn(2) ? in[3] - begin : Between(1, in[3] - begin));
    return OneIn(5) ? x : AddTranspose(x, {0, 2, 3, 1});
  }

  ValueId AddAny(ValueId x) {
    if (OneIn(16)) return AddAnyShuffle(x);
    switch (Between(element(x) == kInt32 ? 6 : 0, 15)) {
      case 0:
      case 1:
        return AddAnyConv(x);
      case 2:
        return AddAnyTransposeConv(x);
      case 3:
        return AddAnyPool(x);
      case 4:
        return AddAnyResize(x);
      case 5:
        return AddAnyMatMul(x);
      case 6:
        return AddAnyReduce(x);
      case 7:
      case 8:
      case 9:
        return AddAnyElementwise(x);
      case 10:
      case 11: {
        const DataType output = OneIn(12) ? Pick({kInt64, kUint16}) : ResultType(x);
        return AddConvert(x, {ZeroPoint(element(x)), Stage(Reach(element(x)), output, OneIn(2))}, output);
      }
      default:
        return AddAnyMovement(x);
    }
  }

  ir::Random random_;
  int tensors_ = 0;
};

}  // namespace

ir::Graph RandomGraph(uint64_t seed, int operators) { return Generator(seed).Generate(operators); }

ir::Tensors ModerateInputs(const ir::Graph& graph, uint64_t seed) {
  ir::Tensors inputs = ir::RandomInputs(graph, seed);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.type(graph.inputs[i]).element != kInt32) continue;
    for (size_t at = 0; at < inputs[i].size(); at += 4) Store<int32_t>(&inputs[i][at], Load<int16_t>(&inputs[i][at]));
  }
  return inputs;
}

}  // namespace markeb::passes
