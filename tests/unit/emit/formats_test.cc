#include "catch.h"
#include "emit/micro_operators.h"
#include "emit/npy.h"
#include "emit/raw_archive.h"

namespace markeb::emit {
namespace {

ByteSpan View(const std::string& text) { return {reinterpret_cast<const uint8_t*>(text.data()), text.size()}; }

std::string NpyWithHeader(const std::string& header, size_t data_bytes) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(data_bytes, 'x');
}

TEST_CASE("an array comes back as it was written") {
  const auto shape = GENERATE(std::vector<int64_t>{}, std::vector<int64_t>{3}, std::vector<int64_t>{1, 3, 2});
  const std::string data(shape.empty() ? 2 : (shape.size() == 1 ? 6 : 12), 'x');
  const std::string file = WriteNpy({"<i2", shape, View(data)});
  const StatusOr<Array> array = ReadNpy(View(file));
  REQUIRE(array.ok());
  CHECK(array->descriptor == "<i2");
  CHECK(array->shape == shape);
  CHECK((array->data.data() - View(file).data()) % 64 == 0);
}

TEST_CASE("an array that would be misread is refused") {
  const auto [header, cause] = GENERATE(table<std::string, std::string>({
      {"{'descr': '>i2', 'fortran_order': False, 'shape': (2,)}", "big-endian"},
      {"{'descr': '<i2', 'fortran_order': True, 'shape': (2,)}", "C order"},
      {"{'descr': '|O', 'fortran_order': False, 'shape': (2,)}", "not a plain number"},
      {"{'descr': [('a', '<i2')], 'fortran_order': False, 'shape': (2,)}", "not a plain number"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (3,)}", "do not suit"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (4611686018427387904, 4)}", "do not suit"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (-2,)}", "shape"},
      {"{'descr': '<i2', 'fortran_order': False, 'shape': (2,", "shape"},
  }));
  const std::string message = MessageOf(ReadNpy(View(NpyWithHeader(header, 4))).status());
  CAPTURE(header, message);
  CHECK(message.find(cause) != std::string::npos);
}

TEST_CASE("a raw archive comes back as it was written, and a damaged one never as something else") {
  const std::string payload("COP1\0\0\0\0", 8);
  const report::Tensor tensor = {.shape = {2, 3}, .element_bytes = 2, .zero_points = {-5}, .region = 1, .offset = 16};
  const StatusOr<std::string> file =
      WriteRawArchive({View(payload), View(payload), 32, 64, {tensor}, {tensor}, {tensor}});
  REQUIRE(file.ok());
  REQUIRE(IsRawArchive(View(*file)));

  const StatusOr<RawProgram> program = ReadRawArchive(View(*file));
  REQUIRE(program.ok());
  CHECK(program->payload.size() == 8);
  CHECK(program->fast_bytes == 64);
  CHECK(program->inputs[0].shape == std::vector<int64_t>{1, 1, 1, 1, 2, 3});
  CHECK(program->variables[0].zero_point() == -5);

  int misread = 0;
  for (size_t at = 0; at < file->size(); at += 3) {
    std::string damaged = *file;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x91);
    const StatusOr<RawProgram> result = ReadRawArchive(View(damaged));
    misread +=
        result.ok() && (result->arena_bytes != 32 || result->fast_bytes != 64 || result->outputs[0].offset != 16);
    misread += ReadRawArchive(View(*file).first(at)).ok();
  }
  CHECK(misread == 0);
}

TEST_CASE("a tensor outside the arena is refused") {
  const report::Tensor tensor = {.shape = {17}, .element_bytes = 1, .region = 1, .offset = 16};
  const StatusOr<std::string> file = WriteRawArchive({.arena_bytes = 32, .outputs = {tensor}});
  REQUIRE(file.ok());
  CHECK(MessageOf(ReadRawArchive(View(*file)).status()) == "the archive's output 0: it lies outside its region");
}

TEST_CASE("resolver methods are spelt as TFLite Micro spells them") {
  CHECK(ResolverMethod({"DEPTHWISE_CONV_2D"}) == "AddDepthwiseConv2D");
  CHECK(ResolverMethod({"L2_NORMALIZATION"}) == "AddL2Normalization");
  CHECK(ResolverMethod({"SELECT_V2"}) == "AddSelectV2");
  CHECK(ResolverMethod({"BATCH_MATMUL"}) == "AddBatchMatMul");
  CHECK(ResolverMethod({"ethos-u", true}) == "AddEthosU");
  CHECK(ResolverMethod({"SignalRfft", true}) == "AddRfft");
  CHECK(ResolverMethod({"TOPK_V2"}).empty());
  CHECK(ResolverMethod({"ADD", true}).empty());
}

}  // namespace
}  // namespace markeb::emit
