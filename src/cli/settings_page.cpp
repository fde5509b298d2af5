// Prints doc/settings.md from the table of settings. `make settings-page` runs it.
#include <cstdio>

#include "base/aliases.h"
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

constexpr const char* kAliasHead = R"(
## Settings of aws-ofi-nccl

Each stands for one of the above, unless that is set. Other `OFI_NCCL_` variables [have no effect](aws-ofi-nccl.md).

| Variable | Stands for | How | Accepts |
|---|---|---|---|
)";

constexpr const char* kTail = R"(
## Protocols

With LL and LL128 the GPU reads a buffer as soon as a flag in it changes, so a network that delivers the flag before its
data gives wrong results. Where a back end cannot rule that out:

| The job has | braid |
|---|---|
| No `NCCL_PROTO` | Sets it to the safe protocols. |
| An `NCCL_PROTO` that allows another for any collective, as an empty one does | Takes the others out of it, with a warning. A collective that would be left with none gets all the safe ones. |
| `NCCL_ALLOC_P2P_NET_LL_BUFFERS=1`, and LL is not safe | Sets it to 0, with a warning. |
| `BRAID_PROTOCOLS=all` | Sets nothing, and counts every NIC as safe. |

NCCL allows LL128 by the way from the GPU to a device's NIC, and knows of no other. So while LL128 is allowed, a device
that reaches GPU memory takes no [standby](failover.md#devices-and-standbys) from beyond its own PCI root port. If
`BRAID_NICS` joins NICs that far apart, LL128 is not safe.

## Values

| Kind | Form |
|---|---|
| Count | Decimal, or hexadecimal after `0x`. Where NCCL takes `-1` or `-2` for automatic, so does braid. |
| Size | Bytes, or a number with `K`, `M` or `G`. `K`, `KB` and `KiB` all mean 1024. |
| Time | A number with `us`, `ms`, `s`, `m`, `min` or `h`: `500ms`, `1.5s`. A bare number is refused. |

Units and choices may be in either case. Blanks and quotes around a value are dropped, and an empty value counts as
unset.

| Value | Result |
|---|---|
| Of a `BRAID_` setting, not valid | Fails the plugin's `init` with a line that says what is accepted. |
| Of another program's setting, not valid | Means what it does to that program, with one warning that says what it counts as. So `NCCL_IB_RETRY_CNT=13` is 7, and `NCCL_IB_TIMEOUT=50` is 0. |
| Of a `BRAID_` name that is no setting | A warning with the nearest real name. |

`braid info` lists the network settings of NCCL, RCCL and aws-ofi-nccl that are set and that braid does not use.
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
  page += kAliasHead;
  for (const braid::Alias& alias : braid::alias_table())
    page += formatted("| `{}` | `{}` | {} | {} |\n", alias.name, alias.setting, alias.meaning, alias.accepts);
  page += kTail;
  return std::fputs(page.c_str(), stdout) < 0 || std::fflush(stdout) != 0 ? 1 : 0;
}
