#include <algorithm>
#include <string>

#include "catch.h"
#include "ir/text.h"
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

// The nodes' names in order, without inputs, constants and reshapes.
std::string Outline(const ir::Graph& graph) {
  std::string outline;
  for (const ir::Node& node : graph.nodes) {
    const std::string name = ir::NameOf(node.op);
    if (name == "input" || name == "variable" || name == "constant" || name == "reshape") continue;
    outline += (outline.empty() ? "" : " ") + name;
  }
  return outline;
}

const target::Target kU55{*target::FindNpu("ethos-u55-128")};
const target::Target kU85{*target::FindNpu("ethos-u85-256")};

TEST_CASE("operators past a limit stay exact, in a bounded number of nodes") {
  const auto [text, most_nodes] = GENERATE(table<std::string, size_t>({
      // Strides, dilations, padding and kernels.
      {"%x = input : i8[1,32,32,3]; %y = conv2d %x weights=random(1) kernel=16x16 stride=16x16 : i8[1,2,2,8]", 24},
      {"%x = input : i8[1,1,400,1]; %y = conv2d %x weights=random(1) kernel=1x40 stride=1x10 : i8[1,1,37,8]", 3},
      {"%x = input : i8[1,33,33,8]; %y = depthwise %x weights=random(1) kernel=3x3 dilation=4x4 pad=4 : i8[1,33,33,8]",
       2},
      {"%x = input : i8[1,20,20,4]; %y = conv2d %x weights=random(1) kernel=3x3 dilation=12x12 pad=12 : i8[1,20,20,4]",
       110},
      {"%x = input : i8[1,1,50,2]; %y = conv2d %x weights=random(1) kernel=1x90 pad=[0,44,0,45] : i8[1,1,50,2]", 8},
      {"%x = input : i8[1,100,2,2]; %y = conv2d %x weights=random(1) kernel=80x2 : i8[1,21,1,2]", 4},
      {"%x = input : i8[1,1,1,70000]; %y = conv2d %x weights=random(1) scales=[1500000000,46] : i8[1,1,1,2]", 9},
      {"%x = input : i8[1,4,4,16]; %y = depthwise %x weights=random(1) kernel=3x3 pad=1 : i8[1,4,4,32]", 6},
      {"%x = input : i8[1,8,8,4]; %y = transpose_conv %x weights=random(1) kernel=3x3 stride=2x2 : i8[1,16,16,4]", 8},
      // Pools and reductions.
      {"%x = input : i8[1,20,20,2]; %y = average_pool %x kernel=9x9 pad=4 : i8[1,20,20,2]", 4},
      {"%x = input : i16[1,300,2,2]; %y = max_pool %x kernel=290x1 pad=[200,0,0,0] : i16[1,211,2,2]", 16},
      {"%x = input : i8[1,300,300,2]; %y = reduce_sum %x input_zero_point=3 scale=[1500000000,40] : i8[1,1,1,2]", 50},
      {"%x = input : i8[2,70001]; %y = reduce_max %x : i8[2,1]", 10},
      {"%x = input : i8[1,1000]; %y = reduce_max %x : i8[1,1]", 6},
      {"%x = input : i32[3,12]; %y = reduce_max %x : i32[3,1]", 32},
      {"%x = input : u8[1,9,9,21]; %y = reduce_arg_max %x : i64[1,9,9,1]", 16},
      {"%x = input : i8[1,260,260,3]; %y = reduce_arg_max %x : i32[1,260,260,1]", 14},
      {"%x = input : i8[2,6,4]; %z = input : i8[2,5,4]; %m = matmul %x %z zero_points=[1,2] scale=[1,8] : i8[2,6,5];"
       "%y = transpose %m permutation=[0,2,1] : i8[2,5,6]",
       12},
      {"%x = input : i8[4,300]; %y = reduce_arg_max %x : i32[4,1]", 20},
      {"%x = input : i16[3,9,5]; %y = reduce_arg_max %x : i32[3,1,5]", 12},
      // Resizes.
      {"%x = input : u8[1,5,5,3]; %y = resize_bilinear %x numerator=1024 denominator=64 scale=[1,20] "
       "rounding=symmetric "
       ": u8[1,65,65,3]",
       100},
      {"%x = input : i8[1,5,5,3]; %y = resize_bilinear %x numerator=2 scale=[1,2] rounding=symmetric : i8[1,10,10,3]",
       2},
      {"%x = input : i8[1,5,5,3]; %y = resize_nearest %x numerator=8 denominator=2 offset=-4 : i8[1,20,20,3]", 3},
      {"%x = input : i8[1,1,1,8]; %y = resize_bilinear %x numerator=1024 denominator=0 scale=[1,20] : i8[1,33,33,8]",
       10},
      // Types.
      {"%x = input : i16[64]; %y = convert %x lookup=int16_to_int32 table=random(1) : i32[64]", 9},
      {"%x = input : i32[64]; %y = convert %x wrap=true : i8[64]", 5},
      {"%x = input : i8[64]; %y = convert %x : i64[64]", 10},
      {"%x = input : u16[64]; %y = convert %x input_zero_point=32768 : i16[64]", 10},
      {"%x = input : i8[3,40,16]; %z = input : i8[3,20,16]; %y = matmul %x %z scale=[1500000000,41] : i8[3,40,20]",
       110},
  }));
  const ir::Graph graph = Parsed(text + "; output %y");
  for (const target::Target& target : {kU55, kU85}) {
    CAPTURE(text, target.npu.name);
    const StatusOr<ir::Graph> result = OptimizeStrictly(graph, target);
    REQUIRE(FaultOf(graph, result, target) == kNothing);
    CHECK(result->nodes.size() <= most_nodes);
  }
}

