// Takes spymemcached through the tour in test_other_languages.py.

import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.TreeMap;
import net.spy.memcached.BinaryConnectionFactory;
import net.spy.memcached.CASResponse;
import net.spy.memcached.DefaultConnectionFactory;
import net.spy.memcached.MemcachedClient;

public class Spymemcached {
  public static void main(String[] arguments) throws Exception {
    var address = new InetSocketAddress(arguments[0], Integer.parseInt(arguments[1]));
    var binary = List.of(arguments).contains("binary");
    var factory = binary ? new BinaryConnectionFactory() : new DefaultConnectionFactory();
    var cache = new MemcachedClient(factory, List.of(address));
    try {
      tour(cache, address);
    } finally {
      cache.shutdown();
    }
  }

  static void report(String step, Object outcome) {
    System.out.println(step + ": " + outcome);
  }

  static void tour(MemcachedClient cache, InetSocketAddress address) throws Exception {
    report("version", cache.getVersions().get(address));
    report("greeting", cache.get("greeting"));
    report("miss", cache.get("absent") == null);
    report("add", cache.add("word", 0, "first").get());
    report("add again", cache.add("word", 0, "second").get());
    report("replace", cache.replace("word", 0, "b").get());

    var token = cache.gets("word").getCas();
    report("cas", cache.cas("word", token, "swapped") == CASResponse.OK);
    report("cas again", cache.cas("word", token, "late") == CASResponse.OK);
    report("touch", cache.touch("word", 1000).get());

    cache.set("one", 0, "1");
    cache.set("two", 0, "2");
    var hits = new TreeMap<>(cache.getBulk("one", "absent", "two"));
    report("multi-get", String.join(",", hits.values().toArray(String[]::new)));
    report("increment", cache.incr("one", 99));
    report("decrement", cache.decr("one", 58));
    report("delete", cache.delete("two").get());
    report("delete again", cache.delete("two").get());

    var large = new byte[500_000];
    new Random().nextBytes(large);
    cache.set("large", 0, large);
    report("large value", Arrays.equals(large, (byte[]) cache.get("large")));
    report("stats", cache.getStats().get(address).get("version"));
    cache.set("farewell", 0, "goodbye").get();
  }
}
