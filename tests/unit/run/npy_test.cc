#include "run/npy.h"

#include "catch.h"
#include "support/text.h"

namespace markeb::run {
namespace {

std::string NpyWithHeader(const std::string& header, size_t data_bytes) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(data_bytes, 'x');
}

TEST_CASE("an array comes back as it was written") {
  const auto shape = GENERATE(std::vector<int64_t>{}, std::vector<int64_t>{3}, std::vector<int64_t>{1, 3, 2});
  const std::string data(shape.empty() ? 2 : (shape.size() == 1 ? 6 : 12), 'x');
  const std::string file = WriteNpy({"<i2", shape, SpanOf(data)});
  const StatusOr<Array> array = ReadNpy(SpanOf(file));
  REQUIRE(array.ok());
  CHECK(array->descriptor == "<i2");
  CHECK(array->shape == shape);
  CHECK((array->data.data() - SpanOf(file).data()) % 64 == 0);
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
  const std::string message = MessageOf(ReadNpy(SpanOf(NpyWithHeader(header, 4))).status());
  CAPTURE(header, message);
  CHECK(message.find(cause) != std::string::npos);
}

}  // namespace
}  // namespace markeb::run
