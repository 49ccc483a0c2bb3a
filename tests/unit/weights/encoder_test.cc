#include "weights/encoder.h"

#include <random>

#include "catch.h"
#include "weights/bitstream.h"
#include "weights/decoder.h"

namespace markeb::weights {
namespace {

const target::Npu& NpuNamed(const char* name) { return *target::FindNpu(name); }

template <typename Next>
Filter FilterOf(const FilterShape& shape, Next next) {
  Filter filter{shape.output_depth, shape.height, shape.width, shape.input_depth};
  const int64_t count = shape.output_depth * shape.height * shape.width * shape.input_depth;
  for (int64_t n = 0; n < count; ++n) filter.values.push_back(static_cast<int16_t>(next(n)));
  for (int o = 0; o < shape.output_depth; ++o) {
    filter.biases.push_back(1000 - 777 * o);
    filter.scales.push_back({static_cast<uint32_t>(20000 + o), o % 64});
  }
  return filter;
}

std::vector<ByteSpan> Spans(const Encoded& encoded, const std::vector<Range>& ranges) {
  std::vector<ByteSpan> spans;
  for (const Range& range : ranges) {
    REQUIRE((range.begin % 16 == 0 && range.end % 16 == 0));
    spans.emplace_back(encoded.bytes.data() + range.begin, range.size());
  }
  return spans;
}

std::vector<int16_t> FirstSequence(const char* npu, const Filter& filter, const Traversal& traversal, int64_t count) {
  const Encoded encoded = Encode(NpuNamed(npu), filter, {0, filter.output_depth}, traversal);
  const auto values = ReadBitstream(Spans(encoded, encoded.weights)[0], count);
  REQUIRE(values.ok());
  return *values;
}

TEST_CASE("the U55 pads a small filter as its traversal says") {
  const Filter filter = FilterOf({8, 3, 3, 3}, [](int64_t n) { return n + 1; });
  const std::vector<int16_t> values = FirstSequence("ethos-u55-128", filter, {.part_kernel_first = true}, 768);
  CHECK(std::vector(values.begin(), values.begin() + 11) == std::vector<int16_t>{1, 2, 3, 0, 0, 0, 0, 0, 28, 29, 30});
  CHECK(std::count(values.end() - 192, values.end(), 0) == 192);
  CHECK(FirstSequence("ethos-u55-128", filter, {}, 2304)[256] == 4);
}

TEST_CASE("the U85 takes taps phase by phase, in a snake") {
  const auto [stride, order] = GENERATE(table<int, std::vector<int>>({
      {1, {0, 1, 2, 5, 4, 3, 6, 7, 8}},
      {2, {0, 2, 8, 6, 1, 7, 3, 5, 4}},
  }));
  const std::vector<int16_t> values =
      FirstSequence("ethos-u85-128", FilterOf({1, 3, 3, 1}, [](int64_t n) { return n; }),
                    {.depthwise = true, .stride_y = stride, .stride_x = stride}, 80);
  for (size_t n = 0; n < order.size(); ++n) CHECK(values[8 * n] == order[n]);
}

TEST_CASE("scale records have each NPU's layout") {
  const auto [npu, wide, scale, record] = GENERATE(table<const char*, bool, Scale, Bytes>({
      {"ethos-u55-128", false, {0x5A827999, 38}, {0x18, 0xfc, 0xff, 0xff, 0xff, 0x99, 0x79, 0x82, 0x5a, 0x26}},
      {"ethos-u85-256", false, {0x5A827999, 38}, {0x18, 0xfc, 0xff, 0xff, 0x99, 0x79, 0x82, 0x5a, 0x26, 0x00}},
      {"ethos-u85-256", true, {0x5A82, 22}, {0x18, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x82, 0x5a, 0x16, 0x00}},
  }));
  const Encoded encoded =
      Encode(NpuNamed(npu), {1, 1, 1, 1, {1}, {-1000}, {scale}}, {0, 1}, {.wide_accumulator = wide});
  CHECK(Bytes(encoded.bytes.begin(), encoded.bytes.begin() + 10) == record);
}

TEST_CASE("a filter decodes to itself on every NPU, in every traversal and format") {
  std::mt19937 random(4);
  const auto pick = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  int fast = 0;
  int sparse = 0;
  for (int trial = 0; trial < 660; ++trial) {
    const target::Npu& npu = target::AllNpus()[trial % target::AllNpus().size()];
    CAPTURE(trial, npu.name);
    Traversal traversal{.depthwise = pick(0, 3) == 0,
                        .part_kernel_first = pick(0, 1) == 0,
                        .input_bytes = pick(1, 2),
                        .wide_accumulator = pick(0, 1) == 0,
                        .micro_block_depth = npu.isa == target::Isa::kU85 && pick(0, 1) == 0 ? 16 : npu.micro_block.c,
                        .dilation_y = pick(1, 2),
                        .dilation_x = pick(1, 2),
                        .stride_y = pick(1, 3),
                        .stride_x = pick(1, 3)};
    traversal.block_depth = traversal.micro_block_depth * npu.cores * pick(1, 3);
    const int most_taps = trial % 7 == 0 ? 10 : 3;
    const FilterShape whole{pick(1, 50), pick(1, most_taps), pick(1, most_taps),
                            traversal.depthwise ? 1 : pick(1, most_taps > 3 ? 20 : 140)};
    const int spread = std::array{1, 7, 127, 255}[pick(0, 3)];
    const bool pruned = pick(0, 1) == 0;
    const Filter filter = FilterOf(
        whole, [&](int64_t n) { return pruned && n % whole.input_depth % 2 == 0 ? 0 : pick(-spread, spread); });
    const target::WeightFormat format{pick(0, 1) == 0, pick(0, 1) == 0};
    if (CanUse(npu, Measure(filter), traversal.depthwise, format)) traversal.format = format;
    fast += traversal.format.fast ? 1 : 0;
    sparse += traversal.format.sparse ? 1 : 0;

    const Range channels{pick(0, static_cast<int>(whole.output_depth) - 1), whole.output_depth};
    const Encoded encoded = Encode(npu, filter, channels, traversal);
    const auto weights = DecodeWeights(npu, Spans(encoded, encoded.weights),
                                       {channels.size(), whole.height, whole.width, whole.input_depth}, traversal);
    INFO(MessageOf(weights.status()));
    REQUIRE(weights.ok());
    REQUIRE(std::equal(weights->rbegin(), weights->rend(), filter.values.rbegin()));
    const auto records = DecodeScales(npu, Spans(encoded, encoded.scales), channels.size(), traversal.wide_accumulator);
    REQUIRE(records.ok());
    for (int64_t o = channels.begin; o < channels.end; ++o) {
      REQUIRE((records->at(o - channels.begin) == ScaleRecord{filter.biases[o], filter.scales[o]}));
    }
  }
  CHECK(fast > 20);
  CHECK(sparse > 20);
}

TEST_CASE("weights read with the wrong parameters are refused") {
  const target::Npu& npu = NpuNamed("ethos-u85-256");
  const Encoded encoded = Encode(npu, FilterOf({8, 1, 1, 64}, [](int64_t) { return 9; }), {0, 8}, {});
  const auto error = [&](const FilterShape& shape, const Traversal& traversal) {
    return MessageOf(DecodeWeights(npu, Spans(encoded, encoded.weights), shape, traversal).status());
  };
  CHECK(error({8, 1, 1, 64}, {}).empty());
  CHECK(error({7, 1, 1, 64}, {}).find("padding") != std::string::npos);
  CHECK(error({8, 1, 2, 64}, {}).find("holds 512") != std::string::npos);
  CHECK(error({65536, 65536, 65536, 65536}, {}).find("cannot hold") != std::string::npos);
  CHECK(error({8, 1, 1, 64}, {.block_depth = 0}).find("block depth") != std::string::npos);
  CHECK(error({8, 1, 1, 64}, {.input_bytes = 2, .format = {.sparse = true}}).find("sparse") != std::string::npos);
  CHECK_FALSE(DecodeScales(npu, Spans(encoded, encoded.scales), 17, false).ok());
}

TEST_CASE("the estimate is close to the encoded size, padding included") {
  std::mt19937 random(5);
  const target::Npu& npu = NpuNamed(GENERATE("ethos-u55-32", "ethos-u55-128", "ethos-u65-512", "ethos-u85-1024"));
  const FilterShape shape = GENERATE(FilterShape{96, 1, 1, 256}, FilterShape{64, 1, 1, 24}, FilterShape{32, 3, 3, 3},
                                     FilterShape{128, 3, 3, 1}, FilterShape{10, 1, 1, 640}, FilterShape{32, 3, 3, 40});
  const unsigned zero_percent = GENERATE(0, 60);
  const Filter filter = FilterOf(shape, [&](int64_t) {
    const int value = static_cast<int>(random() % 64 + random() % 64 + random() % 64) - 95;
    return random() % 100 < zero_percent ? 0 : value;
  });
  const Traversal traversal{.depthwise = shape.input_depth == 1,
                            .part_kernel_first = shape.height > 1,
                            .block_depth = 32,
                            .micro_block_depth = npu.micro_block.c};
  const auto actual = static_cast<double>(Encode(npu, filter, {0, shape.output_depth}, traversal).bytes.size());
  const auto estimate = static_cast<double>(EstimateBytes(npu, filter, Measure(filter), shape.output_depth, traversal));
  CAPTURE(npu.name, shape.output_depth, shape.input_depth, zero_percent, actual, estimate);
  CHECK(std::abs(estimate / actual - 1) < 0.08);
}

}  // namespace
}  // namespace markeb::weights
