// Runs a TOSA graph with the reference kernels.
#pragma once

#include <memory>

#include "formats/tosa/file/model.h"
#include "model/session.h"

namespace markeb::tosa {

std::unique_ptr<model::Session> OpenSession(Model model);

}  // namespace markeb::tosa
