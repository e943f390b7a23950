#!/bin/sh
# Usage: make-man-page.sh PROGRAM FRAME VERSION
# Prints FRAME, a man page, with the --help of PROGRAM and of each of its commands in place of the line `.\" HELP`.
set -eu
program=$1 frame=$2 version=$3
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(stat -c %Y "$frame")}" +%F)

# to_roff [COMMAND]
to_roff() {
    help=$("$program" "$@" --help)
    printf '%s\n' "$help" | sed 's/\\/\\e/g; s/-/\\-/g; s/`/\\(ga/g' | awk -v command="${1-}" '
        function enter(next_part) {
            if (part == "literal" && next_part != part) print ".fi"
            if (next_part == "literal" && next_part != part) print ".nf"
            part = next_part
        }
        NR == 1 {
            print command ? ".SS " command : ".SH SYNOPSIS"
            sub(/^Usage: /, "")
            print "\\fB" $0 "\\fR"
            part = "usage"
            next
        }
        part == "usage" && NF { sub(/^ +/, ""); print ".br\n\\fB" $0 "\\fR"; next }
        !NF {
            if (part == "usage" && !command) print ".SH DESCRIPTION"
            enter("break")
            next
        }
        /^Options:$/ { if (!command) print ".SH OPTIONS"; next }
        /^ +\\-/ || (!command && /^  [a-z]/) {
            enter("list")
            sub(/^ +/, "")
            # An option and its value in capitals, or a command; and then what it does.
            if (!match($0, /^(\\-[^ ]*, )?\\-[^ ]*( [^ a-z]+( |$))?/)) match($0, /^[^ ]+/)
            term = substr($0, 1, RLENGTH); rest = substr($0, RLENGTH + 1)
            sub(/ +$/, "", term); sub(/^ +/, "", rest)
            print ".TP\n\\fB" term "\\fR\n\\&" rest
            next
        }
        {
            if (part == "break") print ".PP"
            enter(/^ / ? "literal" : "text")
            print "\\&" $0
        }
        END { enter("") }'
}

sed "s/@VERSION@/$version/; s/@DATE@/$date/; /^\.\\\\\" HELP\$/,\$d" "$frame"
to_roff
commands=$("$program" --help | awk '/^  [a-z]/ { print $1 }')
[ -z "$commands" ] || echo .SH COMMANDS
for command in $commands; do
    to_roff "$command"
done
sed '1,/^\.\\" HELP$/d' "$frame"
