#include "formats/raw/zip.h"

#include <array>

#include "support/text.h"

namespace markeb::raw {
namespace {

constexpr uint32_t kLocalSignature = 0x04034B50;
constexpr uint32_t kCentralSignature = 0x02014B50;
constexpr uint32_t kEndSignature = 0x06054B50;
constexpr int64_t kLocalBytes = 30;
constexpr int64_t kCentralBytes = 46;
constexpr int64_t kEndBytes = 22;

constexpr std::array<uint32_t, 256> kCrcTable = [] {
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) * 0xEDB88320);
  }
  return table;
}();

template <typename Container>
uint32_t Crc32(const Container& bytes) {
  uint32_t crc = 0xFFFFFFFF;
  for (auto byte : bytes) crc = (crc >> 8) ^ kCrcTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF];
  return ~crc;
}

template <typename T>
void Put(std::string& out, std::initializer_list<size_t> values) {
  for (size_t value : values) {
    for (size_t i = 0; i < sizeof(T); ++i) out += static_cast<char>(value >> (8 * i));
  }
}

// The fields that an entry's two headers share.
std::string EntryFields(const std::string& name, const std::string& content) {
  constexpr size_t kVersion = 20;
  constexpr size_t kFirstOfJanuary1980 = 0x21;
  std::string fields;
  Put<uint16_t>(fields, {kVersion, 0, 0, 0, kFirstOfJanuary1980});
  Put<uint32_t>(fields, {Crc32(content), content.size(), content.size()});
  Put<uint16_t>(fields, {name.size(), 0});
  return fields;
}

bool HasRecord(ByteSpan file, int64_t offset, int64_t size, uint32_t signature) {
  return offset >= 0 && offset + size <= std::ssize(file) && Load<uint32_t>(file.data() + offset) == signature;
}

}  // namespace

std::string WriteZip(const std::vector<std::pair<std::string, std::string>>& entries, const std::string& comment) {
  std::string file;
  std::string directory;
  for (const auto& [name, content] : entries) {
    const std::string fields = EntryFields(name, content);
    Put<uint32_t>(directory, {kCentralSignature});
    Put<uint16_t>(directory, {20});
    directory += fields;
    Put<uint16_t>(directory, {0, 0, 0});
    Put<uint32_t>(directory, {0, file.size()});
    directory += name;
    Put<uint32_t>(file, {kLocalSignature});
    file.append(fields).append(name).append(content);
  }
  const size_t directory_offset = file.size();
  file += directory;
  Put<uint32_t>(file, {kEndSignature, 0});
  Put<uint16_t>(file, {entries.size(), entries.size()});
  Put<uint32_t>(file, {directory.size(), directory_offset});
  Put<uint16_t>(file, {comment.size()});
  return file += comment;
}

StatusOr<ByteSpan> ZipEntry::Content() const {
  if (compressed) return InvalidModel("it is compressed; write the archive with numpy.savez");
  if (Crc32(stored) != checksum) return InvalidModel("it is damaged: its checksum is wrong");
  return stored;
}

StatusOr<Zip> ReadZip(ByteSpan file) {
  const auto damaged = [] { return InvalidModel("the zip archive is truncated or damaged"); };
  // A comment of up to 64 KiB may follow the last record.
  int64_t end = std::ssize(file) - kEndBytes;
  while (!HasRecord(file, end, kEndBytes, kEndSignature)) {
    if (--end < 0 || std::ssize(file) - end > kEndBytes + 0xFFFF) return damaged();
  }
  if (end + kEndBytes + Load<uint16_t>(file.data() + end + 20) > std::ssize(file)) return damaged();
  std::map<std::string, ZipEntry> entries;
  int64_t offset = Load<uint32_t>(file.data() + end + 16);
  for (int count = Load<uint16_t>(file.data() + end + 10); count > 0; --count) {
    if (!HasRecord(file, offset, kCentralBytes, kCentralSignature)) return damaged();
    const uint8_t* central = file.data() + offset;
    const int64_t name_bytes = Load<uint16_t>(central + 28);
    offset += kCentralBytes + name_bytes + Load<uint16_t>(central + 30) + Load<uint16_t>(central + 32);
    const int64_t local = Load<uint32_t>(central + 42);
    if (offset > std::ssize(file) || !HasRecord(file, local, kLocalBytes, kLocalSignature)) return damaged();
    const int64_t start =
        local + kLocalBytes + Load<uint16_t>(file.data() + local + 26) + Load<uint16_t>(file.data() + local + 28);
    const int64_t size = Load<uint32_t>(central + 20);
    if (start + size > std::ssize(file) || local + kLocalBytes + name_bytes > start) return damaged();
    // No checksum covers the name, but it is stored twice.
    if (std::memcmp(central + kCentralBytes, file.data() + local + kLocalBytes, name_bytes) != 0) return damaged();
    entries[std::string(central + kCentralBytes, central + kCentralBytes + name_bytes)] = {
        file.subspan(start, size), Load<uint32_t>(central + 16), Load<uint16_t>(central + 10) != 0};
  }
  if (HasRecord(file, offset, kCentralBytes, kCentralSignature)) return damaged();
  return Zip{std::move(entries), file.subspan(end + kEndBytes, Load<uint16_t>(file.data() + end + 20))};
}

}  // namespace markeb::raw
