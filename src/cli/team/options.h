#pragma once

#include "cli/options.h"
#include "cli/team/host_list.h"
#include "cli/team/roster.h"

namespace braid::cli {

inline void add_roster_options(CLI::App& command, RosterOptions& options) {
  CLI::Option* hosts =
      command.add_option("--hosts", options.hosts, "All hosts, such as gpu[01-16]; run the same command on each")
          ->type_name("LIST");
  CLI::Option* file =
      command.add_option("--hostfile", options.host_file, "The same from a file")->type_name("FILE")->excludes(hosts);
  command.add_option("--rendezvous", options.rendezvous, "The host of rank 0 (default: the first, or the launcher's)")
      ->type_name("HOST[:PORT]");
  command.add_option("--port", options.port, "The TCP port on which rank 0 waits for the others")
      ->check(between(1, 65535))
      ->type_name("N")
      ->default_str(std::to_string(RosterOptions::kUsualPort));
  command.add_option("--rank", options.rank, "This process's number, from 0 (default: the launcher's)")
      ->check(between(0, kMostRanks - 1))
      ->type_name("N");
  command.add_option("--ranks", options.ranks, "How many processes there are (default: the launcher's)")
      ->check(between(1, kMostRanks))
      ->type_name("N")
      ->excludes(hosts)
      ->excludes(file);
  command.add_option("--wait", options.wait_seconds, "How long the ranks wait for each other at the start")
      ->check(between(0.1, 86400))
      ->type_name("SECONDS")
      ->capture_default_str();
}

}  // namespace braid::cli
