<?php
// Answers with its pid. A request for /report leaks 40 MiB outside PHP's own heap, as an extension
// might, so memory_limit does not see it and the end of the request does not free it.
if ($_SERVER['REQUEST_URI'] === '/report') {
    $size = 40 << 20;
    FFI::memset(FFI::new("char[$size]", false, true), 1, $size);
}
echo getmypid(), "\n";
