#include "run/verify/embeddings.h"

#include <algorithm>

namespace markeb::run {
namespace {

constexpr uint64_t kBase = 0x9E3779B97F4A7C15;

// A polynomial in kBase, so that a window's digest can slide along a file.
uint64_t DigestOf(ByteSpan bytes) {
  uint64_t digest = 0;
  for (const uint8_t byte : bytes) digest = digest * kBase + byte;
  return digest;
}

// std::search takes quadratic time on long runs of one byte, which tables have.
bool Contains(ByteSpan file, ByteSpan part) {
  if (part.size() > file.size()) return false;
  uint64_t power = 1;
  for (size_t i = 0; i < part.size(); ++i) power *= kBase;
  const uint64_t wanted = DigestOf(part);
  uint64_t digest = DigestOf(file.first(part.size()));
  for (size_t at = 0;; ++at) {
    if (digest == wanted && std::ranges::equal(part, file.subspan(at, part.size()))) return true;
    if (at + part.size() == file.size()) return false;
    digest = digest * kBase + file[at + part.size()] - power * file[at];
  }
}

}  // namespace

EmbeddingRows::EmbeddingRows(const model::Layer& layer) : table_(layer.embedding), row_bytes_(layer.row_bytes) {
  for (size_t at = 0; at < table_.size(); at += row_bytes_)
    digests_.push_back(DigestOf(table_.subspan(at, row_bytes_)));
  std::ranges::sort(digests_);
  digests_.erase(std::unique(digests_.begin(), digests_.end()), digests_.end());
  is_seen_.resize(digests_.size());
}

void EmbeddingRows::Add(ByteSpan result) {
  for (size_t at = 0; !digests_.empty() && at + row_bytes_ <= result.size(); at += row_bytes_) {
    const uint64_t digest = DigestOf(result.subspan(at, row_bytes_));
    const auto row = std::ranges::lower_bound(digests_, digest);
    if (row != digests_.end() && *row == digest) is_seen_[row - digests_.begin()] = true;
  }
}

int64_t EmbeddingRows::CountUnchecked(ByteSpan compiled_file) const {
  const int64_t unseen = std::count(is_seen_.begin(), is_seen_.end(), false);
  return unseen == 0 || Contains(compiled_file, table_) ? 0 : unseen;
}

}  // namespace markeb::run
