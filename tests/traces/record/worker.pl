# A worker for record.py on Perl's reference counting.
use strict;
use warnings;

my (@kept, @held);
sub object { return { body => 'x' x (700 + int rand 200) } }

while (<STDIN>) {
    my ($keep, $hold, $churn) = split;
    my @garbage = map { object() } 1 .. $churn;
    push @kept, object() for 1 .. $keep;
    push @held, object() while @held < $hold;
    splice @held, 0, @held - $hold;
}
