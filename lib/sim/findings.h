// What the hazard checker and the simulator have to say about a stream.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace markeb::sim {

enum class Fault : uint8_t {
  kMalformed,  // Not a stream for this NPU.
  kUnwrittenRegister,
  kLimit,  // A size, type or combination that the hardware does not have.
  kUnknownBehaviour,
  kAlignment,
  kBlock,
  kShramLayout,
  kChain,  // Or a sequence of operations that keep their accumulators.
  kMissingWait,
  kBlockDependency,
  kLostTable,
  kOutOfBounds,
  kForbiddenWrite,
  kOverlap,  // An operation writes over its own input or output.
  kUnwrittenRead,
  kUnwrittenOutput,
};

const char* NameOf(Fault fault);  // "missing wait"

struct Finding {
  Fault fault = Fault::kMalformed;
  int64_t offset = 0;  // Of the command, in bytes from the start of the stream.
  std::string message;

  std::string ToString() const;  // "missing wait at stream byte 0x1c4: ..."
};

// Each list keeps its first kMaxKept entries.
struct Findings {
  static constexpr int kMaxKept = 32;

  // The stream may compute wrong values on a chip, whatever it computes here.
  std::vector<Finding> hazards;
  // Outside the envelope that markeb keeps to, but found in streams that Arm's compiler writes and vendors ship.
  // These fail markeb's own output and nobody else's.
  std::vector<Finding> cautions;

  bool empty() const { return hazards.empty() && cautions.empty(); }
};

}  // namespace markeb::sim
