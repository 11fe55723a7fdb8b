<?php
// Takes PHP's memcached extension through the tour in test_other_languages.py.

function report(string $step, mixed $outcome): void
{
    echo $step, ': ', is_bool($outcome) ? var_export($outcome, true) : $outcome, "\n";
}

[, $host, $port] = $argv;
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, in_array('binary', $argv));
$cache->addServer($host, (int) $port);

report('version', current($cache->getVersion()));
report('greeting', $cache->get('greeting'));
report('miss', $cache->get('absent') === false && $cache->getResultCode() === Memcached::RES_NOTFOUND);
report('add', $cache->add('word', 'first'));
report('add again', $cache->add('word', 'second'));
report('replace', $cache->replace('word', 'b'));

$token = $cache->get('word', null, Memcached::GET_EXTENDED)['cas'];
report('cas', $cache->cas($token, 'word', 'swapped'));
report('cas again', $cache->cas($token, 'word', 'late'));
report('touch', $cache->touch('word', 1000));

$cache->setMulti(['one' => '1', 'two' => '2']);
report('multi-get', implode(',', $cache->getMulti(['one', 'absent', 'two'])));
report('increment', $cache->increment('one', 99));
report('decrement', $cache->decrement('one', 58));
report('delete', $cache->delete('two'));
report('delete again', $cache->delete('two'));

$large = random_bytes(500000);
report('large value', $cache->set('large', $large) && $cache->get('large') === $large);
report('stats', current($cache->getStats())['version']);
$cache->set('farewell', 'goodbye');
