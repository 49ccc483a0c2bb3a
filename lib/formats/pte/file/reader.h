// Reads and checks an ExecuTorch program.
#pragma once

#include "formats/pte/file/model.h"
#include "support/status.h"

namespace markeb::pte {

// `file` is untrusted. In the result every index is valid, every tensor lies inside its memory and has all of its data,
// and every Ethos-U delegate is called with tensors of the sizes that it expects.
StatusOr<Model> ReadModel(ByteSpan file);

}  // namespace markeb::pte
