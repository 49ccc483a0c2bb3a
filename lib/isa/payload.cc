#include "isa/payload.h"

#include <initializer_list>

#include "isa/command.h"

namespace markeb::isa {
namespace {

constexpr uint32_t kCop1Magic = 0x31504F43;
constexpr uint32_t kCop2Magic = 0x32504F43;
constexpr uint32_t kMetadataMagic = 0x4D554556;

enum Action : uint8_t { kConfiguration = 1, kStream = 2, kNothing = 5 };
constexpr uint32_t kRelease = 0x00100000;  // The driver only logs it.

constexpr uint32_t kVersionOne = 1;
constexpr uint32_t kStreamEntry = 1;
constexpr int64_t kCop2HeaderBytes = 16;
constexpr int64_t kMetadataStart = 28;
constexpr uint32_t kMetadataBytes = 36;
constexpr uint32_t kMetadataFieldBytes = 20;

constexpr Field kArchitectureMajor = {28, 4};
constexpr Field kArchitectureMinor = {20, 8};

void AppendWords(Bytes& bytes, std::initializer_list<uint32_t> words) {
  for (uint32_t word : words) Append(bytes, word);
}

// Zero past the end, which no header takes for a valid field.
uint32_t WordAt(ByteSpan bytes, int64_t offset) {
  return offset + 4 <= std::ssize(bytes) ? Load<uint32_t>(bytes.data() + offset) : 0;
}

int64_t LongAt(ByteSpan bytes, int64_t offset) {
  return static_cast<int64_t>(WordAt(bytes, offset) | uint64_t{WordAt(bytes, offset + 4)} << 32);
}

StatusOr<const target::Npu*> IdentifyNpu(ByteSpan bytes, int64_t offset) {
  const uint32_t configuration = WordAt(bytes, offset);
  const uint32_t architecture = WordAt(bytes, offset + 4);
  const target::Npu* npu = target::FindNpu(configuration);
  if (npu == nullptr) return InvalidModel("the configuration word 0x%08x names no known NPU", configuration);
  if (kArchitectureMajor.Get(architecture) != kArchitectureMajor.Get(npu->architecture_word) ||
      kArchitectureMinor.Get(architecture) > kArchitectureMinor.Get(npu->architecture_word) + 1) {
    return InvalidModel("the architecture word 0x%08x does not fit an %s", architecture, npu->name);
  }
  return npu;
}

StatusOr<ByteSpan> TakeStream(ByteSpan bytes, int64_t offset, int64_t size_bytes) {
  if (size_bytes < 0 || offset + size_bytes > std::ssize(bytes)) {
    return InvalidModel("a command stream of %d bytes does not fit in a payload of %d", size_bytes, bytes.size());
  }
  if (offset % target::kAlignment != 0) {
    return InvalidModel("the command stream starts at byte %d; it must be a multiple of 16", offset);
  }
  if (size_bytes > kMaxStreamBytes)
    return InvalidModel("the command stream has %d bytes; the most is 16 MiB", size_bytes);
  return bytes.subspan(offset, size_bytes);
}

StatusOr<Payload> ParseCop1(ByteSpan bytes) {
  Payload payload;
  bool has_stream = false;
  for (int64_t offset = 4; offset < std::ssize(bytes);) {
    const uint32_t word = WordAt(bytes, offset);
    const uint32_t action = word & 0xFF;
    offset += 4;
    if (action == kConfiguration) {
      MARKEB_ASSIGN_OR_RETURN(payload.npu, IdentifyNpu(bytes, offset));
      offset += 8;
    } else if (action == kStream) {
      if (has_stream) return InvalidModel("the driver payload holds more than one command stream");
      const int64_t words = (word >> 16) | (word & 0xFF00) << 8;
      MARKEB_ASSIGN_OR_RETURN(payload.stream, TakeStream(bytes, offset, 4 * words));
      has_stream = true;
      offset += 4 * words;
    } else if (action != kNothing) {
      return InvalidModel("the driver payload has action %d at byte %d; only 1, 2 and 5 exist", action, offset - 4);
    }
  }
  if (payload.npu == nullptr) return InvalidModel("the driver payload does not name its NPU");
  if (!has_stream) return InvalidModel("the driver payload holds no command stream");
  return payload;
}

StatusOr<Payload> ParseCop2(ByteSpan bytes) {
  if ((WordAt(bytes, 4) & 0xFFFF) != kVersionOne || (WordAt(bytes, 32) & 0xFFFF) != kVersionOne) {
    return InvalidModel("the COP2 payload is truncated or not of version 1");
  }
  if (LongAt(bytes, 8) != std::ssize(bytes) - kCop2HeaderBytes) {
    return InvalidModel("the COP2 header's length disagrees with the payload's %d bytes", bytes.size());
  }
  const int64_t metadata_bytes = WordAt(bytes, 24);
  if (WordAt(bytes, 16) != kStreamEntry || WordAt(bytes, kMetadataStart) != kMetadataMagic ||
      WordAt(bytes, 36) < kMetadataFieldBytes || metadata_bytes < 12 + int64_t{WordAt(bytes, 36)}) {
    return InvalidModel("the COP2 payload does not start with a command stream and its metadata");
  }
  const uint32_t addressing = WordAt(bytes, 48);
  if (addressing != 1 && addressing != 2) return InvalidModel("COP2 addressing is %d; it must be 1 or 2", addressing);
  Payload payload;
  payload.options = {PayloadFormat::kCop2, addressing == 2, LongAt(bytes, 52)};
  MARKEB_ASSIGN_OR_RETURN(payload.npu, IdentifyNpu(bytes, 40));
  MARKEB_ASSIGN_OR_RETURN(payload.stream, TakeStream(bytes, kMetadataStart + metadata_bytes,
                                                     int64_t{WordAt(bytes, 20)} - 4 - metadata_bytes));
  return payload;
}

}  // namespace

StatusOr<Bytes> WritePayload(const target::Npu& npu, ByteSpan stream, const PayloadOptions& options) {
  if (std::ssize(stream) > kMaxStreamBytes) {
    return LimitExceeded("the command stream has %d bytes; the NPU runs at most 16 MiB", stream.size());
  }
  const auto size = static_cast<uint32_t>(stream.size());
  Bytes bytes;
  if (options.format == PayloadFormat::kCop1) {
    if (options.separate_io_regions) return InvalidConfig("separate I/O regions need the COP2 payload format");
    // The high byte of the word count sits below its low half.
    const uint32_t words = size / 4;
    AppendWords(bytes, {kCop1Magic, kRelease | kConfiguration, npu.config_word, npu.architecture_word, kNothing,
                        kNothing, kNothing, kStream | (words >> 16) << 8 | words << 16});
  } else {
    const uint32_t entry_bytes = 4 + kMetadataBytes + size;
    AppendWords(bytes, {kCop2Magic, kVersionOne, 8 + entry_bytes, 0, kStreamEntry, entry_bytes, kMetadataBytes,
                        kMetadataMagic, kVersionOne, kMetadataFieldBytes, npu.config_word, npu.architecture_word,
                        options.separate_io_regions ? 2U : 1U});
    Append(bytes, options.fast_memory_bytes);
    Append(bytes, ~uint32_t{0});
  }
  bytes.insert(bytes.end(), stream.begin(), stream.end());
  return bytes;
}

StatusOr<Payload> ParsePayload(ByteSpan bytes) {
  if (bytes.size() % 4 != 0) {
    return InvalidModel("the driver payload has %d bytes; it must be a multiple of 4", bytes.size());
  }
  if (WordAt(bytes, 0) == kCop1Magic) return ParseCop1(bytes);
  if (WordAt(bytes, 0) == kCop2Magic) return ParseCop2(bytes);
  return InvalidModel("the driver payload starts with neither COP1 nor COP2");
}

}  // namespace markeb::isa
