# Takes Dalli through the tour in test_other_languages.py.

require 'dalli'

def report(step, outcome)
  puts "#{step}: #{outcome}"
end

cache = Dalli::Client.new(ARGV.join(':'))

report 'version', cache.version.values.first
report 'greeting', cache.get('greeting')
report 'miss', cache.get('absent').nil?
report 'add', !!cache.add('word', 'first')
report 'add again', !!cache.add('word', 'second')
report 'replace', !!cache.replace('word', 'b')

_, token = cache.get_cas('word')
report 'cas', !!cache.set_cas('word', 'swapped', token)
report 'cas again', !!cache.set_cas('word', 'late', token)
report 'touch', cache.touch('word', 1000)

# Inside this block Dalli sends the quiet opcodes.
cache.multi do
  cache.set('one', '1', 0, raw: true)
  cache.set('two', '2', 0, raw: true)
end
report 'multi-get', cache.get_multi('one', 'absent', 'two').values.join(',')
report 'increment', cache.incr('one', 99)
report 'decrement', cache.decr('one', 58)
report 'delete', !!cache.delete('two')
report 'delete again', !!cache.delete('two')

large = Random.bytes(500_000)
cache.set('a key with spaces', large)
report 'large value', cache.get('a key with spaces') == large
report 'stats', cache.stats.values.first['version']
cache.set('farewell', 'goodbye', 0, raw: true)
