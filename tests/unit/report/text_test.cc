#include "report/text.h"

#include "catch.h"

namespace markeb::report {
namespace {

TEST_CASE("printable text keeps other scripts and loses what could steer a terminal") {
  const std::string bad = "\xEF\xBF\xBD";
  CHECK(Printable("conv/\xE6\xA8\xA1\xE5\x9E\x8B \xF0\x9F\x98\x80") ==
        "conv/\xE6\xA8\xA1\xE5\x9E\x8B \xF0\x9F\x98\x80");
  CHECK(Printable(std::string("a\x1B[2J\n\0", 7)) == "a" + bad + "[2J" + bad + bad);
  CHECK(PrintableLines("a\r\nb") == "a" + bad + "\nb");
  CHECK(Printable("\xC2\x9B") == bad);               // The one-character form of ESC [.
  CHECK(Printable("\xE2\x80\xAE") == bad);           // Right-to-left override.
  CHECK(Printable("\xC0\xAF") == bad);               // Overlong.
  CHECK(Printable("\xED\xA0\x80") == bad);           // A surrogate.
  CHECK(Printable("x\xE6\xA8") == "x" + bad);        // Cut short.
  CHECK(Printable("\xE9t\xE9") == bad + "t" + bad);  // Latin-1.
}

TEST_CASE("names stay text in each format") {
  CHECK(EscapeMarkup("<b a='&'>\"") == "&lt;b a=&#39;&amp;&#39;&gt;&quot;");
  CHECK(CsvCell("plain/name") == "plain/name");
  CHECK(CsvCell("a,\"b\"") == "\"a,\"\"b\"\"\"");
  CHECK(CsvCell("=1+1") == "'=1+1");
  CHECK(CLiteral("*/\"\\?\n1") == R"("\052/\042\134\077\0121")");
}

TEST_CASE("any name gives an identifier") {
  CHECK(Identifier("My Model-v2.1") == "my_model_v2_1");
  CHECK(Identifier("__x__") == "x");
  CHECK(Identifier("3d") == "model_3d");
  CHECK(Identifier("+-") == "model");
  CHECK(Identifier("\xE6\xA8\xA1") == "xe6a8a1");
  CHECK(Identifier("Caf\xC3\xA9s-\xC3\xA8") == "caf_xc3a9_s_xc3a8");
}

TEST_CASE("digits are grouped in threes") {
  CHECK(Grouped(999) == "999");
  CHECK(Grouped(1000) == "1,000");
  CHECK(Grouped(-123456) == "-123,456");
}

}  // namespace
}  // namespace markeb::report
