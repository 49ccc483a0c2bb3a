#include <functional>

#include "formats/tflite/file/reader.h"
#include "formats/tflite/file/writer.h"
#include "tflite_file.h"

namespace markeb::tflite {
namespace {

using enum Builtin;

// t5 = RESHAPE(TANH(t0), SHAPE(t0) * [3, 1] / [1, 3]), beside a tensor that nothing uses.
TestFile Network() {
  const TestTensor pair = {{2}, TensorType::kInt32};
  return {{{{2, 6}}, {{2, 6}}, pair, List({3, 1}), pair, {{6, 2}}, List({1, 3}), pair, {{-5}}},
          {{kTanh, {0}, {1}},
           {kShape, {0}, {2}},
           {kMul, {2, 3}, {4}},
           {kDiv, {4, 6}, {7}},
           {kReshape, {1, 7}, {5}, 17, {{0, std::vector{6, 2}}}}},
          {0},
          {5}};
}

std::vector<std::string> Descriptions(const Subgraph& subgraph, const std::vector<Operator>& operators) {
  std::vector<std::string> descriptions;
  descriptions.reserve(operators.size());
  for (const Operator& op : operators) descriptions.push_back(Describe(subgraph, op));
  return descriptions;
}

TEST_CASE("shape arithmetic is folded, and the other operators keep their numbers") {
  const Model model = Required(ReadModel(Network().ToBytes()));
  const Subgraph& subgraph = model.subgraphs[0];
  CHECK(Descriptions(subgraph, subgraph.operators) ==
        std::vector<std::string>{"operator 0 (TANH 't1')", "operator 4 (RESHAPE 't5')"});
  CHECK(subgraph.folded.size() == 3);
  CHECK(subgraph.tensors[7].Integers() == Shape{6, 2});
  CHECK(model.warnings.empty());
}

TEST_CASE("a stale shape is corrected with a warning") {
  TestFile file = Network();
  file.tensors[1].shape = {1, 6};
  const Model model = Required(ReadModel(file.ToBytes()));
  CHECK(model.subgraphs[0].tensors[1].shape == Shape{2, 6});
  CHECK(model.warnings ==
        std::vector<std::string>{"tensor 't1' has the stored shape [1, 6]; using the inferred shape [2, 6]"});
}

TEST_CASE("a TFLite file that breaks a rule is refused with its cause") {
  const auto refusal = [](const std::function<void(TestFile&)>& damage) {
    TestFile file = Network();
    damage(file);
    return ReadModel(file.ToBytes()).status();
  };
  using error::kInvalidModel;
  CheckFails(refusal([](TestFile& f) { f.version = 4; }), kInvalidModel, "schema version 4");
  CheckFails(refusal([](TestFile& f) { f.outputs = {}; }), kInvalidModel, "no outputs");
  CheckFails(refusal([](TestFile& f) { f.inputs = {}; }), kInvalidModel, "which no operator writes");
  CheckFails(refusal([](TestFile& f) { f.operators[0].inputs = {9}; }), kInvalidModel, "index 9, out of range");
  CheckFails(refusal([](TestFile& f) { f.operators[0].inputs = {5}; }), kInvalidModel, "before operator 4 writes it");
  CheckFails(refusal([](TestFile& f) { f.operators[0].inputs = {8}; }), kInvalidModel, "cannot be negative");
  CheckFails(refusal([](TestFile& f) { f.tensors[3].shape = {3}; }), kInvalidModel, "buffer has 8 bytes");
  CheckFails(refusal([](TestFile& f) { f.tensors[0].shape = {1 << 15, 1 << 15}; }), error::kLimitExceeded, "too large");
  CheckFails(ReadModel(Bytes()).status(), kInvalidModel, "empty");
}

TEST_CASE("a TFLite file with any one byte changed is refused, or can be written and read again") {
  const Bytes file = Network().ToBytes();
  int refused = 0;
  int accepted = 0;
  int lost = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    for (const uint8_t flipped : {0x01, 0x04, 0x80, 0xff}) {
      Bytes changed = file;
      changed[at] ^= flipped;
      const StatusOr<Model> model = ReadModel(changed);
      ++(model.ok() ? accepted : refused);
      if (!model.ok()) continue;
      const StatusOr<Bytes> written = WriteModel(*model);
      lost += !written.ok() || !ReadModel(*written).ok();
    }
  }
  CHECK(lost == 0);
  CHECK(refused > 1000);
  CHECK(accepted > 100);
}

TEST_CASE("a written model has the tensors in use, their data and their plan") {
  Model model = Required(ReadModel(Network().ToBytes()));
  model.description = "written";
  model.subgraphs[0].tensors[1].arena_offset = 48;
  model.subgraphs[0].tensors[5].quantization = {{0.5f}, {-3}};
  const Bytes written = Required(WriteModel(model));

  const Model again = Required(ReadModel(written));
  const std::vector<Tensor>& tensors = again.subgraphs[0].tensors;
  REQUIRE(tensors.size() == 4);
  CHECK(tensors[0].name + tensors[1].name + tensors[2].name + tensors[3].name == "t0t1t5t7");
  CHECK((tensors[0].arena_offset == kUnplanned && tensors[1].arena_offset == 48));
  CHECK(tensors[2].quantization == Quantization{{0.5f}, {-3}});
  CHECK(tensors[3].Integers() == Shape{6, 2});
  CHECK((tensors[3].data.data() - again.storage[0]->data()) % 16 == 0);
  CHECK(again.subgraphs[0].operators[1].inputs == std::vector{1, 3});
  CHECK(again.subgraphs[0].operators[1].options.dims == Shape{6, 2});
  CHECK(again.description == "written");
  CHECK(Required(WriteModel(again)) == written);
}

TEST_CASE("equal constants are written once") {
  const Model model = Required(ReadModel(OneOperator(kSlice, {{{4}}, List({1}), List({1})}).ToBytes()));
  const Model again = Required(ReadModel(Required(WriteModel(model))));
  CHECK(again.subgraphs[0].tensors[1].data.data() == again.subgraphs[0].tensors[2].data.data());
  CHECK(again.subgraphs[0].tensors[2].Integers() == Shape{1});
}

}  // namespace
}  // namespace markeb::tflite
