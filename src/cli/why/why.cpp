#include "cli/why/why.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "cli/driver/outcome.h"
#include "cli/output.h"
#include "cli/why/account.h"
#include "cli/why/reports.h"
#include "cli/why/traces.h"
#include "stats/trace.h"

namespace braid::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kExitCannotTell = 3;

/// A folder stands for the files in it.
std::vector<std::string> files_of(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.push_back(path == "-" ? "/dev/stdin" : path);
      continue;
    }
    std::set<std::string> inside;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error))
      if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) inside.insert(entry.path());
    if (error) throw Error(Fault::usage, "cannot read {}: {}", path, error.message());
    if (inside.empty()) throw Error(Fault::usage, "{} holds no report and no trace; see `braid why --help`", path);
    files.insert(files.end(), inside.begin(), inside.end());
  }
  return files;
}

why::Account account_for(const WhyOptions& options) {
  if (options.paths.empty() && ::isatty(STDIN_FILENO) != 0)
    throw BadInput("give it every host's report, as in `pdsh -w HOSTS braid stats --json --brief 2>&1 | braid why`");
  const std::vector<std::string> files =
      files_of(options.paths.empty() ? std::vector<std::string>{"-"} : options.paths);
  if (std::ranges::any_of(files, [](const std::string& file) { return file.ends_with(stats::kTraceSuffix); }))
    return why::account_of_traces(options);
  return why::account_of(why::read_reports(files, options.job), options.patience_seconds);
}

}  // namespace

int run_why(const WhyOptions& options) {
  const why::Account account = account_for(options);
  write_output("", options.json ? why::json_of(account) : why::text_of(account));
  if (!account.faults.empty()) return kExitFault;
  return account.doubts.empty() ? kExitFine : kExitCannotTell;
}

}  // namespace braid::cli
