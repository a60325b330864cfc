# Turns a tool's --help into roff. An indented line is an entry: a term, two or more spaces, and what it means.

function escaped(text,    at, letter, result) {
    for (at = 1; at <= length(text); at++) {
        letter = substr(text, at, 1)
        result = result (letter == "\\" ? "\\e" : letter == "-" ? "\\-" : letter == "'" ? "\\(aq" : letter)
    }
    return "\\&" result
}

BEGIN {
    print ".TH " toupper(tool) " 1 \"\" \"libucomm " version "\"\n.nh\n.ad l"
    print ".SH NAME\n" tool " \\- " summary "\n.SH SYNOPSIS"
}

NR == 1 { sub(/^Usage:/, "      ") }

/^$/ {
    if (!paragraphs++) print ".SH DESCRIPTION"
    follows_gap = 1
    next
}

/^[^ ].*:$/ { print ".SS " escaped(substr($0, 1, length($0) - 1)); next }

/^[^ ]/ { print (follows_gap ? ".PP\n" : "") escaped($0); follows_gap = 0; next }

{
    follows_gap = 1
    indent = match($0, /[^ ]/) - 1
    entry = substr($0, indent + 1)
    gap = match(entry, /  +/)
    if (indent > 8) {
        print escaped(entry) # the entry before goes on
    } else {
        is_nested = paragraphs && indent > 2
        print (is_nested ? ".RS\n" : "") ".TP\n\\fB" escaped(gap ? substr(entry, 1, gap - 1) : entry) "\\fR"
        if (gap) print escaped(substr(entry, gap + RLENGTH))
        if (is_nested) print ".RE"
    }
}

END { print ".SH SEE ALSO\n.BR " see_also " (1)" }
