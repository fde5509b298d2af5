// Prints doc/settings.md from the table of settings. `make settings-page` runs it.
#include <cstdio>

#include "base/format.h"
#include "base/settings.h"

namespace {

constexpr const char* kHead = R"(# Settings

<!-- Written by `make settings-page` from src/base/settings_table.cpp and src/cli/settings_page.cpp. -->

A job needs `NCCL_NET_PLUGIN=braid NCCL_NET=braid` and none of these. Set them in the environment or in
[`nccl.conf`](command.md#ncclconf). `braid info` shows each one's value on a host, and where it came from.

| Setting | Meaning | Accepts | Default |
|---|---|---|---|
)";

constexpr const char* kTail = R"(
## Values

| Kind | Form |
|---|---|
| Count | Decimal, or hexadecimal after `0x`. Where NCCL takes `-1` or `-2` for automatic, so does braid. |
| Size | Bytes, or a number with `K` or `M`. `K`, `KB` and `KiB` all mean 1024. |
| Time | A number with `us`, `ms`, `s`, `m`, `min` or `h`: `500ms`, `1.5s`. A bare number is refused. |

Units and choices may be in either case. Blanks and quotes around a value are dropped, and an empty value counts as
unset. A value that is not valid fails the plugin's `init` with a line that says what is accepted. A `BRAID_` name that
is no setting gets a warning with the nearest real one.
)";

}  // namespace

int main() {
  using braid::formatted;
  std::string page = kHead;
  for (const braid::Setting& setting : braid::setting_table()) {
    const std::string preset =
        setting.preset.empty() ? std::string(setting.automatic) : formatted("`{}`", setting.preset);
    page += formatted("| `{}` | {} | {} | {} |\n", setting.name, setting.meaning, setting.accepts(), preset);
  }
  page += kTail;
  return std::fputs(page.c_str(), stdout) < 0 || std::fflush(stdout) != 0 ? 1 : 0;
}
