#include "base/settings.h"

#include "functional/host/helpers.h"

namespace braid::test {
namespace {

std::string refusal(const std::string& name, const std::string& value) {
  return refusal_of([&] { parse_settings({{name, value}}); });
}

TEST(unset_or_empty_setting_takes_its_default) {
  const Settings settings = parse_settings({{"BRAID_PATHS", ""}, {"BRAID_PEER_TIMEOUT", " "}});
  ck_assert(!settings.paths && settings.backend.empty());
  ck_assert(settings.peer_timeout_ns == 120'000'000'000);
}

TEST(each_row_has_one_default_and_accepts_its_own_range) {
  for (const Setting& setting : setting_table()) {
    ck_assert(setting.preset.empty() != setting.automatic.empty());
    for (const std::string_view value : setting.range)
      ck_assert(parse_settings({{std::string(setting.name), std::string(value)}}).warnings.empty());
  }
}

TEST(sizes_and_times_take_units_in_either_case) {
  for (const char* size : {"524288", "512k", "512 KB", "512KiB", "0.5M"})
    ck_assert_msg(parse_settings({{"BRAID_CHUNK_SIZE", size}}).chunk_bytes == 524288, "%s", size);
  for (const char* time : {"90s", "90000MS", "1.5m", "1.5 min", "0.025h"})
    ck_assert_msg(parse_settings({{"BRAID_PEER_TIMEOUT", time}}).peer_timeout_ns == 90'000'000'000, "%s", time);
}

TEST(blanks_quotes_and_carriage_return_are_dropped) {
  for (const char* value : {" 4 ", "4\r", "\"4\"", "' 4'\r"})
    ck_assert_msg(parse_settings({{"BRAID_PATHS", value}}).paths == 4, "%s", value);
}

TEST(choice_is_stored_in_the_table_s_spelling) {
  expect_text(parse_settings({{"BRAID_MOVER", "Tagged"}}).mover, "tagged");
  expect_text(parse_settings({{"NCCL_SOCKET_FAMILY", "af_inet6"}}).socket_family, "AF_INET6");
}

TEST(bad_value_is_refused_with_what_is_accepted) {
  for (const std::string value :
       {"0", "9999", "-1", "2.5", "4k", "four", "nan", "inf", "1e1", "0x", "0x4.5", "4,4", "\"4"})
    expect_part(refusal("BRAID_PATHS", value), "BRAID_PATHS=" + value + " is not valid; set it to a whole number");
  expect_part(refusal("BRAID_PEER_TIMEOUT", "120"), "a time with its unit");
  expect_part(refusal("BRAID_CHUNK_SIZE", "1s"), "a size from");
  expect_part(refusal("BRAID_MOVER", "writ"), "one of write, tagged");
  ck_assert_uint_lt(refusal("BRAID_PATHS", std::string(5000, '9')).size(), 200);
}

TEST(no_value_of_another_program_s_setting_is_refused) {
  for (const Setting& setting : setting_table()) {
    for (const char* value : {"-7", "1e9", "4096000000000", "99999999999999999999", "true", "0x", "1,2", "\xff"})
      if (!setting.ours()) ck_assert_uint_le(parse_settings({{std::string(setting.name), value}}).warnings.size(), 1);
  }
}

TEST(odd_number_of_nccl_s_means_what_it_does_to_nccl) {
  struct Case {
    const char* name;
    const char* given;
    std::optional<uint64_t> Settings::*field;
    std::optional<uint64_t> meant;
  };
  for (const Case& each : {Case{"NCCL_IB_RETRY_CNT", "13", &Settings::ib_retries, 7},
                           {"NCCL_IB_TIMEOUT", "50", &Settings::ib_timeout, 0},
                           {"NCCL_IB_TIMEOUT", "22s", &Settings::ib_timeout, 22},
                           {"NCCL_IB_TC", "362", &Settings::ib_class, 106},
                           {"NCCL_IB_DISABLE", "2", &Settings::ib_disable, 1},
                           {"NCCL_IB_DISABLE", "true", &Settings::ib_disable, 0},
                           {"NCCL_IB_PCI_RELAXED_ORDERING", "3", &Settings::ib_relaxed, 0},
                           {"NCCL_IB_QPS_PER_CONNECTION", "0", &Settings::ib_paths, {}},
                           {"NCCL_IB_GID_INDEX", "-2", &Settings::ib_gid_index, {}}}) {
    const Settings settings = parse_settings({{each.name, each.given}});
    ck_assert_msg(settings.*each.field == each.meant && settings.warnings.size() == 1, "%s=%s", each.name, each.given);
  }
  const Settings octal = parse_settings({{"NCCL_IB_TIMEOUT", "020"}});
  ck_assert(octal.ib_timeout == 16 && octal.warnings.empty());
}

TEST(only_a_setting_of_an_rdma_network_is_a_sign_of_one) {
  for (const auto& [name, value] : Environment{{"NCCL_IB_HCA", "mlx5"},
                                               {"NCCL_IB_GID_INDEX", "3"},
                                               {"FI_PROVIDER", "shm,EFA"},
                                               {"FI_CXI_RX_MATCH_MODE", "hybrid"},
                                               {"SLINGSHOT_VNIS", "7"}})
    expect_text(parse_settings({{name, value}}).sign_of_rdma, name);
  for (const Environment& harmless :
       {Environment{{"NCCL_IB_HCA", "^mlx5_2"}, {"NCCL_IB_TIMEOUT", "22"}, {"FI_PROVIDER", "^verbs,efa"}},
        Environment{{"NCCL_IB_HCA", "mlx5"}, {"NCCL_IB_DISABLE", "1"}}})
    expect_text(parse_settings(harmless).sign_of_rdma, "");
}

TEST(misspelt_name_gets_the_nearest_real_one) {
  for (const char* name : {"BRAID_PATH", "braid_paths", "BRAID_PATHS ", "export BRAID_PATHS", "\uFEFFBRAID_PATHS"}) {
    const auto warnings = misspelt_settings({{name, "4"}});
    ck_assert_msg(warnings.size() == 1, "%s", name);
    expect_part(warnings[0], "did you mean BRAID_PATHS?");
  }
}

TEST(real_names_foreign_names_and_comments_get_no_warning) {
  for (const char* name : {"BRAID_PATHS", "MY_BRAID_HOME", "UPBRAID_X", "PATH", "#BRAID_PATHS", "  # BRAID_PATHS"})
    ck_assert_msg(misspelt_settings({{name, "4"}}).empty(), "%s", name);
}

}  // namespace
}  // namespace braid::test
