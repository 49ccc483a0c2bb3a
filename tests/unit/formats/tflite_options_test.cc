// The numbers of tables and fields here are those of the published schema.
#include "formats/tflite/file/options.h"
#include "formats/tflite/file/parser.h"
#include "formats/tflite/file/schema.h"
#include "formats/tflite/file/writer.h"
#include "tflite_file.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

StatusOr<Model> Parsed(const TestFile& file) { return ParseModel(file.ToBytes(), {}); }

Operator OperatorWith(Builtin code, uint8_t type, const FlatTable& fields) {
  return Required(Parsed(OneOperator(code, {{{1}}}, type, fields))).subgraphs[0].operators[0];
}

Options OptionsOf(Builtin code, uint8_t type, const FlatTable& fields) {
  return OperatorWith(code, type, fields).options;
}

TEST_CASE("each field of a window arrives under its own name") {
  const Options conv =
      OptionsOf(kConv2d, 1, {{0, int8_t{1}}, {1, 2}, {2, 3}, {3, int8_t{3}}, {4, 4}, {5, 5}, {6, int8_t{2}}});
  CHECK(conv.padding == Padding::kValid);
  CHECK(conv.activation == Activation::kRelu6);
  CHECK(std::vector{conv.stride_w, conv.stride_h, conv.dilation_w, conv.dilation_h} == std::vector{2, 3, 4, 5});
  CHECK(conv.int32_bias);
  const Options depthwise = OptionsOf(kDepthwiseConv2d, 2, {{1, 2}, {2, 3}, {4, int8_t{1}}, {5, 4}, {6, 5}});
  CHECK(depthwise.activation == Activation::kRelu);
  CHECK(std::vector{depthwise.stride_w, depthwise.stride_h, depthwise.dilation_w, depthwise.dilation_h} ==
        std::vector{2, 3, 4, 5});
  const Options pool = OptionsOf(kMaxPool2d, 5, {{1, 2}, {2, 3}, {3, 4}, {4, 5}});
  CHECK(std::vector{pool.stride_w, pool.stride_h, pool.filter_w, pool.filter_h} == std::vector{2, 3, 4, 5});
  CHECK_FALSE(OptionsOf(kTransposeConv, 49, {{1, 1}, {2, 1}, {4, int8_t{2}}}).int32_bias);  // Its kernels ignore that.
}

TEST_CASE("options of every kind of value are decoded") {
  CHECK(OptionsOf(kSoftmax, 9, {{0, 0.5f}}).beta == 0.5f);
  CHECK(OptionsOf(kReshape, 17, {{0, std::vector{4, -1}}}).dims == Shape{4, -1});
  CHECK(OptionsOf(kOneHot, 61, {{0, -1}}).axis == -1);
  CHECK(OptionsOf(kMirrorPad, 77, {{0, int8_t{1}}}).symmetric);
  CHECK(OptionsOf(kFullyConnected, 8, {{1, int8_t{1}}}).shuffled_weights);
  const Options resize = OptionsOf(kResizeBilinear, 15, {{0, 7}, {3, int8_t{1}}});
  CHECK((resize.half_pixel_centers && !resize.align_corners));
  const Options handle = OptionsOf(kVarHandle, 111, {{0, "box"}, {1, "state"}});
  CHECK(handle.container + "/" + handle.shared_name == "box/state");
}

TEST_CASE("an absent field has the schema's default, and an absent table is all zeros") {
  CHECK(OptionsOf(kConv2d, 1, {{1, 1}, {2, 1}}).dilation_h == 1);
  CHECK(OptionsOf(kAdd, 11, {}).pot_scale_int16);
  CHECK_FALSE(OptionsOf(kAdd, 0, {}).pot_scale_int16);
  CHECK(OptionsOf(kAdd, 21, {{0, int8_t{1}}}).activation == Activation::kNone);  // MUL's table.
}

