// NumPy's .npy files.
#pragma once

#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/status.h"

namespace markeb::run {

struct Array {
  std::string descriptor;  // NumPy's: "<i8", "|S12".
  std::vector<int64_t> shape;
  ByteSpan data;
};

bool IsNpy(ByteSpan file);

// `file` is untrusted, and the result points into it. Takes little-endian numbers and byte strings in C order.
StatusOr<Array> ReadNpy(ByteSpan file);
std::string WriteNpy(const Array& array);

// Between "int16" and "<i2". The first gives "" for a type that NumPy lacks, and the second returns an unknown
// descriptor as it is.
std::string DescriptorOfType(const std::string& type);
std::string TypeOfDescriptor(const std::string& descriptor);

}  // namespace markeb::run
