#include "ir/builder.h"

#include <algorithm>

namespace markeb::ir {

int64_t WindowOutputs(int64_t input, const WindowAxis& axis, Upscale upscale) {
  const int64_t padded = input * (upscale == Upscale::kNone ? 1 : 2) + axis.pad_before + axis.pad_after;
  return padded < axis.Extent() ? 0 : (padded - axis.Extent()) / axis.stride + 1;
}

Dims WindowShape(const Dims& input, const Window& window, int64_t depth) {
  if (input.size() == 2) return {input[0], depth};
  return {input[0], WindowOutputs(input[1], window.y, window.upscale),
          WindowOutputs(input[2], window.x, window.upscale), depth};
}

std::vector<int64_t> ElementsOf(const Constant& constant, DataType element) {
  std::vector<int64_t> elements(constant.data->size() / SizeOf(element));
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = LoadElement(element, constant.data->data() + i * SizeOf(element));
  }
  return elements;
}

ValueId Builder::Bind(ValueId x, int source_tensor, std::string name) {
  const int bound = graph_.value(x).source_tensor;
  if (bound >= 0 && bound != source_tensor) x = Add(Reshape{}, {x}, type(x));
  graph_.values[x.index].source_tensor = source_tensor;
  SetName(x, std::move(name));
  return x;
}

ValueId Builder::Add(Op op, std::vector<ValueId> operands, Type type) {
  const ValueId result{static_cast<int32_t>(graph_.values.size())};
  graph_.values.push_back({std::move(type), NodeId{static_cast<int32_t>(graph_.nodes.size())}});
  graph_.nodes.push_back({std::move(op), std::move(operands), {result}, source_op_});
  return result;
}

std::vector<ValueId> Builder::AddNode(Op op, std::vector<ValueId> operands, std::vector<Type> types) {
  std::vector<ValueId> results;
  for (Type& type : types) {
    results.push_back({static_cast<int32_t>(graph_.values.size())});
    graph_.values.push_back({std::move(type), NodeId{static_cast<int32_t>(graph_.nodes.size())}});
  }
  graph_.nodes.push_back({std::move(op), std::move(operands), results, source_op_});
  return results;
}

ValueId Builder::AddInput(Type type) { return graph_.inputs.emplace_back(Add(Input{}, {}, std::move(type))); }

ValueId Builder::AddVariable(Type type) { return Add(Input{.variable = true}, {}, std::move(type)); }

void Builder::AddAssign(ValueId variable, ValueId value) { AddNode(Assign{}, {variable, value}, {}); }

ValueId Builder::AddConstant(Type type, Bytes data) {
  return Add(Constant{std::make_shared<const Bytes>(std::move(data))}, {}, std::move(type));
}

ValueId Builder::AddIntegers(Type type, std::span<const int64_t> elements) {
  const size_t size = SizeOf(type.element);
  Bytes data(elements.size() * size);
  for (size_t i = 0; i < elements.size(); ++i) StoreElement(type.element, data.data() + i * size, elements[i]);
  return AddConstant(std::move(type), std::move(data));
}

ValueId Builder::AddScalar(DataType element, int64_t value, size_t rank) {
  return AddIntegers({element, Dims(rank, 1)}, {&value, 1});
}

ValueId Builder::AddConv(ValueId x, Conv conv, DataType element) {
  Type result{element, WindowShape(shape(x), conv.window, conv.filter->output_depth)};
  return Add(std::move(conv), {x}, std::move(result));
}

ValueId Builder::AddPool(ValueId x, Pool pool, DataType element) {
  const Dims input = shape(x);
  Type result{element, WindowShape(input, pool.window, pool.function == Function::kDepthSum ? 1 : input[3])};
  return Add(std::move(pool), {x}, std::move(result));
}

ValueId Builder::AddConvert(ValueId x, Convert convert, DataType element) {
  return Add(std::move(convert), {x}, {element, shape(x)});
}

ValueId Builder::AddUnary(ValueId x, Elementwise op, DataType element) {
  return Add(std::move(op), {x}, {element, shape(x)});
}

