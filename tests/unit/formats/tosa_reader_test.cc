#include <functional>

#include "flat_table.h"
#include "formats/tosa/file/reader.h"
#include "tosa/schema_generated.h"

namespace markeb::tosa {
namespace {

struct TestTensor {
  std::string name;
  Type type = Type::kInt8;
  std::vector<int32_t> shape;
  Bytes data;
};

struct TestOperator {
  Code code = Code::kIdentity;
  std::vector<std::string> inputs;
  std::string output;
  FlatTable attributes;
};

// y = CONCAT(MAX_POOL2D(x), c), with its operators in reverse order.
struct TestFile {
  std::vector<TestTensor> tensors = {{"x", Type::kInt8, {1, 5, 4, 1}},
                                     {"pooled", Type::kInt8, {1, 2, 2, 1}},
                                     {"c", Type::kInt8, {1, 2, 2, 1}, {1, 2, 0xfe, 4}},
                                     {"y", Type::kInt8, {1, 2, 2, 2}}};
  std::vector<TestOperator> operators = {
      {Code::kConcat, {"pooled", "c"}, "y", {{0, 3}}},
      {Code::kMaxPool2d,
       {"x"},
       "pooled",
       {{0, std::vector{3, 2}}, {1, std::vector{2, 3}}, {2, std::vector{0, 0, 1, 0}}}},
      {Code::kConst, {}, "c"}};
  int major_version = 1;

  Bytes ToBytes() const {
    flatbuffers::FlatBufferBuilder builder;
    std::vector<flatbuffers::Offset<file::Tensor>> tensor_tables;
    tensor_tables.reserve(tensors.size());
    for (const TestTensor& t : tensors) {
      tensor_tables.push_back(
          file::CreateTensorDirect(builder, t.name.c_str(), &t.shape, static_cast<uint32_t>(t.type), &t.data));
    }
    std::vector<flatbuffers::Offset<file::Operator>> operator_tables;
    for (const TestOperator& op : operators) {
      const flatbuffers::Offset<file::Attribute> attributes(AddTable(builder, op.attributes));
      const auto inputs = builder.CreateVectorOfStrings(op.inputs);
      const auto outputs = builder.CreateVectorOfStrings({op.output});
      operator_tables.push_back(file::CreateOperator(builder, static_cast<uint32_t>(op.code),
                                                     static_cast<uint8_t>(op.code), attributes, inputs, outputs));
    }
    const std::vector inputs = {builder.CreateString("x")};
    const std::vector outputs = {builder.CreateString("y")};
    const std::vector blocks = {
        file::CreateBlockDirect(builder, "main", &operator_tables, &tensor_tables, &inputs, &outputs)};
    const std::vector regions = {file::CreateRegionDirect(builder, "main", &blocks)};
    file::FinishGraphBuffer(builder,
                            file::CreateGraphDirect(builder, file::CreateVersion(builder, major_version, 0), &regions));
    return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
  }
};

TEST_CASE("a TOSA file's operators are sorted, and keep their numbers and attributes") {
  const Model model = Required(ReadModel(TestFile().ToBytes()));
  REQUIRE(model.operators.size() == 2);
  CHECK(Describe(model, model.operators[0]) == "operator 1 (MAX_POOL2D 'pooled')");
  CHECK(model.operators[0].attributes.kernel == Shape{3, 2});
  CHECK(model.operators[0].attributes.stride == Shape{2, 3});
  CHECK(model.operators[0].attributes.pad == Shape{0, 0, 1, 0});
  CHECK(model.operators[1].attributes.axis == 3);
  CHECK(model.tensors[2].Values() == Shape{1, 2, -2, 4});
}

TEST_CASE("packed TOSA constants are widened with their signs") {
  TestFile file;
  file.tensors.push_back({"nibbles", Type::kInt4, {3}, {0x8f, 0x07}});
  file.tensors.push_back({"wide", Type::kInt48, {1}, {0, 0, 0, 0, 0, 0x80}});
  file.operators.push_back({Code::kConst, {}, "nibbles"});
  file.operators.push_back({Code::kConst, {}, "wide"});
  const Model model = Required(ReadModel(file.ToBytes()));
  CHECK(model.tensors[4].Values() == Shape{-1, -8, 7});
  CHECK(model.tensors[5].Values() == Shape{-(int64_t{1} << 47)});
}

TEST_CASE("a TOSA file that breaks a rule, or says more than is known, is refused with its cause") {
  const auto refusal = [](const std::function<void(TestFile&)>& damage) {
    TestFile file;
    damage(file);
    return ReadModel(file.ToBytes()).status();
  };
  using error::kInvalidModel;
  using error::kUnsupported;
  CheckFails(refusal([](TestFile& f) { f.major_version = 0; }), kUnsupported, "TOSA 0.0");
  CheckFails(refusal([](TestFile& f) { f.operators[1].code = Code::kExp; }), kUnsupported, "integer profile");
  CheckFails(refusal([](TestFile& f) { f.operators[0].attributes[1] = 1; }), kUnsupported, "attribute, number 1");
  CheckFails(refusal([](TestFile& f) { f.operators[2].attributes[0] = 1; }), kUnsupported, "attribute, number 0");
  CheckFails(refusal([](TestFile& f) { f.operators[1].attributes[3] = 3; }), kInvalidModel, "does not know");
  CheckFails(refusal([](TestFile& f) { f.operators[1].attributes[0] = 1 << 20; }), kInvalidModel, "damaged");
  CheckFails(refusal([](TestFile& f) { f.operators[1].inputs = {"y"}; }), kInvalidModel, "cycle");
  CheckFails(refusal([](TestFile& f) { f.operators[1].inputs = {"z"}; }), kInvalidModel, "no tensor named 'z'");
  CheckFails(refusal([](TestFile& f) { f.operators[1].output = "y"; }), kInvalidModel, "written twice");
  CheckFails(refusal([](TestFile& f) { f.tensors[2].data.pop_back(); }), kInvalidModel, "has 3 bytes");
  CheckFails(refusal([](TestFile& f) { f.tensors[0].type = Type::kInt16; }), kInvalidModel, "from (int16) to int8");
  CheckFails(refusal([](TestFile& f) { f.tensors[0].shape[1] = 7; }), kInvalidModel, "its inputs give [1, 3, 2, 1]");
}

TEST_CASE("a TOSA file with any one byte changed is refused, or has only tensors that exist") {
  const Bytes file = TestFile().ToBytes();
  int refused = 0;
  int accepted = 0;
  int dangling = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    for (const uint8_t flipped : {0x01, 0x04, 0x80, 0xff}) {
      Bytes changed = file;
      changed[at] ^= flipped;
      const StatusOr<Model> model = ReadModel(changed);
      ++(model.ok() ? accepted : refused);
      if (!model.ok()) continue;
      for (const Operator& op : model->operators) {
        for (int input : op.inputs) dangling += input < 0 || input >= std::ssize(model->tensors);
      }
    }
  }
  CHECK(dangling == 0);
  CHECK(refused > 1000);
  CHECK(accepted > 100);
}

}  // namespace
}  // namespace markeb::tosa
