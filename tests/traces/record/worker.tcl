# A worker for record.py on Tcl's allocator, which keeps what it has freed.
proc objects {count} {
    set made {}
    for {set i 0} {$i < $count} {incr i} { lappend made [string repeat x 950] }
    return $made
}

set kept {}
set held {}
while {[gets stdin line] >= 0} {
    lassign $line keep hold churn
    objects $churn
    lappend kept {*}[objects $keep]
    lappend held {*}[objects [expr {$hold - [llength $held]}]]
    if {[llength $held] > $hold} { set held [lrange $held 0 $hold-1] }
}
