// Runs an ExecuTorch program: its delegates in the simulator, and its other operators in kernels.h or on the host.
#pragma once

#include <memory>

#include "formats/pte/file/model.h"
#include "model/session.h"

namespace markeb::pte {

StatusOr<std::unique_ptr<model::Session>> OpenSession(std::shared_ptr<const Model> model,
                                                      const model::RunOptions& options);

}  // namespace markeb::pte
