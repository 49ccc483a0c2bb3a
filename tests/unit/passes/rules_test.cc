#include <algorithm>
#include <string>

#include "catch.h"
#include "ir/text.h"
#include "ir_tools/parser.h"
#include "nothing.h"
#include "passes/checks.h"
#include "passes/passes.h"

namespace markeb::passes {
namespace {

ir::Graph Parsed(std::string text) {
  std::replace(text.begin(), text.end(), ';', '\n');
  StatusOr<ir::Graph> graph = ir::ParseGraph(text);
  REQUIRE(MessageOf(graph.status()) == kNothing);
  return *std::move(graph);
}

const target::Target kU55{*target::FindNpu("ethos-u55-128")};

TEST_CASE("int32 extremes and shifts are exact over the whole range") {
  const std::string op = GENERATE("max %a %b", "min %a %b", "greater %a %b", "shift_right %a %n rounding=floor",
                                  "shift_right %a %n rounding=symmetric", "shift_right %a %k",
                                  "logical_shift_right %a %n", "count_leading_zeros %a");
  const ir::Graph graph = Parsed(
      "%a = input : i32[256]; %b = input : i32[256]; %n = convert %b scale=[1,26] min=0 max=31 : i32[256];"
      "%r = constant values=random(1) : i32[256]; %k = convert %r scale=[1,26] min=0 max=31 : i32[256]; %y = " +
      op + " : i32[256]; output %y");
  const StatusOr<ir::Graph> result = OptimizeStrictly(graph, kU55);
  CAPTURE(op);
  REQUIRE(result.ok());
  CHECK(*ir::Interpret(*result, ir::RandomInputs(graph, 1)) == *ir::Interpret(graph, ir::RandomInputs(graph, 1)));
}

TEST_CASE("an expanded softmax gives what the interpreter does") {
  const auto [from, to] =
      GENERATE(table<std::string, std::string>({{"i8", "i8"}, {"u8", "u8"}, {"i8", "i16"}, {"i16", "i16"}}));
  const std::string shape = GENERATE("[1]", "[7,3]", "[2,3,4,20]", "[1,17,16,16]", "[2,600]");
  const std::string wide = from == "i16" ? " scale=[1500000000,29] reciprocals=random(2)" : "";
  const ir::Graph graph = Parsed("%x = input : " + from + shape + "; %y = softmax %x exponentials=random(1)" + wide +
                                 " : " + to + shape + "; output %y");
  CAPTURE(from, to, shape);
  CHECK(FaultOf(graph, OptimizeStrictly(graph, kU55), kU55) == kNothing);
}

TEST_CASE("a kept filter is not copied") {
  const ir::Graph graph = Parsed(
      "%x = input : i8[1,8,8,32]; %c = conv2d %x weights=random(1) : i8[1,8,8,32];"
      "%y = pad %c before=[0,3,20,0] after=[0,1,0,8] fill=7 : i8[1,12,28,40]; output %y");
  const ir::Graph result = *Legalize(graph, kU55);
  CHECK(std::get<ir::Conv>(result.nodes[1].op).filter == std::get<ir::Conv>(graph.nodes[1].op).filter);
}

TEST_CASE("values that the run-time sees survive as their own") {
  const ir::Graph graph = Parsed(
      "%x = input : i8[4]; %a = convert %x : i8[4]; %b = reshape %a : i8[4]; %o = opaque %a %b : i8[4];"
      "%k = constant values=1 : i8[4]; %c = convert %k zero_point=1 : i8[4]; output %o %c %x");
  const ir::Graph result = *OptimizeStrictly(graph, kU55);
  const auto tensors = [](const ir::Graph& of) {
    std::vector<int> found;
    for (const ir::Value& value : of.values) {
      if (value.source_tensor >= 0) found.push_back(value.source_tensor);
    }
    return found;
  };
  CHECK(tensors(result) == tensors(graph));
  CHECK(result.Producer<ir::Reshape>(result.outputs[1]) != nullptr);
}

}  // namespace
}  // namespace markeb::passes