TEST_CASE("int32 extremes and shifts are exact over the whole range") {
  const std::string op =
      GENERATE("max %a %b", "min %a %b", "greater %a %b", "shift_right %a %n rounding=floor",
               "shift_right %a %n rounding=symmetric", "shift_right %a %k", "logical_shift_right %a %n");
  const ir::Graph graph = Parsed(
      "%a = input : i32[256]; %b = input : i32[256]; %n = convert %b scale=[1,26] min=0 max=31 : i32[256];"
      "%r = constant values=random(1) : i32[256]; %k = convert %r scale=[1,26] min=0 max=31 : i32[256]; %y = " +
      op + " : i32[256]; output %y");
  const StatusOr<ir::Graph> result = OptimizeStrictly(graph, kU55);
  CAPTURE(op);
  REQUIRE(result.ok());
  CHECK(*ir::Interpret(*result, ir::RandomInputs(graph, 1)) == *ir::Interpret(graph, ir::RandomInputs(graph, 1)));
}

TEST_CASE("rewrites across operators remove what they can, and no more") {
  const std::string conv = "%c = conv2d %x weights=random(1) : i8[1,8,8,32]; ";
  const std::string pad = "%p = pad %x before=[0,1,1,0] after=[0,1,1,0] ";
  const auto [text, outline] = GENERATE_COPY(table<std::string, std::string>({
      {conv + "%y = convert %c min=0 : i8[1,8,8,32]", "conv2d"},
      {conv + "%t = convert %c lookup=int8 table=random(2) : i8[1,8,8,32]; %y = convert %t scale=[3,2] : u8[1,8,8,32]",
       "conv2d"},
      {conv + "%r = reshape %c : i8[64,32]; %y = convert %r lookup=int8 table=random(2) : i8[64,32]", "conv2d"},
      {conv + "%k = constant values=3 : i8[1,1,1,1]; %y = sub %k %c scale=[3,2] : i8[1,8,8,32]", "conv2d"},
      {conv + "%y = convert %c min=0 : i8[1,8,8,32]; output %c", "conv2d convert"},
      {"%c = conv2d %x weights=random(1) : i16[1,8,8,32]; %y = convert %c scale=[3,2] : i16[1,8,8,32]",
       "conv2d convert"},
      {"%m = max_pool %x kernel=2x2 : i8[1,7,7,32]; %y = convert %m : i16[1,7,7,32]", "max_pool convert"},
      {pad + "fill=5 : i8[1,10,10,32]; %y = conv2d %p weights=random(1) kernel=3x3 input_zero_point=5 : i8[1,8,8,8]",
       "conv2d"},
      {pad + "fill=-128 : i8[1,10,10,32]; %y = max_pool %p kernel=3x3 : i8[1,8,8,32]", "max_pool"},
      {"%p = pad %x before=[0,1,0,0] after=[0,0,0,0] : i8[1,9,8,32]; %y = max_pool %p kernel=3x3 : i8[1,7,6,32]",
       "slice convert concat max_pool"},
      {"%z = input : i8[1,8,8,16]; %p = pad %z before=[0,0,0,0] after=[0,0,0,16] : i8[1,8,8,32]; %y = add %x %p : "
       "i8[1,8,8,32]",
       "slice add slice add concat"},
      {"%t = transpose %x permutation=[0,3,1,2] : i8[1,32,8,8]; %k = constant values=random(1) : i8[1,32,1,8];"
       "%m = mul %t %k scale=[1,7] : i8[1,32,8,8]; %a = add %m %t : i8[1,32,8,8];"
       "%y = transpose %a permutation=[0,2,3,1] : i8[1,8,8,32]",
       "mul add"},
      {"%t = transpose %x permutation=[0,3,1,2] : i8[1,32,8,8]; %r = reshape %t : i8[1,1,1,2048];"
       "%y = conv2d %r weights=random(1) : i8[1,1,1,4]",
       "conv2d"},
      {"%t = transpose %x permutation=[0,3,1,2] : i8[1,32,8,8]; %r = reshape %t : i8[16,2,64];"
       "%u = transpose %r permutation=[1,0,2] : i8[2,16,64]; %s = slice %u begin=[1,0,0] : i8[1,16,64];"
       "%v = reshape %s : i8[1,16,8,8]; %w = transpose %v permutation=[0,2,3,1] : i8[1,8,8,16];"
       "%y = conv2d %w weights=random(1) : i8[1,8,8,16]",
       "conv2d"},
      {"%z = input : i8[1,8,8,32,1]; %r = reshape %x : i8[1,8,8,32,1]; %c = concat %r %z axis=4 : i8[1,8,8,32,2];"
       "%f = reshape %c : i8[1,8,8,64]; %y = slice %f begin=[0,0,0,8] : i8[1,8,8,24]",
       "concat conv2d"},
      {"%t = transpose %x permutation=[0,3,1,2] : i8[1,32,8,8]; %r = reshape %t : i8[1,32,64];"
       "%c = concat %r %r axis=2 : i8[1,32,128]; %y = transpose %c permutation=[0,2,1] : i8[1,128,32]",
       "concat"},
      {pad + "fill=-7 : i8[1,10,10,32]; %y = average_pool %p kernel=3x3 : i8[1,8,8,32]", "depthwise"},
      {"%a = reduce_max %x : i8[1,1,1,32]; %b = broadcast %a : i8[1,8,8,32]; %y = sub %x %b : i8[1,8,8,32]",
       "max_pool sub"},
      {"%a = mul %x %x : i16[1,8,8,32]; %b = mul %x %x : i16[1,8,8,32]; %y = max %a %b : i16[1,8,8,32]", "mul max"},
  }));
  CAPTURE(text);
  const ir::Graph graph = Parsed("%x = input : i8[1,8,8,32]; " + text + "; output %y");
  const StatusOr<ir::Graph> result = OptimizeStrictly(graph, kU55);
  REQUIRE(FaultOf(graph, result, kU55) == kNothing);
  CHECK(Outline(*result) == outline);
}

