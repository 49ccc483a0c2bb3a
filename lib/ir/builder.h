// Appends nodes to a graph and works out their types. It checks nothing: Verify does.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace markeb::ir {

// The number of outputs along `axis` of a window over `input` positions; 0 if the window does not fit.
int64_t WindowOutputs(int64_t input, const WindowAxis& axis, Upscale upscale = Upscale::kNone);
// The shape [N,H,W,depth] that `window` makes of `input`, or [P,depth] of a list of pixels.
Dims WindowShape(const Dims& input, const Window& window, int64_t depth);
// The elements of a constant, in order.
std::vector<int64_t> ElementsOf(const Constant& constant, DataType element);

// Arguments and results are by value, because adding a node moves the graph's types.
class Builder {
 public:
  const Graph& graph() const { return graph_; }
  Graph Finish() { return std::move(graph_); }

  Type type(ValueId x) const { return graph_.type(x); }
  Dims shape(ValueId x) const { return graph_.type(x).shape; }
  DataType element(ValueId x) const { return graph_.type(x).element; }

  // The source operator of the nodes that are added from now on.
  void set_source_op(int source_op) { source_op_ = source_op; }
  int source_op() const { return source_op_; }
  // Makes `x` stand for a source tensor and returns it. If it already stands for another, returns a Reshape of it.
  ValueId Bind(ValueId x, int source_tensor, std::string name);
  void SetName(ValueId x, std::string name) { graph_.values[x.index].name = std::move(name); }

  // Any node. The other methods are shorthands for these two.
  ValueId Add(Op op, std::vector<ValueId> operands, Type type);
  std::vector<ValueId> AddNode(Op op, std::vector<ValueId> operands, std::vector<Type> types);

  ValueId AddInput(Type type);     // Also joins the graph's inputs.
  ValueId AddVariable(Type type);  // Does not.
  void AddAssign(ValueId variable, ValueId value);
  void AddOutput(ValueId x) { graph_.outputs.push_back(x); }
  ValueId AddConstant(Type type, Bytes data);
  ValueId AddIntegers(Type type, std::span<const int64_t> elements);
  // A constant whose `rank` axes all have size 1.
  ValueId AddScalar(DataType element, int64_t value, size_t rank);

  ValueId AddConv(ValueId x, Conv conv, DataType element);
  ValueId AddPool(ValueId x, Pool pool, DataType element);
  ValueId AddConvert(ValueId x, Convert convert, DataType element);
  ValueId AddUnary(ValueId x, Elementwise op, DataType element);
  // An operand of lower rank gains leading axes of size 1.
  ValueId AddBinary(ValueId lhs, ValueId rhs, Elementwise op, DataType element);
  ValueId AddMatMul(ValueId lhs, ValueId rhs, MatMul op, DataType element);
  // The `axes` stay, with size 1.
  ValueId AddReduce(ValueId x, const Dims& axes, Reduce reduce, DataType element);

  // These return `x` itself, or the only piece, if they would change nothing.
  ValueId AddReshape(ValueId x, Dims shape);
  ValueId AddBitcast(ValueId x, DataType element);
  // An empty `step` is 1 on every axis.
  ValueId AddSlice(ValueId x, Dims begin, Dims size, Dims step = {});
  ValueId AddAxisSlice(ValueId x, size_t axis, int64_t begin, int64_t size, int64_t step = 1);
  ValueId AddConcat(std::vector<ValueId> pieces, size_t axis);
  ValueId AddTranspose(ValueId x, Dims permutation);
  ValueId AddReverse(ValueId x, size_t axis);
  ValueId AddPad(ValueId x, Dims before, Dims after, int64_t fill);
  ValueId AddBroadcast(ValueId x, Dims shape);

 protected:
  Graph graph_;

 private:
  int source_op_ = -1;
};

}  // namespace markeb::ir
