#include "console.h"

#include <charconv>

namespace markeb::cli {

void Console::Show(std::string_view text) const {
  std::fwrite(text.data(), 1, text.size(), output_);
  std::fflush(output_);
}

void Console::ShowUart(std::string_view text) {
  constexpr char kEndOfTransmission = 4;
  constexpr size_t kTailBytes = 64;
  std::string shown;
  for (const char letter : text) {
    has_ended_ |= letter == kEndOfTransmission;
    if (has_ended_) break;
    shown += letter;
    tail_ += letter;
    if (tail_.size() > kTailBytes) tail_.erase(0, 1);
    has_ended_ = tail_.ends_with("EXITTHESIM");
    if (has_ended_) shown += '\n';
  }
  Show(shown);
}

std::optional<int> Console::StatedStatus() const {
  constexpr std::string_view kLabel = "Application exit code: ";
  const size_t at = tail_.rfind(kLabel);
  int status = 0;
  if (at == std::string::npos ||
      std::from_chars(tail_.data() + at + kLabel.size(), tail_.data() + tail_.size(), status).ec != std::errc()) {
    return std::nullopt;
  }
  return status;
}

}  // namespace markeb::cli
