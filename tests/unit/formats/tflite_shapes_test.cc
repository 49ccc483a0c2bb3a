#include "formats/tflite/file/operator_table.h"
#include "formats/tflite/file/reader.h"
#include "formats/tflite/import/operators.h"
#include "tflite_file.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

// The result's shape as the reader infers it, or the end of the refusal.
std::string Inferred(Builtin code, std::vector<TestTensor> inputs, uint8_t options_type = 0, FlatTable options = {}) {
  const StatusOr<Model> model =
      ReadModel(OneOperator(code, std::move(inputs), options_type, std::move(options)).ToBytes());
  if (model.ok()) return ShapeText(model->subgraphs[0].tensors.back().shape);
  CHECK(model.status().code() == error::kInvalidModel);
  const std::string message = MessageOf(model.status());
  return message.substr(message.rfind(": ") + 2);
}

TEST_CASE("windows give the shapes that their padding, strides and dilations imply") {
  const TestTensor image = {{1, 9, 10, 4}};
  const TestTensor filter = {{6, 3, 3, 4}};
  CHECK(Inferred(kConv2d, {image, filter}, 1, {{1, 3}, {2, 2}}) == "[1, 5, 4, 6]");
  CHECK(Inferred(kConv2d, {image, filter}, 1, {{0, int8_t{1}}, {1, 1}, {2, 1}, {5, 3}}) == "[1, 3, 8, 6]");
  CHECK(Inferred(kConv2d, {image, {{6, 1, 1, 2}}}, 1, {{1, 1}, {2, 1}}) == "[1, 9, 10, 6]");  // Two groups.
  CHECK(Inferred(kDepthwiseConv2d, {image, {{1, 3, 3, 8}}}, 2, {{1, 1}, {2, 1}}) == "[1, 9, 10, 8]");
  CHECK(Inferred(kConv2d, {image, filter, {{5}}}, 1, {{1, 1}, {2, 1}}) ==
        "its bias has 5 values for 6 output channels");
  CHECK(Inferred(kMaxPool2d, {image}, 5, {{0, int8_t{1}}, {1, 1}, {2, 1}, {3, 2}, {4, 10}}) ==
        "its 10 x 2 window does not fit the input [1, 9, 10, 4] without padding");
}

TEST_CASE("products, broadcasts and reductions have their shapes") {
  CHECK(Inferred(kFullyConnected, {{{2, 3, 8}}, {{5, 8}}}) == "[6, 5]");
  CHECK(Inferred(kFullyConnected, {{{2, 3, 8}}, {{5, 8}}}, 8, {{2, int8_t{1}}}) == "[2, 3, 5]");
  CHECK(Inferred(kBatchMatmul, {{{7, 3, 4}}, {{4, 5}}}) == "[7, 3, 5]");
  CHECK(Inferred(kBatchMatmul, {{{4, 3}}, {{2, 5, 4}}}, 101, {{0, int8_t{1}}, {1, int8_t{1}}}) == "[2, 3, 5]");
  CHECK(Inferred(kBatchMatmul, {{{3, 4}}, {{5, 4}}}) == "matrices [3, 4] and [5, 4] cannot be multiplied");
  CHECK(Inferred(kAdd, {{{4, 1, 3}}, {{2, 1}}}) == "[4, 2, 3]");
  CHECK(Inferred(kAdd, {{{4, 3}}, {{2}}}) == "shapes [4, 3] and [2] do not broadcast");
  CHECK(Inferred(kMean, {{{2, 3, 4}}, List({-1, 0, 2})}) == "[3]");
  CHECK(Inferred(kMean, {{{2, 3, 4}}, List({1})}, 27, {{0, int8_t{1}}}) == "[2, 1, 4]");
}

TEST_CASE("the operators that move elements have their shapes") {
  const TestTensor box = {{4, 5, 6}};
  CHECK(Inferred(kReshape, {box, List({-1, 10})}) == "[12, 10]");
  CHECK(Inferred(kReshape, {box, List({-1, 7})}) == "it cannot reshape [4, 5, 6] to [-1, 7]");
  CHECK(Inferred(kTranspose, {box, List({2, 0, -2})}) == "[6, 4, 5]");
  CHECK(Inferred(kConcatenation, {box, {{4, 2, 6}}}, 10, {{0, -2}}) == "[4, 7, 6]");
  CHECK(Inferred(kPad, {box, List({0, 1, 2, 3, 0, 0})}) == "[5, 10, 6]");
  // box[1, ::-2, 1:-1]
  CHECK(Inferred(kStridedSlice, {box, List({1, 0, 1}), List({2, 0, -1}), List({1, -2, 1})}, 32,
                 {{0, 2}, {1, 2}, {4, 1}}) == "[3, 4]");
  CHECK(Inferred(kGather, {box, List({4, 0})}, 23, {{0, 1}}) == "[4, 2, 6]");
  CHECK(Inferred(kEmbeddingLookup, {List({3, 0, 0}), box}) == "[3, 5, 6]");
  CHECK(Inferred(kEmbeddingLookup, {List({4}), box}) == "index 4 is out of range for axis 0 of [4, 5, 6]");
}

TEST_CASE("the row bounds an operator's inputs") {
  CHECK(Inferred(kAdd, {{{2}}}) == "it has 1 inputs; it needs at least 2");
  CHECK(Inferred(kTanh, {{{2}}, {{2}}}) == "it has 2 inputs; it takes at most 1");
}

TEST_CASE("the stored shape stands where there is no rule, or where the rule needs a value") {
  CHECK(Inferred(kUnique, {{{8}}}) == "[1]");
  CHECK(Inferred(kMean, {{{2, 3}}, {{1}, TensorType::kInt32}}) == "[1]");
}

TEST_CASE("each operator has one row, which agrees with its importer") {
  int importers = 0;
  for (const OperatorRow& row : OperatorRows()) {
    CAPTURE(NameOf(row.code));
    CHECK(&RowOf(row.code) == &row);
    CHECK(FindBuiltin(NameOf(row.code)) == row.code);
    if (row.shape_rule != nullptr) CHECK(row.slots.first_data < row.slots.required);
    // Every importer refuses this type by naming the ones that it takes.
    const Subgraph subgraph = {.tensors = {{.type = TensorType::kFloat64}}};
    const Status refusal = CheckOperator(subgraph, {.code = row.code, .inputs = {0, 0, 0}, .outputs = {0}});
    const bool has_importer = MessageOf(refusal).find("is float64") != std::string::npos;
    CHECK(has_importer == !row.importer.data.empty());
    if (has_importer) CHECK(row.shape_rule != nullptr);
    importers += has_importer;
  }
  CHECK(importers >= 79);
}

}  // namespace
}  // namespace markeb::tflite
