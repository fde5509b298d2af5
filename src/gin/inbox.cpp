#include "gin/inbox.h"

namespace braid::gin {

bool Inbox::step() {
  bool any = listen();
  any |= take_command();
  any |= post();
  any |= land();
  any |= retire();
  if (!any && arrivals_.empty()) reach_.outbox.check_gets(commands_);
  return any;
}

void Inbox::reject(const char* what) const {
  throw Error(Fault::remote, "{}: {} breaks the one-sided protocol; report this as a bug", commands_.name(), what);
}

bool Inbox::listen() {
  if (standing_.size() + leaves_ == kStandingReceives || commands_.spent()) return false;
  const Receiver::Posted posted{bytes_of(ring_[(taken_ + standing_.size()) % ring_.size()]), 0, &region_};
  Request* request = commands_.receive({&posted, 1});
  if (request != nullptr) standing_.push(request);
  return request != nullptr;
}

bool Inbox::take_command() {
  int size = 0;
  if (standing_.empty() || arrivals_.full() || !commands_.finish(*standing_.front(), &size)) return false;
  standing_.pop();
  const Command& command = ring_[taken_++ % ring_.size()];
  if (size != sizeof command || command.kind > Command::Kind::leave || command.length > kPieceBytes)
    reject("a command");
  if (command.kind == Command::Kind::loss)
    reach_.loss = reach_.loss.value_or(static_cast<uint32_t>(command.amount));
  else if (command.kind != Command::Kind::leave)
    arrivals_.push({.command = command});
  else if (leaves_++ == 0)
    reach_.outbox.leave();
  return true;
}

bool Inbox::post() {
  if (posted_ == arrivals_.size()) return false;
  Arrival& arrival = arrivals_[posted_];
  if (const Command& command = arrival.command; command.length > 0) {
    Window* window = reach_.windows.find(command.place, command.length, commands_);
    if (window == nullptr) return false;
    Receiver::Posted posted{window->memory.subspan(command.place.offset, command.length), 0, window->target.get()};
    Stage* stage = window->incoming;
    Stage::Slot* slot = stage != nullptr ? stage->next() : nullptr;
    if (stage != nullptr && slot == nullptr) return false;
    if (stage != nullptr) posted = {{slot->memory, command.length}, 0, stage->region()};
    arrival.request = payloads_.receive({&posted, 1});
    if (arrival.request == nullptr) return false;
    if (stage != nullptr) stage->take();
    arrival.slot = slot;
    arrival.window = window;
    ++window->users;
  }
  ++posted_;
  return true;
}

bool Inbox::land() {
  if (landed_ == posted_) return false;
  Arrival& arrival = arrivals_[landed_];
  if (const Window* window = arrival.window) {
    int size = 0;
    if (!payloads_.finish(*arrival.request, &size)) {
      payloads_.raise_failure(*arrival.request);
      return false;
    }
    if (static_cast<uint32_t>(size) != arrival.command.length) reject("a payload");
    arrival.request = nullptr;
    std::byte* place = &window->memory[arrival.command.place.offset];
    if (arrival.slot != nullptr)
      window->incoming->copy(*arrival.slot, place, arrival.slot->memory, arrival.command.length);
    else if (window->bridge != nullptr)
      arrival.request = &payloads_.flush(*window->target, place);
  }
  ++landed_;
  return true;
}

bool Inbox::retire() {
  if (landed_ == 0) return false;
  Arrival& arrival = arrivals_.front();
  if (arrival.window != nullptr) {
    if (arrival.slot != nullptr && !arrival.slot->copied.over()) return false;
    if (arrival.request != nullptr && !payloads_.finish(*arrival.request, nullptr)) return false;
    if (arrival.slot != nullptr) arrival.window->incoming->give_back(*arrival.slot);
    --std::exchange(arrival.window, nullptr)->users;
  }
  if (!conclude(arrival.command)) return false;
  arrivals_.pop();
  --posted_;
  --landed_;
  return true;
}

bool Inbox::conclude(const Command& command) {
  if (command.kind == Command::Kind::answer) {
    if (command.last != 0 && !reach_.outbox.on_answered()) reject("an answer");
    return true;
  }
  if (command.kind == Command::Kind::get) {
    if (command.amount == 0) return reach_.outbox.answer(command, nullptr);
    Window* source = reach_.windows.find(command.place, command.amount, commands_);
    return source != nullptr && reach_.outbox.answer(command, source);
  }
  if (command.then.window == 0) return true;
  Window* window = reach_.windows.find(command.then, sizeof(uint64_t), commands_);
  if (window == nullptr) return false;
  if (reinterpret_cast<uintptr_t>(&window->memory[command.then.offset]) % sizeof(uint64_t) != 0)
    throw Error(Fault::usage,
                "{}: the signal at offset {} of window {} is not aligned; put it at a multiple of 8 bytes",
                commands_.name(), command.then.offset, command.then.window);
  return reach_.signals.add(*window, command.then.offset, command.amount);
}

}  // namespace braid::gin
