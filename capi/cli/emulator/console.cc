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
  Show(text);
  for (const char letter : text) {
    const bool follows_mark = marked_at_ && !status_byte_ && tail_.ends_with(kEndOfTransmission);
    const bool ends_line = letter == '\r' || letter == '\n';
    tail_ += letter;
    if (tail_.size() > kTailBytes) tail_.erase(0, 1);
    if (follows_mark && !ends_line) {
      status_byte_ = static_cast<unsigned char>(letter);
    } else if (!ends_line) {
      NoteActivity();
      if (letter == kEndOfTransmission || tail_.ends_with("EXITTHESIM")) marked_at_ = std::chrono::steady_clock::now();
    }
    if (letter < ' ') ReadStatus();
  }
}

void Console::NoteActivity() {
  marked_at_.reset();
  status_byte_.reset();
}

bool Console::HasEnded() const {
  constexpr std::chrono::milliseconds kQuietTime(500);
  return marked_at_ && std::chrono::steady_clock::now() - *marked_at_ > kQuietTime;
}

void Console::ReadStatus() {
  constexpr std::string_view kLabel = "Application exit code: ";
  const size_t at = tail_.rfind(kLabel);
  int status = 0;
  if (at != std::string::npos &&
      std::from_chars(tail_.data() + at + kLabel.size(), tail_.data() + tail_.size(), status).ec == std::errc()) {
    stated_status_ = status;
  }
}

}  // namespace markeb::cli
