// The operators that ExecuTorch puts round a delegate: quantisation, views and copies.
#pragma once

#include "formats/pte/frame.h"

namespace markeb::pte {

// Returns false, and does nothing, for any other operator, or for arguments that these kernels do not take.
bool RunKernel(const Instruction& call, Frame& frame);

}  // namespace markeb::pte
