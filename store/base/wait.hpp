#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "store/base/clock.hpp"

// The one way in which a client's command waits, whatever for.

namespace cuckood::store {

// Asks for the command to be given another turn. Any thread may call it, under any lock.
using Waker = std::function<void()>;

// Nothing if the command can go on. Otherwise its Waker is called when it is worth asking again,
// and this is the tick at which to ask in any case.
using Wait = std::optional<Tick>;
inline constexpr Wait kUntilWoken = kNeverTick;

// Wakes all who wait for one thing. They must listen before they look whether it has happened.
// Thread-safe.
class Signal {
 public:
  // `wake` is never called once this has gone.
  class Listener {
   public:
    Listener(Signal& signal, Waker wake) : signal_{signal} {
      const std::scoped_lock lock{signal.mutex_};
      place_ = signal.wakers_.insert(signal.wakers_.end(), std::move(wake));
    }
    ~Listener() {
      const std::scoped_lock lock{signal_.mutex_};
      signal_.wakers_.erase(place_);
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

   private:
    Signal& signal_;
    std::list<Waker>::iterator place_;
  };

  void notify() {
    const std::scoped_lock lock{mutex_};
    for (const Waker& wake : wakers_) wake();
  }

 private:
  std::mutex mutex_;
  std::list<Waker> wakers_;
};

}  // namespace cuckood::store
