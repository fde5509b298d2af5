// A team without MPI: each rank has one TCP connection to rank 0. There is no thread, so the process may go on forking.
#pragma once

#include <deque>
#include <map>

#include "base/poller.h"
#include "cli/team/roster.h"
#include "cli/team/team.h"

namespace braid::cli {

class SocketTeam final : public Team {
 public:
  /// Returns at rank 0 once all have joined, or the roster's wait is over. Its port is closed from then on.
  /// `purpose` is the subcommand.
  SocketTeam(Roster roster, const std::string& purpose);

  Place place() const override { return {roster_.rank, roster_.ranks}; }
  std::map<int, Absentee> absentees() const override { return absentees_; }
  void send(const Envelope& letter) override;
  std::optional<Envelope> receive(Time deadline) override;
  void finish() override {}
  void abort(int status) override;

  /// Rank 0's end of the connection with that rank, in numbers.
  Endpoint meeting_point(int rank) const;

 private:
  static constexpr int kStranger = -1;

  struct Link {
    Channel channel;
    int rank = kStranger;
    std::string unread;
  };

  void join();
  void gather();
  void accept_all(const Channel& listener);
  /// Takes in the first letter of a stranger, and answers it. Returns whether the stranger is now a rank.
  bool admit(Link& link, const std::string& hello);
  std::string hello() const;
  void add(Channel channel, int rank);
  void read_from(int socket);
  void drop(int socket);

  Roster roster_;
  std::string title_;
  Poller poller_;
  std::map<int, Link> links_;   ///< By socket.
  std::map<int, int> sockets_;  ///< By rank.
  std::deque<Envelope> arrived_;
  std::map<int, Absentee> absentees_;
};

}  // namespace braid::cli
