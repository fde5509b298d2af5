#include "base/aliases.h"

#include <algorithm>

#include "base/settings.h"
#include "functional/host/helpers.h"

namespace braid::test {
namespace {

using Names = std::vector<std::string>;

TEST(each_alias_stands_for_a_real_setting) {
  for (const Alias& alias : alias_table())
    ck_assert(std::ranges::count(setting_table(), alias.setting, &Setting::name) == 1);
}

TEST(aliases_are_translated) {
  expect_text(parse_settings({{"OFI_NCCL_PROTOCOL", "RDMA"}}).mover, "write");
  expect_text(parse_settings({{"OFI_NCCL_PROTOCOL", "'SendRecv'\r"}}).mover, "tagged");
  for (const char* yes : {"1", "2", "True"}) ck_assert(parse_settings({{"OFI_NCCL_DISABLE_DMABUF", yes}}).dmabuf == 0);
  for (const char* no : {"0", "FALSE", ""}) ck_assert(parse_settings({{"OFI_NCCL_DISABLE_DMABUF", no}}).dmabuf == 1);
  ck_assert(parse_settings({{"OFI_NCCL_EAGER_MAX_SIZE", "-1"}}).eager_bytes == 0);
  ck_assert(parse_settings({{"OFI_NCCL_EAGER_MAX_SIZE", "1024"}}).eager_bytes == 1024);
  expect_text(parse_settings({{"OFI_NCCL_EXCLUDE_TCP_IF", "docker0,lo"}}).socket_ifname, "^=docker0,lo");
}

TEST(own_setting_wins_even_over_a_bad_alias) {
  const Environment both{{"BRAID_MOVER", "write"}, {"OFI_NCCL_PROTOCOL", "pigeon"}};
  expect_text(parse_settings(both).mover, "write");
  ck_assert(unused_settings(both, false) == Names{"OFI_NCCL_PROTOCOL"});
}

TEST(value_with_no_equivalent_is_unused) {
  const Environment environment{{"OFI_NCCL_CQ_SIZE", "1"},
                                {"OFI_NCCL_EAGER_MAX_SIZE", "8192"},
                                {"OFI_NCCL_EXCLUDE_TCP_IF", "local0"},
                                {"OFI_NCCL_PROTOCOL", "RDMA"},
                                {"PATH", "/"}};
  const Settings settings = parse_settings(environment);
  ck_assert(!settings.eager_bytes && settings.socket_ifname.empty());
  ck_assert((unused_settings(environment, false) ==
             Names{"OFI_NCCL_CQ_SIZE", "OFI_NCCL_EAGER_MAX_SIZE", "OFI_NCCL_EXCLUDE_TCP_IF"}));
}

TEST(bad_alias_counts_as_unset_with_a_warning) {
  for (const char* name : {"OFI_NCCL_PROTOCOL", "OFI_NCCL_DISABLE_DMABUF", "OFI_NCCL_EAGER_MAX_SIZE"}) {
    for (const char* value : {"write", "1k", "1.5", "99999999999999999999"}) {
      const Settings settings = parse_settings({{name, value}});
      ck_assert(settings.warnings.size() == 1 && settings.mover.empty() && settings.dmabuf == 1 &&
                !settings.eager_bytes);
      expect_part(settings.warnings[0], formatted("{}={} is not valid", name, value));
    }
  }
}

}  // namespace
}  // namespace braid::test
