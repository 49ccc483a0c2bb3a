// What can be read from a finished file, whichever compiler wrote it.
#pragma once

#include <string>

#include "driver/options.h"
#include "model/model.h"

namespace markeb::driver {

// `topic` is "report.json" or "commands.txt".
StatusOr<std::string> Inspect(const model::Model& model, const Options& options, const std::string& topic,
                              const Context& context);

}  // namespace markeb::driver
