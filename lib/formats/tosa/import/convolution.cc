#include "formats/tosa/import/site.h"
#include "ir/evaluate.h"

namespace markeb::tosa {
namespace {

// Run-time weights cost a copy or a product for each tap.
constexpr int64_t kMostTaps = 1024;

// The bytes of `x` if it is a constant, or one that was only rearranged or converted.
std::shared_ptr<const Bytes> ConstantBytes(const ir::Graph& graph, ValueId x) {
  constexpr size_t kLongestChain = 8;
  std::vector<const ir::Node*> chain;
  while (graph.Producer<ir::Constant>(x) == nullptr) {
    const ir::Node& node = graph.node(graph.value(x).producer);
    if (node.operands.size() != 1 || chain.size() == kLongestChain) return nullptr;
    if (graph.type(x).Elements() > graph.type(node.operands[0]).Elements()) return nullptr;
    chain.push_back(&node);
    x = node.operands[0];
  }
  std::shared_ptr<const Bytes> data = graph.Producer<ir::Constant>(x)->data;
  for (auto node = chain.rbegin(); node != chain.rend(); ++node) {
    if (std::holds_alternative<ir::Reshape>((*node)->op)) continue;
    data = std::make_shared<const Bytes>(ir::Evaluate(graph, **node, {data.get()}));
  }
  return data;
}

// A convolution with two axes.
struct Planar {
  ValueId x;
  ValueId weights;  // [output][y][x][input], where a depthwise one has one input.
  Window window;
  bool depthwise = false;
  int32_t input_zero_point = 0;
  int32_t weight_zero_point = 0;
};

WindowAxis AxisOf(const Attributes& attributes, size_t axis, int64_t taps) {
  return {taps, attributes.stride[axis], attributes.dilation.empty() ? 1 : attributes.dilation[axis],
          attributes.pad[2 * axis], attributes.pad[2 * axis + 1]};
}

// What each tap along `axis` reads of `x`, for `outputs` positions.
std::vector<ValueId> AddTaps(ir::Builder& builder, ValueId x, size_t axis, const WindowAxis& window, int64_t outputs,
                             int32_t zero_point) {
  Dims before(builder.shape(x).size(), 0);
  Dims after = before;
  before[axis] = window.pad_before;
  after[axis] = window.pad_after;
  x = builder.AddPad(x, before, after, zero_point);
  std::vector<ValueId> taps;
  for (int64_t tap = 0; tap < window.taps; ++tap) {
    taps.push_back(builder.AddAxisSlice(x, axis, tap * window.dilation, outputs, window.stride));
  }
  return taps;
}

Planar ToPlanar(const Site& site) {
  ir::Builder& builder = site.builder;
  const Attributes& attributes = site.op.attributes;
  Dims shape = site.input(1).shape;
  Planar planar{site.Read(0), site.Read(1), {}, site.op.code == Code::kDepthwiseConv2d, site.Number(3), site.Number(4)};
  size_t first_axis = 0;
  if (planar.depthwise) {
    planar.weights = builder.AddReshape(planar.weights, {1, shape[0], shape[1], shape[2] * shape[3]});
    planar.weights = builder.AddTranspose(planar.weights, {3, 1, 2, 0});
  } else if (site.op.code == Code::kConv3d) {
    // The taps along the first axis lie side by side in the channels, and its outputs join the batch.
    const WindowAxis planes = AxisOf(attributes, first_axis++, shape[1]);
    planar.x = builder.AddConcat(AddTaps(builder, planar.x, 1, planes, site.output().shape[1], site.Number(3)), 4);
    const Dims stacked = builder.shape(planar.x);
    planar.x = builder.AddReshape(planar.x, {stacked[0] * stacked[1], stacked[2], stacked[3], stacked[4]});
    planar.weights = builder.AddReshape(builder.AddTranspose(planar.weights, {0, 2, 3, 1, 4}),
                                        {shape[0], shape[2], shape[3], stacked[4]});
  }
  shape = builder.shape(planar.weights);
  planar.window = {AxisOf(attributes, first_axis, shape[1]), AxisOf(attributes, first_axis + 1, shape[2])};
  return planar;
}

// The 32-bit sums, without the bias.
ValueId AddWithComputedWeights(ir::Builder& builder, const Planar& planar) {
  const Dims kernel = builder.shape(planar.weights);
  const Dims result = ir::WindowShape(builder.shape(planar.x), planar.window, kernel[0]);
  ValueId x = planar.x;
  if (const int64_t depth = builder.shape(x)[3]; planar.depthwise && depth < kernel[0]) {
    const Dims image = builder.shape(x);
    x = builder.AddReshape(x, {Product(image), 1});
    x = builder.AddBroadcast(x, {Product(image), kernel[0] / depth});
    x = builder.AddReshape(x, {image[0], image[1], image[2], kernel[0]});
  }
  std::vector<ValueId> taps;
  for (ValueId row : AddTaps(builder, x, 1, planar.window.y, result[1], planar.input_zero_point)) {
    const std::vector<ValueId> columns = AddTaps(builder, row, 2, planar.window.x, result[2], planar.input_zero_point);
    taps.insert(taps.end(), columns.begin(), columns.end());
  }
  const int64_t depth = Product(kernel) / kernel[0];
  const ValueId weights = builder.AddReshape(planar.weights, {1, kernel[0], depth});
  if (!planar.depthwise) {
    const ValueId patches = builder.AddReshape(builder.AddConcat(taps, 3), {1, Product(result) / kernel[0], depth});
    const ir::MatMul product{planar.input_zero_point, planar.weight_zero_point};
    return builder.AddReshape(builder.AddMatMul(patches, weights, product, DataType::kInt32), result);
  }
  const ValueId by_tap = builder.AddTranspose(weights, {0, 2, 1});
  const ir::Elementwise product{Function::kMul, {planar.input_zero_point}, {planar.weight_zero_point}};
  ValueId sum;
  for (int64_t tap = 0; tap < depth; ++tap) {
    const ValueId term =
        builder.AddBinary(taps[tap], builder.AddAxisSlice(by_tap, 1, tap, 1), product, DataType::kInt32);
    sum = sum.valid() ? ir::AddPlain(builder, Function::kAdd, sum, term, DataType::kInt32) : term;
  }
  return sum;
}

// TOSA pads the output, where the IR crops it. Rows before the first input hold only the bias.
ValueId AddTransposed(ir::Builder& builder, Planar planar, ir::TransposeConv op, const ir::Type& result) {
  Dims before(4, 0);
  for (WindowAxis* axis : {&op.window.y, &op.window.x}) {
    const int64_t rows = std::max<int64_t>(CeilDiv(axis->pad_before, axis->stride), 0);
    before[axis == &op.window.y ? 1 : 2] = rows;
    axis->pad_before = rows * axis->stride - axis->pad_before;
    axis->pad_after = 0;
  }
  const ValueId x = builder.AddPad(planar.x, before, Dims(4, 0), planar.input_zero_point);
  return builder.Add(std::move(op), {x}, result);
}

ValueId AddWithFilter(const Site& site, const Planar& planar, const Bytes& weights, Dims biases,
                      const std::optional<Rescaling>& rescaling) {
  ir::Builder& builder = site.builder;
  const Dims kernel = builder.shape(planar.weights);
  Filter filter{kernel[0], kernel[1], kernel[2], kernel[3], std::vector<int16_t>(weights.size()), std::move(biases)};
  for (size_t i = 0; i < weights.size(); ++i) {
    filter.values[i] = static_cast<int16_t>(static_cast<int8_t>(weights[i]) - planar.weight_zero_point);
  }
  filter.scales = rescaling ? rescaling->scales : std::vector<Scale>(1);
  filter.scales.resize(static_cast<size_t>(kernel[0]), Scale(filter.scales[0]));
  filter.biases.resize(static_cast<size_t>(kernel[0]), int64_t{filter.biases[0]});
  auto shared = std::make_shared<const Filter>(std::move(filter));
  const OutputStage stage = rescaling ? rescaling->stage : OutputStage{};
  const DataType element = rescaling ? rescaling->output : site.result().element;
  if (site.op.code == Code::kTransposeConv2d) {
    return AddTransposed(builder, planar, {planar.window, planar.input_zero_point, std::move(shared), stage},
                         {element, site.output().shape});
  }
  const ir::Conv conv{.window = planar.window,
                      .depthwise = planar.depthwise,
                      .input_zero_point = planar.input_zero_point,
                      .filter = shared,
                      .stage = stage};
  return builder.AddConv(planar.x, conv, element);
}

}  // namespace

StatusOr<ValueId> AddConvolution(const Site& site, const std::optional<Rescaling>& rescaling) {
  ir::Builder& builder = site.builder;
  if (site.op.code == Code::kConv3d && site.input(1).shape[1] > kMostTaps) {
    return Unsupported("its kernel is %d deep and may be %d; split it", site.input(1).shape[1], kMostTaps);
  }
  const Planar planar = ToPlanar(site);
  const ValueId bias = site.Read(2);
  const std::shared_ptr<const Bytes> weights = ConstantBytes(builder.graph(), planar.weights);
  const std::shared_ptr<const Bytes> biases = ConstantBytes(builder.graph(), bias);
  if (weights && biases) {
    const Dims values = ir::ElementsOf({biases}, builder.element(bias));
    return builder.AddReshape(AddWithFilter(site, planar, *weights, values, rescaling), site.output().shape);
  }
  const int64_t taps = planar.window.y.taps * planar.window.x.taps;
  if (site.input().type != Type::kInt8 || (!weights && (site.op.code == Code::kTransposeConv2d || taps > kMostTaps))) {
    return Unsupported(
        "run-time weights or biases need int8 input and at most %d taps, and no transposed convolution takes run-time "
        "weights; freeze them when exporting",
        kMostTaps);
  }
  ValueId sums = weights ? AddWithFilter(site, planar, *weights, {0}, {}) : AddWithComputedWeights(builder, planar);
  sums = builder.AddReshape(ir::AddPlain(builder, Function::kAdd, sums, bias, DataType::kInt32), site.output().shape);
  return rescaling ? AddRescale(builder, sums, *rescaling) : sums;
}

}  // namespace markeb::tosa
