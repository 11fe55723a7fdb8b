// Takes memjs through the tour in test_other_languages.py.

const { randomBytes } = require("node:crypto");
const { Client } = require("memjs");

const report = (step, outcome) => console.log(`${step}: ${outcome}`);

async function tour(cache) {
  const read = async (key) => (await cache.get(key)).value;

  report("greeting", await read("greeting"));
  report("miss", (await read("absent")) === null);
  report("add", await cache.add("word", "first", {}));
  report("add again", await cache.add("word", "second", {}));
  report("replace", await cache.replace("word", "b", {}));
  report("touch", await cache.touch("word", 1000));

  await Promise.all([cache.set("one", "1", {}), cache.set("two", "2", {})]);
  report("multi-get", (await Promise.all(["one", "absent", "two"].map(read))).filter(Boolean));
  report("increment", (await cache.increment("one", 99, {})).value);
  report("decrement", (await cache.decrement("one", 58, {})).value);
  report("delete", await cache.delete("two"));
  report("delete again", await cache.delete("two"));

  const large = randomBytes(500000);
  await cache.set("large", large, {});
  report("large value", large.equals(await read("large")));
  const stats = await new Promise((done) => cache.stats((_error, _server, all) => done(all)));
  report("stats", stats.version);
  await cache.set("farewell", "goodbye", {});
}

const cache = Client.create(process.argv.slice(2).join(":"));
tour(cache).finally(() => cache.close());
