#include <algorithm>

#include "ir/attributes.h"
#include "ir/builder.h"
#include "ir/scalar.h"
#include "ir/text.h"
#include "support/format.h"

namespace markeb::ir {
namespace {

constexpr size_t kLongList = 32;

class AttributePrinter : public AttributeCodec {
 public:
  AttributePrinter(std::string& text, bool whole) : text_(text), whole_(whole) {}

  void Numbers(const char* key, Dims& values, const Dims& absent, int64_t, int64_t) override {
    if (values != absent) Print(key, values.size() == 1 ? std::to_string(values[0]) : ToText(values));
  }

  void List(const char* key, Dims& values) override { Data(key, values); }

  void Word(const char* key, int& index, int absent, std::span<const char* const> words) override {
    if (index != absent) Print(key, words[index]);
  }

  template <typename T>
  void Data(const char* key, const std::vector<T>& values) {
    if (!Abridges(key, values.size()) && !values.empty()) Print(key, ToText(Dims(values.begin(), values.end())));
  }

  bool Abridges(const char* key, size_t count) {
    if (whole_ || count <= kLongList) return false;
    Print(key, safe::StrFormat("<%d>", count));
    return true;
  }

 private:
  void Print(const char* key, const std::string& value) { safe::StrAppendFormat(&text_, " %s=%s", key, value); }

  std::string& text_;
  bool whole_;
};

void PrintFilter(const Filter* filter, AttributePrinter& printer) {
  if (filter == nullptr) return;
  printer.Data("weights", filter->values);
  printer.Data("biases", filter->biases);
  Dims scales;
  for (Scale scale : filter->scales) scales.insert(scales.end(), {scale.multiplier, scale.shift});
  printer.Data("scales", scales);
}

void PrintAttributes(const Graph& graph, const Node& node, AttributePrinter& printer) {
  Op op = node.op;
  VisitAttributes(op, printer);
  if (const OutputStage* stage = StageOf(op)) printer.Data("table", stage->table);
  if (const auto* conv = std::get_if<Conv>(&op)) PrintFilter(conv->filter.get(), printer);
  if (const auto* conv = std::get_if<TransposeConv>(&op)) PrintFilter(conv->filter.get(), printer);
  if (const auto* softmax = std::get_if<Softmax>(&op)) {
    printer.Data("exponentials", softmax->exponentials);
    printer.Data("reciprocals", softmax->reciprocals);
  }
  if (const auto* constant = std::get_if<Constant>(&op); constant && constant->data) {
    const Type& type = graph.type(node.results[0]);
    if (!printer.Abridges("values", type.Elements())) printer.Data("values", ElementsOf(*constant, type.element));
  }
  if (const auto* concat = std::get_if<Concat>(&op)) {
    Slice all;
    for (const Slice& place : concat->places) {
      all.begin.insert(all.begin.end(), place.begin.begin(), place.begin.end());
      all.step.insert(all.step.end(), place.step.begin(), place.step.end());
    }
    printer.Data("begin", all.begin);
    if (std::count(all.step.begin(), all.step.end(), 1) != all.step.size()) printer.Data("step", all.step);
  }
  Dims tensors;
  for (ValueId id : node.results) tensors.push_back(graph.value(id).source_tensor);
  printer.Numbers("tensor", tensors, Dims(tensors.size(), -1), 0, 0);
  Dims source_op = {node.source_op};
  printer.Numbers("source_op", source_op, {-1}, 0, 0);
}

std::string JoinedNames(const std::vector<ValueId>& ids) {
  std::string text;
  for (ValueId id : ids) safe::StrAppendFormat(&text, " %%%d", id.index);
  return text;
}

}  // namespace

std::string ToText(const Dims& dims) {
  std::string text = "[";
  for (size_t i = 0; i < dims.size(); ++i) safe::StrAppendFormat(&text, "%s%d", i > 0 ? "," : "", dims[i]);
  return text + "]";
}

std::string ToText(const Type& type) { return NameOf(type.element) + ToText(type.shape); }

std::string ToText(const Graph& graph, bool whole) {
  std::string text;
  AttributePrinter printer(text, whole);
  std::vector<ValueId> inputs_in_order;
  for (const Node& node : graph.nodes) {
    if (!node.results.empty()) text += JoinedNames(node.results).substr(1) + " = ";
    text += NameOf(node.op) + JoinedNames(node.operands);
    PrintAttributes(graph, node, printer);
    if (!node.results.empty()) text += " :";
    for (ValueId id : node.results) text += " " + ToText(graph.type(id));
    for (ValueId id : node.results) {
      const std::string& name = graph.value(id).name;
      if (!name.empty() && !whole) text += "  # " + name.substr(0, name.find('\n'));
    }
    text += "\n";
    if (const auto* input = std::get_if<Input>(&node.op); input && !input->variable) {
      inputs_in_order.push_back(node.results[0]);
    }
  }
  if (inputs_in_order != graph.inputs) text += "inputs" + JoinedNames(graph.inputs) + "\n";
  return text + "output" + JoinedNames(graph.outputs) + "\n";
}

}  // namespace markeb::ir
