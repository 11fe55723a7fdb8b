"""Measures cuckood beside memcached and Pogocache, with cuckoo-bench as the load."""
