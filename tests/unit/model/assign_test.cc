#include "model/assign.h"

#include "catch.h"
#include "ir/builder.h"

namespace markeb::model {
namespace {

// Operator i reads tensor i and writes tensor i + 1.
Subgraph Chain(int operators) {
  Subgraph chain = {.inputs = {0}, .outputs = {operators}};
  for (int i = 0; i <= operators; ++i) chain.tensors.push_back({.name = "t" + std::to_string(i), .shape = {4}});
  for (int i = 0; i < operators; ++i) chain.operators.push_back({i, "COPY", {i}, {i + 1}});
  return chain;
}

// Operators `first` to `last` of a chain, as one node.
StatusOr<ir::Graph> Copy(int first, int last) {
  const ir::Type type = {DataType::kInt8, {4}};
  ir::Builder builder;
  const ir::ValueId input = builder.Bind(builder.AddInput(type), first, "");
  builder.set_source_op(last);
  builder.AddOutput(builder.Bind(builder.Add(ir::Reshape{}, {input}, type), last + 1, ""));
  return builder.Finish();
}

StatusOr<ImportedSubgraph> AssignChain(const std::function<Status(std::span<const int>)>& judge) {
  const Part first_two = {{0, 1}, [] { return Copy(0, 1); }};
  return AssignOperators(
      Chain(3), {&first_two, 1}, [](int op) { return Copy(op, op); },
      [&](std::span<const int> operators, const ir::Graph&) { return judge(operators); }, {});
}

// 'n' for each node on the NPU, and 'c' for each on the CPU.
std::string Places(const ir::Graph& graph) {
  std::string places;
  for (const ir::Node& node : graph.nodes) {
    if (!std::holds_alternative<ir::Input>(node.op)) places += std::holds_alternative<ir::Opaque>(node.op) ? 'c' : 'n';
  }
  return places;
}

TEST_CASE("an accepted group takes the place of its operators") {
  const auto imported = AssignChain([](auto) { return OkStatus(); });
  REQUIRE(imported.ok());
  CHECK(Places(imported->graph) == "nn");
  CHECK(imported->cpu_reasons == std::vector<std::string>(3));
}

TEST_CASE("a refused group's operators are tried one by one, and a refusal is the reason") {
  const auto imported =
      AssignChain([](auto operators) { return operators.back() == 1 ? Unsupported("too wide") : OkStatus(); });
  REQUIRE(imported.ok());
  CHECK(Places(imported->graph) == "ncn");
  CHECK(imported->cpu_reasons == std::vector<std::string>{"", "too wide", ""});
}

TEST_CASE("a failure that is no refusal ends the import, and names the operator") {
  const auto imported =
      AssignChain([](auto operators) { return operators.back() == 2 ? Internal("bad") : OkStatus(); });
  CHECK(MessageOf(imported.status()) == "operator 2 (COPY 't3'): bad");
}

TEST_CASE("an operator keeps its order if it has side effects, or a tensor whose memory is unknown") {
  ImportedSubgraph imported = {Chain(4)};
  imported.source.operators[0].has_side_effects = true;
  imported.source.tensors[3].is_dynamic = true;
  CHECK(imported.MustKeepOrder(0));
  CHECK(!imported.MustKeepOrder(1));
  CHECK(imported.MustKeepOrder(2));
  CHECK(imported.MustKeepOrder(3));
}

}  // namespace
}  // namespace markeb::model
