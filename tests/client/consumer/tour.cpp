// Makes every call of the installed library against a real server, and prints what came of each.
#include <cuckood/client.hpp>
#include <iostream>

int main(int /*argc*/, char** argv) {
  using namespace cuckood::client;
  using namespace std::chrono_literals;
  Client cache{argv[1], 20s};
  std::cout << std::boolalpha;
  const auto say = [](const char* what, const auto& answer) {
    std::cout << what << ": " << answer << std::endl;
  };

  say("set", cache.set("fruit", "pear", {.ttl = 24h * 40, .flags = 7}).status == Status::kOk);
  say("add refused", cache.add("fruit", "fig").status == Status::kNotStored);
  say("replace refused", cache.replace("nut", "fig").status == Status::kNotStored);
  say("joined", cache.append("fruit", "s") && cache.prepend("fruit", "s"));
  const auto fruit = cache.get("fruit");
  say("get", fruit->data + ' ' + std::to_string(fruit->flags));
  say("cas", cache.compare_and_set("fruit", "10", fruit->cas).status == Status::kOk);
  say("stale cas", cache.compare_and_set("fruit", "0", fruit->cas).status == Status::kChanged);
  say("increment", *cache.increment("fruit", 5));
  say("decrement", *cache.decrement("fruit", 99));
  say("too large", cache.set("big", std::string(2'000'000, 'x')).message);
  say("expired", cache.touch("fruit", -1s) && cache.remove("fruit").status == Status::kNotFound);

  // Far more than the kernel buffers, in both directions at once.
  Pipeline pipeline;
  std::vector<std::string> keys = {"absent"};
  for (int number = 0; number < 1000; ++number) {
    keys.push_back("key" + std::to_string(number));
    pipeline.set(keys.back(), std::string(20'000, 'v')).get(keys.back());
  }
  std::size_t bytes = 0;
  for (const auto& result : cache.run(pipeline)) bytes += result->data.size();
  say("pipelined bytes", bytes);
  say("get_many", cache.get_many(keys)->size());
  say("stats", cache.stats()->contains("get_hits"));
  say("prefix deleted", cache.delete_prefix("key9") && cache.get_many(keys)->size() == 889);
  say("looked inside", cache.curve() && cache.prefixes() && !cache.clients()->empty());
  say("watched",
      cache.watch({"evictions"}, {}, [] { return false; }) && cache.set_memory_limit(80));
  say("flushed", cache.flush() && cache.get("key1").status == Status::kNotFound);

  std::cin.get();  // The test restarts the server here.
  say("reconnected", cache.version().status == Status::kOk);
}