ValueId Builder::AddBinary(ValueId lhs, ValueId rhs, Elementwise op, DataType element) {
  Dims left = shape(lhs);
  Dims right = shape(rhs);
  const size_t rank = std::max(left.size(), right.size());
  left.insert(left.begin(), rank - left.size(), 1);
  right.insert(right.begin(), rank - right.size(), 1);
  Dims result(rank);
  for (size_t axis = 0; axis < rank; ++axis) result[axis] = left[axis] == 1 ? right[axis] : left[axis];
  lhs = AddReshape(lhs, std::move(left));
  rhs = AddReshape(rhs, std::move(right));
  return Add(std::move(op), {lhs, rhs}, {element, std::move(result)});
}

ValueId Builder::AddMatMul(ValueId lhs, ValueId rhs, MatMul op, DataType element) {
  Dims result = shape(lhs);
  result[2] = shape(rhs)[1];
  return Add(std::move(op), {lhs, rhs}, {element, std::move(result)});
}

ValueId Builder::AddReduce(ValueId x, const Dims& axes, Reduce reduce, DataType element) {
  Dims result = shape(x);
  for (int64_t axis : axes) result[axis] = 1;
  return Add(std::move(reduce), {x}, {element, std::move(result)});
}

ValueId Builder::AddReshape(ValueId x, Dims shape) {
  if (graph_.type(x).shape == shape) return x;
  return Add(Reshape{}, {x}, {element(x), std::move(shape)});
}

ValueId Builder::AddBitcast(ValueId x, DataType element) {
  Type result = type(x);
  if (result.element == element) return x;
  if (!result.shape.empty()) result.shape.back() = result.shape.back() * SizeOf(result.element) / SizeOf(element);
  result.element = element;
  return Add(Bitcast{}, {x}, std::move(result));
}

ValueId Builder::AddSlice(ValueId x, Dims begin, Dims size, Dims step) {
  if (graph_.type(x).shape == size) return x;
  step.resize(size.size(), 1);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] == 1) step[axis] = 1;
  }
  return Add(Slice{std::move(begin), std::move(step)}, {x}, {element(x), std::move(size)});
}

ValueId Builder::AddAxisSlice(ValueId x, size_t axis, int64_t begin, int64_t size, int64_t step) {
  Dims sizes = shape(x);
  Dims begins(sizes.size(), 0);
  Dims steps(sizes.size(), 1);
  begins[axis] = begin;
  sizes[axis] = size;
  steps[axis] = step;
  return AddSlice(x, std::move(begins), std::move(sizes), std::move(steps));
}

ValueId Builder::AddConcat(std::vector<ValueId> pieces, size_t axis) {
  if (pieces.size() == 1) return pieces[0];
  Type result = type(pieces[0]);
  Slice place{Dims(result.shape.size(), 0), Dims(result.shape.size(), 1)};
  Concat concat;
  for (ValueId piece : pieces) {
    concat.places.push_back(place);
    place.begin[axis] += graph_.type(piece).shape[axis];
  }
  result.shape[axis] = place.begin[axis];
  return Add(std::move(concat), std::move(pieces), std::move(result));
}

ValueId Builder::AddTranspose(ValueId x, Dims permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  Type result{element(x), {}};
  for (int64_t axis : permutation) result.shape.push_back(graph_.type(x).shape[axis]);
  return Add(Transpose{std::move(permutation)}, {x}, std::move(result));
}

ValueId Builder::AddReverse(ValueId x, size_t axis) {
  if (graph_.type(x).shape[axis] == 1) return x;
  return Add(Reverse{static_cast<int64_t>(axis)}, {x}, type(x));
}

ValueId Builder::AddPad(ValueId x, Dims before, Dims after, int64_t fill) {
  Type result = type(x);
  for (size_t axis = 0; axis < result.shape.size(); ++axis) result.shape[axis] += before[axis] + after[axis];
  if (result == graph_.type(x)) return x;
  return Add(Pad{std::move(before), std::move(after), fill}, {x}, std::move(result));
}

ValueId Builder::AddBroadcast(ValueId x, Dims shape) {
  if (graph_.type(x).shape == shape) return x;
  return Add(Broadcast{}, {x}, {element(x), std::move(shape)});
}

}  // namespace markeb::ir
