#include <string>

#include "catch.h"
#include "isa/disassembler.h"
#include "isa/payload.h"
#include "isa/tables.h"
#include "isa/u55/registers.h"
#include "isa/u85/registers.h"

namespace markeb::isa {
namespace {

Bytes FromWords(std::initializer_list<uint32_t> words) {
  Bytes bytes;
  for (uint32_t word : words) Append(bytes, word);
  return bytes;
}

TEST_CASE("commands are encoded as Arm's compiler encodes them") {
  Bytes stream;
  AppendCommand(stream, ShortCommand(kOfm.zero_point, -128));
  AppendCommand(stream, AddressCommand(kDmaDst, 11856, 32));
  AppendCommand(stream, ShortCommand(kKernelStride, StrideBits(3, 3)));
  AppendCommand(stream, ShortCommand(kKernelStride, StrideBits(2, 2) | kPartKernelFirst(true)));
  AppendCommand(stream, AddressCommand(kOfm.stride_y, -2, 40));
  CHECK(stream == FromWords({0xff800118, 0x00004031, 0x00002e50, 0x02400122, 0x00070122, 0x00ff4015, 0xfffffffe}));
}

TEST_CASE("addresses and strides come back at each width") {
  CHECK(AddressOf(AddressCommand(kDmaSrc, 0x12'3456'789A, 40), 40) == 0x12'3456'789A);
  CHECK(StrideOf(AddressCommand(kOfm.stride_x, -48, 32), 32) == -48);
  CHECK(StrideOf(AddressCommand(kOfm.stride_x, -48, 40), 40) == -48);
  CHECK(StrideOf({kOfm.stride_x, 0xFFFF, 0xFFFFFFD0}, 32) == -48);
  CHECK_FALSE(ReadCommand(FromWords({kDmaSrc}), 0));
}

TEST_CASE("a code means what its NPU says") {
  const CommandTable u55_table(*target::FindNpu("ethos-u55-128"));
  const CommandTable u65_table(*target::FindNpu("ethos-u65-512"));
  const CommandTable u85_table(*target::FindNpu("ethos-u85-256"));
  CHECK(u55_table.Find(0x4092) == nullptr);
  CHECK(u65_table.Find(0x4092)->name == std::string("SCALE1_BASE"));
  CHECK(u85_table.Find(0x4092)->name == std::string("WEIGHT2_BASE"));
  CHECK(u55_table.Find(kOpConv | 0x8000) == nullptr);
  for (const CommandInfo& info : u55::Commands()) CHECK(u65_table.Find(info.code) == &info);
  for (const CommandInfo& info : u85::Commands()) CHECK(u85_table.Find(info.code) == &info);
}

TEST_CASE("the disassembler takes any bytes") {
  const Bytes stream = FromWords({0xff800118, 0x00264024, 1000, 0x00010006, 0x000003ff, 0x00004030});
  CHECK(Disassemble(*target::FindNpu("ethos-u55-128"), stream) ==
        "000000  ff800118           OFM_ZERO_POINT -128\n"
        "000004  00264024 000003e8  OFM_SCALE 1000 shift 38\n"
        "00000c  00010006           OP_ELEMENTWISE ADD\n"
        "000010  000003ff           (not a command)\n"
        "000014  (the stream ends inside a command)\n");
}

TEST_CASE("payload headers have the driver's layout") {
  const target::Npu& npu = *target::FindNpu("ethos-u55-128");
  const Bytes stop = FromWords({0xffff0000});
  CHECK(*WritePayload(npu, stop) ==
        FromWords({0x31504F43, 0x00100001, 0x1807, 0x10066001, 5, 5, 5, 0x10002, 0xffff0000}));
  CHECK(*WritePayload(npu, stop, {PayloadFormat::kCop2, true, 4096}) ==
        FromWords({0x32504F43, 1, 52, 0, 1, 44, 36, 0x4D554556, 1, 20, 0x1807, 0x10066001, 2, 4096, 0, 0xffffffff,
                   0xffff0000}));
  CHECK(Load<uint32_t>(WritePayload(npu, Bytes(4 * 0x12345))->data() + 28) == 0x23450102);
  CHECK_FALSE(WritePayload(npu, stop, {.separate_io_regions = true}).ok());
  CHECK_FALSE(WritePayload(npu, Bytes(kMaxStreamBytes + 4)).ok());
}

TEST_CASE("a payload parses back, and no shorter part of it does") {
  const PayloadFormat format = GENERATE(PayloadFormat::kCop1, PayloadFormat::kCop2);
  const Bytes stream = FromWords({1, 2, 3});
  for (const target::Npu& npu : target::AllNpus()) {
    const Bytes bytes = *WritePayload(npu, stream, {format});
    const StatusOr<Payload> payload = ParsePayload(bytes);
    REQUIRE(payload.ok());
    CHECK(payload->npu == &npu);
    CHECK(payload->options.format == format);
    CHECK(Bytes(payload->stream.begin(), payload->stream.end()) == stream);
    for (size_t size = 0; size < bytes.size(); ++size) CHECK_FALSE(ParsePayload(ByteSpan(bytes).first(size)).ok());
  }
}

TEST_CASE("a payload that the driver would refuse is refused") {
  const Bytes good = *WritePayload(*target::FindNpu("ethos-u65-256"), FromWords({0xffff0000}));
  // The magic, an action, the NPU, the architecture, the padding and the length.
  for (int byte : {0, 4, 8, 15, 16, 30}) {
    Bytes damaged = good;
    damaged[byte] ^= 0x42;
    CAPTURE(byte);
    CHECK(ParsePayload(damaged).status().code() == error::kInvalidModel);
  }
}

}  // namespace
}  // namespace markeb::isa