TEST_CASE("options that no kernel could use are refused") {
  const auto refusal = [](Builtin code, uint8_t type, const FlatTable& fields) {
    return Parsed(OneOperator(code, {{{1}}}, type, fields)).status();
  };
  CheckFails(refusal(kConv2d, 0, {}), error::kInvalidModel, "operator 0 (CONV_2D 't1'): its options are missing");
  CheckFails(refusal(kConv2d, 5, {{1, 1}, {2, 1}}), error::kInvalidModel, "options are missing");
  CheckFails(refusal(kConv2d, 1, {{1, 1}}), error::kInvalidModel, "stride_h is 0");
  CheckFails(refusal(kMul, 21, {{0, int8_t{9}}}), error::kInvalidModel, "activation is 9");
  // Numbers in place of the offsets of a vector and a string, and a byte in place of eight.
  CheckFails(refusal(kReshape, 17, {{0, 1 << 20}}), error::kInvalidModel, "options are damaged");
  CheckFails(refusal(kVarHandle, 111, {{1, -4}}), error::kInvalidModel, "options are damaged");
  CheckFails(refusal(kRandomUniform, 114, {{0, int8_t{1}}}), error::kInvalidModel, "options are damaged");
}

TEST_CASE("a field whose meaning is not known is named") {
  CHECK(CheckOptionsAreKnown(OperatorWith(kCast, 37, {{0, int8_t{9}}, {1, int8_t{2}}})).ok());
  CheckFails(CheckOptionsAreKnown(OperatorWith(kGelu, 116, {{2, 1}, {3, 1}})), error::kUnsupported, "field 2");
  CheckFails(CheckOptionsAreKnown(OperatorWith(kPad, 22, {{0, 1}})), error::kUnsupported, "field 0");
  CheckFails(CheckOptionsAreKnown(OperatorWith(kFullyConnected, 8, {{5, "spec"}})), error::kUnsupported, "field 5");
}

TEST_CASE("a copied operator keeps its options, whether the schema has them or not") {
  struct Case {
    uint8_t type;
    bool in_second_union;
  };
  // Fields 0 and 1 are known for VAR_HANDLE's table, and 0 for StableHLO's composite.
  const Case each = GENERATE(Case{111, false}, Case{250, false}, Case{21, true}, Case{250, true});
  CAPTURE(each.type, each.in_second_union);
  const std::vector<int64_t> list = {5, -6, int64_t{1} << 40};
  TestFile file =
      OneOperator(Builtin{300}, {{{1}}}, each.type, {{0, "name"}, {7, int64_t{1} << 50}, {8, list}, {9, 2.5f}});
  file.operators[0].in_second_union = each.in_second_union;

  const Bytes written = Required(WriteModel(Required(Parsed(file))));

  CHECK(Required(ParseModel(written, {})).subgraphs[0].operators[0].Name() == "BUILTIN_300");
  const fb::Operator& op = *fb::GetModel(written.data())->subgraphs()->Get(0)->operators()->Get(0);
  CHECK((each.in_second_union ? op.builtin_options2_type() : op.builtin_options_type()) == each.type);
  const auto& table =
      *reinterpret_cast<const flatbuffers::Table*>(each.in_second_union ? op.builtin_options2() : op.builtin_options());
  using flatbuffers::FieldIndexToOffset;
  CHECK(table.GetPointer<const flatbuffers::String*>(FieldIndexToOffset(0))->str() == "name");
  CHECK(table.GetField<int64_t>(FieldIndexToOffset(7), 0) == int64_t{1} << 50);
  const auto& kept = *table.GetPointer<const flatbuffers::Vector<int64_t>*>(FieldIndexToOffset(8));
  CHECK(std::vector<int64_t>(kept.begin(), kept.end()) == list);
  CHECK(table.GetField<float>(FieldIndexToOffset(9), 0) == 2.5f);
}

}  // namespace
}  // namespace markeb::tflite
