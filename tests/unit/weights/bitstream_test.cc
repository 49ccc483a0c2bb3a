#include "weights/bitstream.h"

#include <random>

#include "catch.h"
#include "weights/bits.h"
#include "weights/fast_format.h"

namespace markeb::weights {
namespace {

using Values = std::vector<int16_t>;

Bytes Compress(const Values& values) {
  Bytes bytes;
  AppendBitstream(values, bytes);
  return bytes;
}

Values Expand(const Bytes& bytes, size_t count) {
  const auto values = ReadBitstream(bytes, static_cast<int64_t>(count));
  INFO(MessageOf(values.status()));
  REQUIRE(values.ok());
  return *values;
}

// Stretches of differing spread, centre, zero share and vocabulary, so that every kind of slice and boundary occurs.
Values Patchwork(std::mt19937& random, size_t count) {
  Values values;
  while (values.size() < count) {
    const int spread = 1 << random() % 10;
    const int step = random() % 4 == 0 ? 37 : 1;
    const int centre = random() % 4 == 0 ? static_cast<int>(random() % 511) - 255 : 0;
    const unsigned zero_percent = std::array{0, 0, 30, 70, 95, 100}[random() % 6];
    for (size_t n = 1 + random() % (2 << random() % 11); n > 0 && values.size() < count; --n) {
      const int offset = static_cast<int>(random() % spread) - static_cast<int>(random() % spread);
      const int value = std::clamp(centre + offset * step, -kMaxWeight, kMaxWeight);
      values.push_back(static_cast<int16_t>(random() % 100 < zero_percent ? 0 : value));
    }
  }
  return values;
}

// A stream of the given {value, width} fields, then the end marker.
Bytes StreamOf(std::initializer_list<std::pair<uint64_t, int>> fields) {
  Bytes bytes(64 + BitWriter::kSlackBytes);
  BitWriter writer(bytes.data());
  for (const auto& [value, width] : fields) writer.Put(value, width);
  while (writer.BitsFrom(bytes.data()) < 64 * 8) writer.Put(1, 1);
  bytes.resize(64);
  return bytes;
}

TEST_CASE("streams that Arm's decoder accepts give the same values") {
  CHECK(Expand({0x26, 0, 0x44, 0, 0x70, 0x0d, 0xb9, 0xfc, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, 5) ==
        Values{3, -1, 0, 2, -4});
  CHECK(Expand({0x11, 0, 0x5c, 0x10, 0xa4, 0xd7, 0, 0xd2, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, 11) ==
        Values{0, 0, 5, 0, 0, 0, 0, 0, -3, 5, 0});
  CHECK(Expand({0x6e, 0, 0x64, 0x11, 0x0c, 0x90, 0x4c, 0x86, 0x2c, 0, 0x44, 0x92, 0xff, 0xff, 0xff, 0xff}, 14) ==
        Values{0, -100, 1, 0, 0, -1, 2, 0, -100, 0, 0, -2, 0, 1});
}

TEST_CASE("any sequence survives a round trip") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 1500; ++trial) {
    CAPTURE(trial);
    const Values values = Patchwork(random, trial % 300 == 0 ? 100000 : 1 + random() % (4 << trial % 11));
    const Bytes bytes = Compress(values);
    REQUIRE(bytes.size() % 16 == 0);
    REQUIRE((Expand(bytes, values.size()) == values));
  }
}

TEST_CASE("simple sequences take about the bits that the format needs") {
  constexpr size_t kCount = 200000;  // Beyond the longest run and the longest slice.
  std::mt19937 random(2);
  const auto bits_per_value = [&](auto next) {
    Values values(kCount);
    for (int16_t& value : values) value = static_cast<int16_t>(next());
    const Bytes bytes = Compress(values);
    REQUIRE((Expand(bytes, kCount) == values));
    return 8.0 * static_cast<double>(bytes.size()) / kCount;
  };
  CHECK(bits_per_value([] { return 0; }) < 0.13);
  CHECK(bits_per_value([] { return -255; }) < 1.01);
  CHECK(bits_per_value([&] { return std::array{-200, 3, 77, 255}[random() % 4]; }) < 2.01);
  CHECK(bits_per_value([&] { return static_cast<int>(random() % 255) - 127; }) < 8.01);
  CHECK(bits_per_value([&] { return static_cast<int>(random() % 511) - 255; }) < 9.01);
  int n = 0;
  CHECK(bits_per_value([&] { return n++ / 1024 % 2 == 0 ? 0 : static_cast<int>(random() % 255) - 127; }) < 4.13);
}

TEST_CASE("a stream that breaks a limit is refused") {
  const auto [name, stream, count, message] = GENERATE(table<const char*, Bytes, int, const char*>({
      {"no mapping", StreamOf({{6, 3}, {0, 15}, {0, 3}, {0, 2}, {0, 12}}), 1, "no new palette"},
      {"ZDIV 4", StreamOf({{4, 3}, {0, 15}, {0, 3}, {2, 2}}), 1, "ZDIV 4"},
      {"WDIV 6", StreamOf({{6, 3}, {0, 15}, {6, 3}, {2, 2}}), 1, "WDIV 6"},
      {"endless quotient", StreamOf({{6, 3}, {0, 15}, {0, 3}, {2, 2}, {0, 13}}), 1, "quotient"},
      {"code 542", StreamOf({{6, 3}, {0, 15}, {7, 3}, {2, 2}, {31, 10}, {7, 3}, {511, 9}}), 1, "9 bits"},
      {"too few", Compress({1, 2, 3}), 4, "holds 3 values"},
      {"too many", Compress({1, 2, 3}), 2, "more than the 2"},
      {"empty", Bytes{}, 1, "no end marker"},
      {"huge count", Compress({1}), 1 << 30, "cannot hold"},
  }));
  const std::string error = MessageOf(ReadBitstream(stream, count).status());
  CAPTURE(name, error);
  CHECK(error.find(message) != std::string::npos);
}

TEST_CASE("a damaged stream gives an error or the right number of values") {
  std::mt19937 random(3);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    Bytes bytes = Compress(Patchwork(random, 500));
    bytes[random() % bytes.size()] ^= static_cast<uint8_t>(1 << random() % 8);
    if (trial % 4 == 0) bytes.resize(random() % bytes.size());
    const auto values = ReadBitstream(bytes, 500);
    if (values.ok()) REQUIRE(values->size() == 500);
    refused += values.ok() ? 0 : 1;
  }
  CHECK(refused > 400);
}

TEST_CASE("the fast format has the documented bytes") {
  Bytes table(64);
  const uint8_t entries[] = {0x00, 0x14, 0x6c, 0xa2, 0x05};
  table[0] = 2;
  std::copy_n(entries, 5, table.begin() + 14);
  table[32] = 0xe4;
  table[33] = 0x05;
  CHECK(*ReadFastStream(table, 8, false) == Values{0, 5, -77, 90, 5, 5, 0, 0});
  CHECK_FALSE(ReadFastStream(table, 8, true).ok());

  Bytes raw;
  AppendFastStream(Values{0, 255, 1}, true, raw);
  REQUIRE(raw.size() == 64);
  CHECK(Bytes{raw[0], raw[13], raw[32], raw[33], raw[34]} == Bytes{1, 0x80, 0x80, 0x7f, 0x81});
}

}  // namespace
}  // namespace markeb::weights
