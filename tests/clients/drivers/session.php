<?php
// One web request: counts a visit in the session that it is given, and can then end that session.

[, $address, $id] = $argv;
ini_set('session.save_handler', 'memcached');
session_save_path($address);
session_id($id);
session_start() or exit(1);

$visits = $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
in_array('destroy', $argv) ? session_destroy() : session_write_close();
echo $visits;
