// Zip archives without compression, which is what numpy.savez writes.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "support/bytes.h"
#include "support/status.h"

namespace markeb::raw {

// Takes names and contents, under 4 GiB in all. Every entry has the same date, so the bytes depend on nothing else.
// The comment, of under 64 KiB, ends the file.
std::string WriteZip(const std::vector<std::pair<std::string, std::string>>& entries, const std::string& comment = "");

struct ZipEntry {
  ByteSpan stored;
  uint32_t checksum = 0;
  bool compressed = false;

  // Fails if the entry is compressed or damaged.
  StatusOr<ByteSpan> Content() const;
};

struct Zip {
  std::map<std::string, ZipEntry> entries;
  ByteSpan comment;
};

// `file` is untrusted, and the result points into it.
StatusOr<Zip> ReadZip(ByteSpan file);

}  // namespace markeb::raw
