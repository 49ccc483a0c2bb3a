#include <algorithm>
#include <csignal>
#include <new>

#include "commands.h"
#include "failure.h"
#include "terminal.h"

#ifdef _WIN32
#include <windows.h>
#endif

namespace markeb::cli {
namespace {

int Dispatch(const Arguments& arguments) {
  if (AnswerQuery(arguments)) return kExitSuccess;
  switch (arguments.command) {
    case kVerify:
      return VerifyCommand(arguments);
    case kRun:
      return RunCommand(arguments);
    case kInspect:
      return InspectCommand(arguments);
    case kCompare:
      return CompareCommand(arguments);
    case kLink:
      return LinkCommand(arguments);
    case kEmulate:
#ifdef MARKEB_HAS_EMULATOR
      return EmulateCommand(arguments);
#else
      throw Error(MARKEB_ERROR_UNSUPPORTED, "emulate needs Linux; on Windows, run markeb's Linux build under WSL");
#endif
    default:
      return CompileCommand(arguments);
  }
}

int ReportFailure(const std::vector<std::string>& words, const Error& error) {
  Say("error", error.what());
  const auto asks_for_json = [](const std::string& word) {
    return word.size() > 2 && std::string_view("--json").starts_with(word);
  };
  if (std::any_of(words.begin(), words.end(), asks_for_json)) PrintJsonError(error);
  const bool verifying = !words.empty() && CommandOf(words[0]) == kVerify;
  return verifying ? MARKEB_VERDICT_UNCHECKED : ExitCodeOf(error.code());
}

int Main(const std::vector<std::string>& words) {
  try {
    const int code = Dispatch(ParseArguments(words));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw Error(kErrorFile, "cannot write to standard output");
    return code;
  } catch (const Error& error) {
    return ReportFailure(words, error);
  } catch (const std::bad_alloc&) {
    return ReportFailure(words, Error(MARKEB_ERROR_OUT_OF_MEMORY, "out of memory"));
  } catch (const std::exception& error) {
    return ReportFailure(words, Error(MARKEB_ERROR_INTERNAL, error.what()));
  }
}

}  // namespace
}  // namespace markeb::cli

#ifdef _WIN32
int wmain(int argc, wchar_t** argv) {
  std::vector<std::string> words;
  for (int i = 1; i < argc; ++i) {
    std::string word(WideCharToMultiByte(CP_UTF8, 0, argv[i], -1, nullptr, 0, nullptr, nullptr), '\0');
    WideCharToMultiByte(CP_UTF8, 0, argv[i], -1, word.data(), static_cast<int>(word.size()), nullptr, nullptr);
    words.emplace_back(word.c_str());
  }
  const UINT code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  const int code = markeb::cli::Main(words);
  SetConsoleOutputCP(code_page);
  return code;
}
#else
int main(int argc, char** argv) {
  // A limit on file size then shows as a failed write, which leaves no temporary file.
  std::signal(SIGXFSZ, SIG_IGN);
  return markeb::cli::Main({argv + std::min(argc, 1), argv + argc});
}
#endif
