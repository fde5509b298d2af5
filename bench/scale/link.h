#pragma once

#include <cstring>
#include <optional>

#include "cli/driver/comm.h"
#include "cli/driver/outcome.h"

namespace braid::scale {

/// One end of the two connections between the hub and a peer. In each round a message goes each way.
class Link {
 public:
  /// Touches its buffers, so that they do not count as the plugin's memory.
  Link(size_t link_id, size_t bytes) : id(link_id), out_(bytes), in_(bytes) {
    cli::fill_pattern(out_.bytes(), id);
    cli::poison(in_.bytes());
  }

  const cli::Handle& listen(cli::Context& context) {
    context_ = &context;
    return listener_.emplace(context, 0).handle;
  }

  /// Returns whether both connections are there.
  bool connect(const cli::Handle& theirs) {
    if (!listener_) return true;
    if (!dialer_) dialer_.emplace(*context_, 0, theirs);
    if (!comms_.send) comms_.send = dialer_->try_connect();
    if (!comms_.receive) comms_.receive = listener_->try_accept();
    if (!comms_.send || !comms_.receive) return false;
    listener_.reset();
    source_.emplace(*comms_.send, out_.bytes());
    target_.emplace(*comms_.receive, in_.bytes());
    return true;
  }

  /// A message is the link's pattern, under a first word that counts the rounds and marks the last.
  void begin_round(bool last) {
    const uint64_t word = 2 * ++round_ + (last ? 1 : 0);
    std::memcpy(out_.bytes().data(), &word, sizeof word);
    sent_ = received_ = false;
  }

  /// Returns whether the round is over.
  bool step() {
    if (!received_) receive();
    if (!sent_ && send_ == nullptr) send_ = comms_.send->isend(source_->part(out_.bytes()));
    if (send_ != nullptr && (sent_ = comms_.send->test(send_, {}))) send_ = nullptr;
    return sent_ && received_;
  }

  bool got_last() const { return got_last_; }

  void close() {
    source_.reset();
    target_.reset();
    comms_ = {};
  }

  const size_t id;

 private:
  void receive() {
    const cli::Part part = target_->part(in_.bytes());
    if (receive_ == nullptr) receive_ = comms_.receive->irecv({&part, 1});
    int size = 0;
    if (receive_ == nullptr || !comms_.receive->test(receive_, {&size, 1})) return;
    uint64_t word = 0;
    std::memcpy(&word, in_.bytes().data(), sizeof word);
    cli::require(
        static_cast<size_t>(size) == part.size && word / 2 == round_ && !cli::first_wrong(in_.bytes(), id, sizeof word),
        "the message of round {} on link {} is wrong", round_, id);
    std::memset(in_.bytes().data(), 0, part.size);
    got_last_ = word % 2 == 1;
    receive_ = nullptr;
    received_ = true;
  }

  cli::Pages out_;
  cli::Pages in_;
  cli::Context* context_ = nullptr;
  std::optional<cli::Listener> listener_;
  std::optional<cli::Dialer> dialer_;
  cli::CommPair comms_;
  std::optional<cli::Registration> source_;
  std::optional<cli::Registration> target_;
  uint64_t round_ = 0;
  void* send_ = nullptr;
  void* receive_ = nullptr;
  bool sent_ = false;
  bool received_ = false;
  bool got_last_ = false;
};

}  // namespace braid::scale
