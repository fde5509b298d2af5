#include "functional/failover/soak/churn.h"

#include <algorithm>

#include "functional/harness/rank.h"
#include "standin/fabric/dice.h"

namespace braid::test {
namespace {

constexpr size_t kConnectionsOfAPassingCommunicator = 12;

}  // namespace

Churn::Churn(Side side, cli::Net& net, Board& board, uint64_t seed)
    : side_(side), board_(board), seed_(seed), lasting_(net) {}

void Churn::step() {
  if (side_ == kEast && board_.admitting) admit();
  for (size_t index = 0; index < kSeats; ++index) {
    Board::Seat& seat = board_.seats[index];
    if (!calls_[index] && seat.closed[side_] < seat.begun) begin(index);
    if (!calls_[index]) continue;
    Call& call = *calls_[index];
    if (read_clock() - seat.moved.load() > kPatience) {
      fail_test(formatted("a connection hangs {}: {}",
                          call.talk ? formatted("after {} messages", call.talk->messages()) : "before it is made",
                          call.script.text()));
    }
    if (!call.talk) connect(seat, call);
    if (call.talk && converse(seat, call)) end(index);
  }
}

void Churn::admit() {
  const auto spent = [&] { return admitted_to_passing_ == kConnectionsOfAPassingCommunicator; };
  // Both ends have closed by then. To destroy a communicator any earlier may lose what a cut has held up.
  if (spent() && std::ranges::all_of(std::span(board_.seats).subspan(kLastingSeats), &Board::Seat::vacant)) {
    admitted_to_passing_ = 0;
    ++board_.renewals;
  }
  for (size_t index = 0; index < kSeats; ++index) {
    Board::Seat& seat = board_.seats[index];
    if (!seat.vacant() || (index >= kLastingSeats && spent())) continue;
    if (index >= kLastingSeats) ++admitted_to_passing_;
    seat.moved = read_clock();
    ++seat.begun;
  }
}

void Churn::begin(size_t seat) {
  const bool lasts = seat < kLastingSeats;
  if (!lasts && (!passing_ || renewals_ != board_.renewals)) {
    renewals_ = board_.renewals;
    passing_.emplace(lasting_.net);
  }
  const uint64_t number = board_.seats[seat].begun;
  const uint64_t seed = sim::Dice((seed_ << 32U) + number * kSeats + seat).next();
  calls_[seat] = std::make_unique<Call>(number, seed, lasts ? lasting_ : *passing_);
}

void Churn::connect(Board::Seat& seat, Call& call) const {
  const bool sends = side_ == call.script.sender;
  std::unique_ptr<cli::Comm> comm;
  if (sends) {
    if (seat.offered < call.number) return;
    if (!call.dialer) call.dialer.emplace(call.context, call.script.device, seat.handle);
    comm = call.dialer->try_connect();
  } else {
    if (!call.listener) {
      seat.handle = call.listener.emplace(call.context, call.script.device).handle;
      seat.offered = call.number;
    }
    comm = call.listener->try_accept();
  }
  if (!comm) return;
  call.listener.reset();
  call.talk.emplace(call.script, std::move(comm), sends);
  seat.connected[side_] = call.number;
  seat.moved = read_clock();
}

bool Churn::converse(Board::Seat& seat, Call& call) const {
  const Script& script = call.script;
  Talk& talk = *call.talk;
  const uint64_t before = talk.messages();
  if (const int result = talk.step()) {
    expect(result == BRAID_NCCL_REMOTE_ERROR && seat.aborted == call.number, "result {} after {} messages: {}", result,
           talk.messages(), script.text());
    return true;
  }
  if (talk.messages() > before) seat.moved = read_clock();
  if (script.quitter == side_ && talk.rounds_done() >= script.rounds_before_abort &&
      seat.connected[other(side_)] == call.number) {
    seat.aborted = call.number;
    ++board_.aborts;
    return true;
  }
  return talk.rounds_done() == script.rounds;
}

void Churn::end(size_t seat) {
  const Call& call = *calls_[seat];
  const uint64_t number = call.number;
  if (side_ != call.script.sender) {
    ++board_.connections;
    board_.messages += call.talk->messages();
    board_.bytes += call.talk->bytes();
  }
  calls_[seat].reset();
  board_.seats[seat].moved = read_clock();
  board_.seats[seat].closed[side_] = number;
}

}  // namespace braid::test
