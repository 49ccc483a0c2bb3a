// The graph IR: static single assignment over static shapes. A value's type never changes.
#pragma once

#include <string>
#include <vector>

#include "ir/ops.h"
#include "support/id.h"
#include "support/math.h"

namespace markeb::ir {

using ValueId = Id<struct ValueTag>;
using NodeId = Id<struct NodeTag>;

// Data that only the CPU understands, such as floats, has the integer type of the same size.
struct Type {
  DataType element = DataType::kInt8;
  Dims shape;

  int64_t Elements() const { return Product(shape); }
  int64_t SizeBytes() const { return Elements() * SizeOf(element); }
  bool operator==(const Type&) const = default;
};

struct Value {
  Type type;
  NodeId producer;
  // The source tensor whose bytes this is, or -1. Every graph input and output has one, as has every operand and result
  // of an opaque node that is no band, and no two values have the same.
  int source_tensor = -1;
  std::string name;
};

struct Node {
  Op op;
  std::vector<ValueId> operands;
  std::vector<ValueId> results;  // One, except for Opaque and Assign.
  int source_op = -1;
};

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // Producers come before their readers.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  const Value& value(ValueId id) const { return values[id.index]; }
  const Type& type(ValueId id) const { return value(id).type; }
  const Node& node(NodeId id) const { return nodes[id.index]; }

  // The operator that makes `id`, if it is a T.
  template <typename T>
  const T* Producer(ValueId id) const {
    return std::get_if<T>(&node(value(id).producer).op);
  }
};

}  // namespace markeb::ir
