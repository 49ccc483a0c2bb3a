// Vela's raw format: one stream with its constants and layout, as a NumPy .npz archive.
#pragma once

#include <string>

#include "model/program.h"
#include "support/bytes.h"
#include "support/status.h"

namespace markeb::raw {

// `program` has no CPU operator. Fails for a tensor of more than six axes. One of several jobs has no "cmd_data", so
// that no reader of Vela's files takes it for one.
StatusOr<std::string> WriteArchive(const model::Program& program);

// Whether it is a zip archive that holds a command stream.
bool IsArchive(ByteSpan file);

// `file` is untrusted, and the result points into it. Every tensor lies inside its region. The quantisation is pickled,
// and is not read. Without forms.h's lines, tensors get made-up names and the signed type of their size.
// Streams are not parsed, so that `verify` can call a damaged one wrong.
StatusOr<model::Program> ReadArchive(ByteSpan file);

bool IsMarkebsArchive(ByteSpan file);

}  // namespace markeb::raw
