// Changes one entry of an .npz file and writes the archive again, since a checksum would stop any other change to it.
#include <algorithm>
#include <string>
#include <vector>

#include "formats/raw/zip.h"
#include "ir_tools/random.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  markeb::ir::Random random(seed);
  const auto archive = markeb::raw::ReadZip({data, size});
  if (!archive.ok() || archive->entries.empty() || random.Between(0, 3) == 0)
    return LLVMFuzzerMutate(data, size, max_size);

  std::vector<std::pair<std::string, std::string>> entries;
  for (const auto& [name, entry] : archive->entries) {
    entries.emplace_back(name, std::string(entry.stored.begin(), entry.stored.end()));
  }
  std::string& content = entries[random.Between(0, std::ssize(entries) - 1)].second;
  // Most changes spare the .npy header, and the length that it states.
  const size_t header_end = content.find('\n') + 1;
  const size_t first = random.Between(0, 3) == 0 || header_end == content.size() ? 0 : header_end;
  const size_t length = content.size() - first;
  if (length > 0) LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(content.data()) + first, length, length);

  const std::string file = markeb::raw::WriteZip(entries, {archive->comment.begin(), archive->comment.end()});
  if (file.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::copy(file.begin(), file.end(), data);
  return file.size();
}
