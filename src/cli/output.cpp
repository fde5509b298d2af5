#include "cli/output.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"

namespace braid::cli {

namespace fs = std::filesystem;

void write_output(const std::string& path, std::string_view text) {
  if (path.empty()) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
      throw Error(Fault::system, "cannot write to stdout: {}", describe_errno(errno));
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool special = fs::exists(status) && !fs::is_regular_file(status);
  const std::string target = special ? path : fs::weakly_canonical(path, error).string();
  const std::string draft = special ? path : formatted("{}.{}.new", target, ::getpid());
  std::ofstream stream(draft, std::ios::binary);
  stream << text;
  stream.close();
  if (fs::is_regular_file(status)) fs::permissions(draft, status.permissions(), error);
  if (stream && (special || std::rename(draft.c_str(), target.c_str()) == 0)) return;
  const std::string cause = describe_errno(errno);
  if (!special) fs::remove(draft, error);
  throw Error(Fault::usage, "cannot write {}: {}", path, cause);
}

void require_writable(const std::string& path) {
  if (path.empty()) return;
  std::error_code absent;
  if (fs::is_directory(path, absent)) throw Error(Fault::usage, "{} is a folder; name a file", path);
  const bool special = fs::is_other(path, absent);
  if (access(special ? path.c_str() : fs::absolute(path).remove_filename().c_str(), W_OK) != 0)
    throw Error(Fault::usage, "cannot write {} on rank 0's host: {}; name another file", path, describe_errno(errno));
}

}  // namespace braid::cli
