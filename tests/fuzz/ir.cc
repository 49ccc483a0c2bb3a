// Input: a graph in text form.
#include <variant>

#include "ir/text.h"
#include "ir_tools/interpreter.h"
#include "ir_tools/parser.h"
#include "require.h"

namespace markeb::fuzz {
namespace {

bool IsQuickToRun(const ir::Graph& graph) {
  for (const ir::Value& value : graph.values) {
    if (value.type.SizeBytes() > 2048) return false;
  }
  for (const ir::Node& node : graph.nodes) {
    if (std::holds_alternative<ir::Opaque>(node.op)) return false;
    const auto* pool = std::get_if<ir::Pool>(&node.op);
    if (pool != nullptr && (pool->window.y.taps > 32 || pool->window.x.taps > 32)) return false;
  }
  return true;
}

}  // namespace
}  // namespace markeb::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace ir = markeb::ir;
  using markeb::fuzz::Require;

  const auto graph = ir::ParseGraph(std::string(data, data + size));
  if (!graph.ok() || !markeb::fuzz::IsQuickToRun(*graph)) return 0;
  const std::string text = ir::ToText(*graph, true);
  const auto again = ir::ParseGraph(text);
  Require(again.ok(), "a printed graph parses: " + markeb::MessageOf(again.status()));
  Require(ir::ToText(*again, true) == text, "a printed graph parses to the same graph");
  Require(ir::Interpret(*graph, ir::RandomInputs(*graph, 1)).ok(), "a verified graph runs");
  return 0;
}
