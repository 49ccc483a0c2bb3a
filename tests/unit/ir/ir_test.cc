#include <string>

#include "catch.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "ir/verifier.h"
#include "ir_tools/interpreter.h"
#include "ir_tools/parser.h"
#include "ir_tools/random.h"

namespace markeb::ir {
namespace {

Graph Parsed(const std::string& text) {
  StatusOr<Graph> graph = ParseGraph(text);
  INFO(MessageOf(graph.status()));
  REQUIRE(graph.ok());
  return *std::move(graph);
}

constexpr const char* kEveryKind = R"(
  %x = input : i8[1,16,16,8]
  %v = variable : i8[1,8,8,8]
  %s = slice %x begin=[0,4,0,0] step=[1,1,2,1] : i8[1,8,8,8]
  %y = conv2d %s weights=random(1) kernel=3x3 pad=[1,1,1,1] rounding=double zero_point=-3 : i8[1,8,8,8]
  %d = depthwise %y weights=random(2) kernel=1x2 dilation=1x2 lookup=int8 table=random(3) : i8[1,8,6,16]
  %k = constant values=random(4) : i8[1,1,1,8]
  %a = add %v, %k zero_points=[1,2] left_shifts=20 lhs_scale=[1073741824,31] scale=[1,20] : i8[1,8,8,8]
  %c = concat %a %y axis=3 : i8[1,8,8,16]  # A comment.
  %r = reduce_arg_max %c : i32[1,8,8,1]
  %p = pad %r before=[0,1,0,0] after=[0,0,0,2] fill=7 : i32[1,9,8,3]
  %u = resize_bilinear %d numerator=2x2 offset=[-1,0] scale=[1,2] : i8[1,16,12,16]
  %t = transpose_conv %s weights=random(5) kernel=2x2 stride=2x2 : i8[1,16,16,3]
  %m = softmax %s exponentials=random(6) : i8[1,8,8,8]
  assign %v %a
  output %p %u %t %m)";

TEST_CASE("printing and parsing give the same graph back") {
  const Graph graph = Parsed(kEveryKind);
  const Graph again = Parsed(ToText(graph, true));
  CHECK(ToText(again, true) == ToText(graph, true));
  CHECK(*Interpret(again, RandomInputs(graph, 1)) == *Interpret(graph, RandomInputs(graph, 1)));
}

TEST_CASE("each operator computes what was worked out by hand") {
  // %x is 1 -2 3 / 4 5 -6.
  const auto [text, expected] = GENERATE(table<std::string, Dims>({
      {"conv2d %x weights=[1,2] kernel=1x2 pad=[0,1,0,0] input_zero_point=1 biases=10 : i8[1,2,3,1]",
       {10, 4, 11, 16, 21, 0}},
      {"depthwise %x weights=[1,-1] stride=2x2 : i8[1,1,2,2]", {1, -1, 3, -3}},
      {"conv2d %x weights=[1,1] kernel=1x2 upscale=zeros : i8[1,2,3,1]", {1, -2, -2, 0, 0, 0}},
      {"transpose_conv %x weights=[1,2,3] kernel=1x3 stride=1x2 pad=[0,1,0,0] : i8[1,1,5,1]", {2, 1, -4, -3, 6}},
      {"max_pool %x kernel=2x2 pad=[0,0,0,1] : i8[1,1,3,1]", {5, 5, 3}},
      {"average_pool %x kernel=1x2 pad=[0,0,0,1] : i8[1,2,3,1]", {-1, 1, 3, 5, -1, -6}},
      {"sum_pool %x kernel=2x1 scale=[1,1] : i8[1,1,3,1]", {3, 2, -1}},
      {"reduce_arg_max %x : i32[1,2,1,1]", {2, 1}},
      {"reduce_min %x : i8[1,1,3,1]", {1, -2, -6}},
      {"convert %x scale=[50,0] zero_point=1 max=100 : i8[1,2,3,1]", {51, -99, 100, 100, 100, -128}},
      {"convert %x scale=[50,0] wrap=true : i8[1,2,3,1]", {50, -100, -106, -56, -6, -44}},
      {"convert %x scale=[12288,0] lookup=tanh min=-31000 : i16[1,2,3,1]",
       {24956, -31000, 32606, 32746, 32765, -31000}},
      {"mul %x %x zero_points=[1,0] : i32[1,2,3,1]", {0, 6, 6, 12, 20, 42}},
      {"greater %x %x zero_points=[0,0] left_shifts=[1,0] : i8[1,2,3,1]", {-1, 0, -1, -1, -1, 0}},
      {"resize_bilinear %x numerator=1x2 offset=[0,-1] : i8[1,1,7,1]", {2, 2, -1, -4, 1, 6, 6}},
      {"resize_nearest %x numerator=1x2 : i8[1,1,6,1]", {1, -2, -2, 3, 3, 3}},
      {"transpose %x permutation=[0,2,1,3] : i8[1,3,2,1]", {1, 4, -2, 5, 3, -6}},
      {"reverse %x axis=2 : i8[1,2,3,1]", {3, -2, 1, -6, 5, 4}},
      {"slice %x begin=[0,1,0,0] step=[1,1,2,1] : i8[1,1,2,1]", {4, -6}},
      {"concat %x %x begin=[0,0,0,0,0,0,1,0] step=[1,1,2,1,1,1,2,1] : i8[1,2,6,1]",
       {1, 1, -2, -2, 3, 3, 4, 4, 5, 5, -6, -6}},
      {"pad %x before=[0,0,1,0] after=[0,0,0,0] fill=9 : i8[1,2,4,1]", {9, 1, -2, 3, 9, 4, 5, -6}},
      {"matmul %m %m : i32[1,2,2]", {14, -24, -24, 77}},
      {"softmax %m exponentials=2147483647 : i8[1,2,3]", {-43, -43, -43, -43, -43, -43}},
      {"conv2d %l weights=[1,2,3] biases=1 : i8[2,1]", {7, -3}},
      {"gather %m %i : i8[1,1,3]", {4, 5, -6}},
  }));
  CAPTURE(text);
  const Graph graph = Parsed(
      "%x = constant values=[1,-2,3,4,5,-6] : i8[1,2,3,1]\n%m = reshape %x : i8[1,2,3]\n"
      "%l = reshape %x : i8[2,3]\n%i = constant values=1 : i32[1,1]\n%y = " +
      text + "\noutput %y");
  const Constant result{std::make_shared<const Bytes>(Interpret(graph, {})->at(0))};
  CHECK(ElementsOf(result, graph.type(graph.outputs[0]).element) == expected);
}

TEST_CASE("an assigned variable is seen by the next inference") {
  const Graph graph = Parsed(R"(
    %x = input : i8[1]
    %v = variable : i8[1]
    %y = add %x %v : i8[1]
    assign %v %y
    output %y)");
  Tensors state;
  CHECK(*Interpret(graph, {{3}}, &state) == Tensors{{3}});
  CHECK(*Interpret(graph, {{4}}, &state) == Tensors{{7}});
  CHECK_FALSE(Interpret(graph, {{1, 2}}).ok());
}

TEST_CASE("bad text is refused with its line and the rule") {
  const auto [text, message] = GENERATE(table<std::string, std::string>({
      {"%y = blend %x : i8[4]", "no operator 'blend'"},
      {"%y = reshape %z : i8[4]", "'%z' is not defined"},
      {"%x = reshape %x : i8[16]", "new name"},
      {"%y = reshape %x : i8[15]", "number of elements"},
      {"%y = reshape %x colour=3 : i8[16]", "no attribute 'colour'"},
      {"%y = reshape %x : f32[16]", "no type"},
      {"%y = slice %x begin=[0,1,0,0] : i8[1,4,4,1]", "inside its operand"},
      {"%y = concat %x %x begin=[0,0,0,0,0,3,0,0] : i8[1,8,4,1]", "overlap"},
      {"%y = conv2d %x weights=random(1) kernel=3x3 : i8[1,4,4,1]", "at most [1,2,2,1]"},
      {"%y = convert %x min=200 : i8[1,4,4,1]", "leaves no i8 value"},
      {"%y = softmax %x exponentials=5 : i8[1,4,4,1]", "a large one for the maximum"},
      {"%y = softmax %x exponentials=random(1) : i32[1,4,4,1]", "the same type or to i16"},
      {"%y = constant values=random(1) : i8[1000000,1000000]", "elements in all"},
      {"%y = input : i8[4294967296,4294967296]", "2^40"},
  }));
  const StatusOr<Graph> graph = ParseGraph("%x = input : i8[1,4,4,1]\n" + text);
  const std::string actual = MessageOf(graph.status());
  CAPTURE(text, actual);
  CHECK(graph.status().code() == error::kInvalidModel);
  CHECK(actual.starts_with("line 2: "));
  CHECK(actual.find(message) != std::string::npos);
}

TEST_CASE("damaged text is refused or gives a valid graph") {
  const std::string alphabet = "0123456789-,x[]=%: \n";
  Random random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = kEveryKind;
    text[random.Next() % text.size()] = alphabet[random.Next() % alphabet.size()];
    const StatusOr<Graph> graph = ParseGraph(text);
    REQUIRE((graph.ok() ? Verify(*graph).ok() : graph.status().code() == error::kInvalidModel));
  }
}

TEST_CASE("binding a value to a second source tensor makes a second value") {
  Builder builder;
  const ValueId x = builder.Bind(builder.AddInput({DataType::kInt8, {4}}), 0, "x");
  const ValueId y = builder.Bind(builder.AddReshape(x, {4}), 1, "y");
  CHECK(x != y);
  Graph graph = builder.Finish();
  CHECK(Verify(graph).ok());
  graph.values[y.index].source_tensor = 0;
  CHECK_FALSE(Verify(graph).ok());
}

}  // namespace
}  // namespace markeb::ir
