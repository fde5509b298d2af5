#include "cli/doctor/loader.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <link.h>

#include <array>
#include <climits>
#include <filesystem>
#include <string_view>

#include "base/text.h"
#include "cli/driver/net.h"
#include "cli/driver/trail.h"

namespace braid::cli::doctor {
namespace {

namespace fs = std::filesystem;
using State = Loaded::State;

struct Kind {
  const char* word;
  const char* variable;
  const char* symbol;
  int oldest;
  int newest;
};

constexpr Kind kNet{"net", "NCCL_NET_PLUGIN", "ncclNetPlugin", kOldestAbi, kNewestAbi};
constexpr Kind kTuner{"tuner", "NCCL_TUNER_PLUGIN", "ncclTunerPlugin", 2, 6};

using Text = std::array<char, PATH_MAX>;

struct Seen {
  Text file, home, name, error;
  int abi;
};

void keep(Text& room, std::string_view text) { room[text.copy(room.data(), room.size() - 1)] = '\0'; }

/// RCCL's tuner has one stem or the other, by release.
std::vector<std::string> files_for(const Kind& kind, bool rccl, const std::string& value) {
  std::vector<std::string> files;
  if (!value.empty()) files.push_back(value);
  if (value.find('/') != std::string::npos || (value.starts_with("lib") && value.ends_with(".so"))) return files;
  const std::string rest = formatted("{}{}{}.so", kind.word, value.empty() ? "" : "-", value);
  if (rccl) files.push_back("librccl-" + rest);
  if (!rccl || &kind == &kTuner) files.push_back("libnccl-" + rest);
  return files;
}

void* open_first(const std::vector<std::string>& files, Seen& seen) {
  const InCall mark("dlopen");
  for (const std::string& file : files) {
    keep(seen.file, file);
    if (void* library = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    // For a library that is there and needs one that is not, the message starts with the other's name.
    const std::string_view error = ::dlerror();
    if (!error.starts_with(file + ": ") || !error.ends_with("No such file or directory"))
      keep(seen.error, error.find(file) == std::string_view::npos ? formatted("{} needs {}", file, error) : error);
  }
  keep(seen.file, "");
  return nullptr;
}

void read_table(void* library, const Kind& kind, Seen& seen) {
  if (const link_map* map = nullptr; ::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0)
    keep(seen.file, map->l_name);
  for (int abi = kind.newest; abi >= kind.oldest && seen.abi == 0; --abi) {
    const void* table = ::dlsym(library, formatted("{}_v{}", kind.symbol, abi).c_str());
    if (table == nullptr) continue;
    seen.abi = abi;
    if (const char* name = *static_cast<const char* const*>(table)) keep(seen.name, name);
    std::error_code ignored;
    if (Dl_info where{}; ::dladdr(table, &where) != 0)
      keep(seen.home, fs::canonical(where.dli_fname, ignored).native());
  }
}

std::string how_to_find(const Kind& kind, const std::string& value, const std::string& file) {
  const std::string own = own_libraries();
  if (std::error_code ignored; !fs::path(file).has_parent_path() && fs::exists(fs::path(own) / file, ignored))
    return formatted("add {} to LD_LIBRARY_PATH", own);
  return formatted("{}set {}=braid, with {} in LD_LIBRARY_PATH", value.empty() ? "" : "correct the name, or ",
                   kind.variable, own);
}

}  // namespace

bool Loaded::is_braid() const { return home.ends_with("-net-braid.so") || home.ends_with("-tuner-braid.so"); }

std::string Loaded::description() const { return formatted("{:?} from {} (ABI v{})", name, file, abi); }

Loaded load(const Exam& exam, Table table, const std::string& value) {
  const Kind& kind = table == Table::net ? kNet : kTuner;
  if (!value.empty() && std::string_view("static_plugin").starts_with(lower_case(value)))
    return {.state = State::in_program,
            .problem = "that stands for a plugin inside the job's program, which cannot be seen from here",
            .fix = "run the job with NCCL_DEBUG=INFO, and read its lines with `Plugin`"};

  const std::vector<std::string> files = files_for(kind, exam.rccl, value);
  const Shared<Seen> seen;
  const Outcome outcome = exam.attempt([&] {
    note_step("reading its table");
    if (void* library = open_first(files, *seen)) read_table(library, kind, *seen);
  });
  Loaded loaded{State::usable, seen->file.data(), seen->home.data(), seen->name.data(), seen->abi};
  const auto refused = [&](State state, std::string problem, std::string fix) {
    return Loaded{.state = state, .file = loaded.file, .problem = std::move(problem), .fix = std::move(fix)};
  };
  if (outcome.status != Status::pass)
    return refused(State::broken, formatted("{} {}", loaded.file, outcome.detail), "install it again, or remove it");
  if (loaded.abi != 0) return loaded;
  if (!loaded.file.empty())
    return refused(State::no_table,
                   formatted("{} exports none of {}_v{} to _v{}", loaded.file, kind.symbol, kind.oldest, kind.newest),
                   formatted("name a {} plugin in {}", kind.word, kind.variable));
  if (seen->error[0] != '\0')
    return refused(State::broken, seen->error.data(),
                   "install what `ldd -r` misses in that file or add it to LD_LIBRARY_PATH, or build it for this host");
  return refused(State::absent, formatted("the loader finds no {:?}", fmt::join(files, " or ")),
                 how_to_find(kind, value, files.back()));
}

}  // namespace braid::cli::doctor
