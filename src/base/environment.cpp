#include "base/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <span>

#include "base/text.h"

// LeakSanitizer's way to be told of memory that is kept on purpose. Null without it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* object);

namespace braid {
namespace {

std::span<char*> current_entries() {
  char** const entries = __atomic_load_n(&environ, __ATOMIC_ACQUIRE);
  size_t count = 0;
  while (entries != nullptr && entries[count] != nullptr) ++count;
  return {entries, count};
}

void keep_for_ever(const void* memory) {
  if (__lsan_ignore_object != nullptr) __lsan_ignore_object(memory);
}

// glibc's setenv frees the array that a reader may be in. This publishes a longer copy and frees none. It has no lock
// or static of its own, since each module has a copy of this file and the variable must outlive an unload.
bool publish(const char* name, const std::string& value, bool replace) {
  const std::string prefix = std::string(name) + '=';
  const auto is_it = [&](const char* entry) { return entry != nullptr && std::string_view(entry).starts_with(prefix); };
  auto line = std::make_unique<char[]>(prefix.size() + value.size() + 1);
  std::ranges::copy(prefix + value, line.get());
  for (;;) {
    const std::span<char*> entries = current_entries();
    if (!replace && std::ranges::any_of(entries, is_it)) return false;
    auto longer = std::make_unique<char*[]>(entries.size() + 2);
    const auto stays = [&](const char* entry) { return entry != nullptr && !is_it(entry); };
    *std::copy_if(entries.begin(), entries.end(), longer.get(), stays) = line.get();
    char** expected = entries.data();
    if (__atomic_compare_exchange_n(&environ, &expected, longer.get(), false, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
      keep_for_ever(line.release());
      keep_for_ever(longer.release());
      return true;
    }
  }
}

}  // namespace

Environment read_environment() {
  Environment environment;
  for (const char* entry : current_entries()) {
    if (entry == nullptr) break;  // Another thread's unsetenv has shortened it.
    const std::string_view line = entry;
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos) environment.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  return environment;
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string_view bare_value(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  if (found == environment.end()) return {};
  // NCCL exports a line of nccl.conf as it stands, with any quotes and carriage return.
  const std::string_view text = trimmed(found->second);
  const bool quoted = text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

bool export_default(const char* name, const std::string& value) { return publish(name, value, false); }

void export_over(const char* name, const std::string& value) { publish(name, value, true); }

}  // namespace braid
