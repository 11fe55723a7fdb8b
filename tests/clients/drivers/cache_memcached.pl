# Takes Cache::Memcached through the tour in test_other_languages.py.

use strict;
use warnings;
use Cache::Memcached;

sub report { print "$_[0]: $_[1]\n" }
sub report_truth { report($_[0], $_[1] ? 'true' : 'false') }

my $address = join ':', @ARGV;
my $cache = Cache::Memcached->new({servers => [$address]});

report 'greeting', $cache->get('greeting');
report_truth 'miss', !defined $cache->get('absent');
report_truth 'add', $cache->add('word', 'first');
report_truth 'add again', $cache->add('word', 'second');
report_truth 'replace', $cache->replace('word', 'b', 1000);

$cache->set('one', '1');
$cache->set('two', '2');
my $hits = $cache->get_multi('one', 'absent', 'two');
report 'multi-get', join ',', sort values %$hits;
report 'increment', $cache->incr('one', 99);
report 'decrement', $cache->decr('one', 58);
report_truth 'delete', $cache->delete('two');
report_truth 'delete again', $cache->delete('two');

my $large = join '', map { chr rand 256 } 1 .. 500_000;
$cache->set('large', $large);
report_truth 'large value', $cache->get('large') eq $large;
report 'stats', $cache->stats->{hosts}{$address}{misc}{version};
$cache->set('farewell', 'goodbye');