TEST_CASE("a pad stores no fill values, and a kept filter is not copied") {
  const ir::Graph graph = Parsed(
      "%x = input : i8[1,8,8,32]; %c = conv2d %x weights=random(1) : i8[1,8,8,32];"
      "%y = pad %c before=[0,3,20,0] after=[0,1,0,8] fill=7 : i8[1,12,28,40]; output %y");
  const ir::Graph result = *Legalize(graph, kU55);
  CHECK(std::get<ir::Conv>(result.nodes[1].op).filter == std::get<ir::Conv>(graph.nodes[1].op).filter);
  CHECK(ir::ToText(result).find("constant") == std::string::npos);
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

TEST_CASE("a refusal gives the rule and a remedy") {
  const Status status = Legalize(Parsed("%x = input : i32[4]; %y = div %x %x : i32[4]; output %y"), kU55).status();
  CHECK(status.code() == error::kUnsupported);
  CHECK(MessageOf(status) == "the U55 and U65 cannot divide; use an Ethos-U85");
}

TEST_CASE("the partition makes the fewest runs") {
  const std::string branches =
      "%x = input : i8[4];"
      "%a = abs %x source_op=0 : i8[4]; %b = opaque %a source_op=1 : i8[4]; %c = not %b source_op=2 : i8[4];"
      "%d = opaque %c source_op=3 : i8[4]; %e = abs %x source_op=4 : i8[4]; %f = opaque %e source_op=5 : i8[4];"
      "%g = not %f source_op=6 : i8[4]; output %d %g";
  CHECK(Outline(Partition(Parsed(branches))) == "abs opaque not abs opaque opaque not");
  CHECK(Outline(Partition(Parsed(branches), [](int) { return false; })) == "abs abs opaque opaque not not opaque");
  CHECK(Outline(Partition(Parsed("%x = input : i8[4]; %a = abs %x : i8[4]; %b = opaque %a : i8[4]; %c = not %x : "
                                 "i8[4]; %d = opaque %c : i8[4];"
                                 "output %b %d"))) == "abs not opaque opaque");
}

TEST_CASE("a branch waits for a later run if its result is larger than its input") {
  const ir::Graph graph = Parsed(
      "%x = input : i16[4]; %a = abs %x : i16[4]; %n = convert %a : i8[4]; %w = mul %n %n : i32[4];"
      "%b = opaque %a : i32[4]; %y = add %b %w : i8[4]; output %y");
  CHECK(Outline(Partition(graph)) == "abs convert opaque mul add");
}

TEST_CASE("a variable is assigned after the readers of its views") {
  const ir::Graph graph = Parsed(
      "%x = input : i8[4]; %v = variable : i8[4]; %s = slice %v : i8[1]; assign %v %x; %o = opaque %x : i8[4];"
      "%y = add %o %s : i8[4]; output %y");
  CHECK(Outline(Partition(graph)).ends_with("add assign"));
}

}  // namespace
}  // namespace markeb::passes
