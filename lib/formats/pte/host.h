// Hands an operator of ExecuTorch to the host.
#pragma once

#include "formats/pte/frame.h"
#include "model/session.h"

namespace markeb::pte {

// Unsupported if the host declines it, or if its result is no tensor.
Status RunOnHost(const Instruction& call, int64_t instance, const model::HostCallback& host, Frame& frame);

}  // namespace markeb::pte
