// Names come from untrusted files. These keep them plain text in each kind of output.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/text.h"

namespace markeb::report {

// For HTML and XML, in elements and in quoted attributes.
std::string EscapeMarkup(std::string_view text);
// One cell, quoted if need be, that a spreadsheet will not take for a formula.
std::string CsvCell(std::string_view text);
// A C string literal in ASCII, with its quotes. It is safe inside a comment too.
std::string CLiteral(std::string_view text);
// Lower-case letters, digits and single underscores, starting with a letter. A run of bytes outside ASCII becomes a
// word of their hexadecimal digits after an x, so that names in other scripts stay apart. MarkebAddModel.cmake does the
// same.
std::string Identifier(std::string_view text);

// "1,234,567".
std::string Grouped(int64_t number);
// "1 buffer", "2 buffers".
std::string Counted(int64_t number, const std::string& noun);
// "1,234.5 KiB".
std::string Kibibytes(int64_t bytes);
// "45%", and below a tenth "4.5%".
std::string Percent(double share);

}  // namespace markeb::report
