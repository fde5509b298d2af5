#include "control/codec.h"

#include "suite.h"

namespace braid {
namespace {

/// No double can hold it.
constexpr uint64_t kBig = UINT64_MAX - 2;

template <class Body>
Body round_trip(const Body& body) {
  const std::string line = control::encode({kBig, 2, 3, body});
  const ControlPacket packet = control::decode(line).value_or(ControlPacket());
  ck_assert(packet.session == kBig && packet.number == 2 && packet.received == 3);
  const Body* got = packet.message ? std::get_if<Body>(&*packet.message) : nullptr;
  ck_assert(got != nullptr);
  return got != nullptr ? *got : Body();
}

TEST(messages_about_connections_keep_every_field) {
  const auto [who, addresses, earlier_peers] =
      round_trip(message::Hello{{kBig, "h", "d", "b", Mover::tagged, 9, {{"n", {1, 2}, 64}}, 5}, {{{3}, 80}}, 17});
  ck_assert_uint_eq(earlier_peers, 17);
  ck_assert(who.standbys == 5 && addresses.at(0).ip == IpAddress{3} && addresses.at(0).port == 80);
  ck_assert(who.id == kBig && who.name() == "h/d" && who.backend == "b" && who.mover == Mover::tagged);
  ck_assert(who.chunk_bytes == 9 && who.nics.size() == 1 && who.rank == -1);
  ck_assert((who.nics[0].name == "n" && who.nics[0].ip == IpAddress{1, 2} && who.nics[0].prefix == 64));

  const auto connect = round_trip(message::Connect{kBig, 2});
  ck_assert(connect.token == kBig && connect.sender == 2);
  const auto accept = round_trip(message::Accept{1, kBig});
  ck_assert(accept.sender == 1 && accept.receiver == kBig);
  const auto close = round_trip(message::Close{1, "two\nlines", kBig, 4, 5, {{6, 7, Ledger{8}, 9}}});
  ck_assert(close.received == 5 && close.delivered.at(0).receive == 6 && close.delivered.at(0).size == 9);
  ck_assert(close.connection == 1 && close.cause == "two\nlines" && close.frames == kBig && close.completed == 4);
}

TEST(messages_about_paths_keep_every_field) {
  const PathAddress address{0, '\n', 255};
  const auto offer = round_trip(message::RailEnd{4, kBig, address});
  ck_assert(offer.rail == 4 && offer.epoch == kBig && offer.address == address);
  const auto fence = round_trip(message::Fence{1, 3, {{2, address}}, kBig});
  ck_assert(fence.posted == kBig && fence.paths_per_rail == 3 && fence.epoch == 1 && fence.paths.at(0).rail == 2 &&
            fence.paths.at(0).address == address);
  ck_assert(round_trip(message::PathsLost{kBig}).epoch == kBig);

  const message::ConnectionLedger sent{1, 2, {{3, 4, Ledger::full(), 5}}};
  const auto fenced = round_trip(message::Fenced{6, {address}, {sent}});
  const auto resume = round_trip(message::Resume{7, {sent}});
  ck_assert(fenced.epoch == 6 && fenced.addresses.at(0) == address && resume.epoch == 7);
  for (const message::ConnectionLedger& got : {fenced.ledgers.at(0), resume.delivered.at(0)}) {
    const message::BufferLedger& buffer = got.buffers.at(0);
    ck_assert(got.connection == 1 && got.next_receive == 2 && buffer.receive == 3 && buffer.buffer == 4);
    ck_assert(buffer.chunks.is_full() && buffer.size == 5);
  }
}

TEST(ping_and_bare_acknowledgement_stay_apart) {
  round_trip(message::Ping{});
  round_trip(message::Leave{});
  const ControlPacket bare = control::decode(control::encode({1, 0, kBig})).value_or(ControlPacket());
  ck_assert(bare.received == kBig && !bare.message);
}

TEST(cause_that_is_not_utf8_still_travels) {
  ck_assert(round_trip(message::Close{.cause = "bad \xff name"}).cause.ends_with(" name"));
}

TEST(malformed_line_is_no_message) {
  for (const char* line : {"", "GET / HTTP/1.1", "[]", "[1]", "[1,2,9e32]", "[1,2,3,1]", "[1,2,3,99]", "[1,2,3,1,{}]",
                           R"([1,2,3,1,"x",1])", "[1,2,3,1,[4,5]]", "[1,2,3,1,4,5,6]", "[1,2,-3]",
                           "[1,2,3,7,1,18446744073709551615]", "[1,2,3]4"})
    ck_assert_msg(!control::decode(line), "%s", line);
}

}  // namespace
}  // namespace braid
