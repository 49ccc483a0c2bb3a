// What Arm's driver is handed: a short header that names the NPU, then one command stream.
#pragma once

#include <cstdint>

#include "support/bytes.h"
#include "support/status.h"
#include "target/npu.h"

namespace markeb::isa {

// Most drivers in the field read only COP1.
enum class PayloadFormat : uint8_t { kCop1, kCop2 };

struct PayloadOptions {
  PayloadFormat format = PayloadFormat::kCop1;
  // COP2 only.
  bool separate_io_regions = false;
  int64_t fast_memory_bytes = 0;
};

struct Payload {
  const target::Npu* npu = nullptr;
  PayloadOptions options;
  ByteSpan stream;  // Points into the parsed bytes.
};

// The stream starts at a multiple of 16 bytes. Fails if it is longer than the hardware can run.
StatusOr<Bytes> WritePayload(const target::Npu& npu, ByteSpan stream, const PayloadOptions& options = {});

// Refuses what the driver would refuse, and any NPU that markeb does not know.
StatusOr<Payload> ParsePayload(ByteSpan bytes);

}  // namespace markeb::isa
