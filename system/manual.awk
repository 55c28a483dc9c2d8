# Fills in a man page from what the program says of itself, so that the two cannot differ.
#     awk -v ibid=PROGRAM -f manual.awk PAGE.in
# The line @commands@ becomes `ibid --help`, @keys@ `ibid keys`, and @plugins@ `ibid plugins NAME` for each plugin.

# Runs the program, and returns how many lines it put in `lines`.
function ask(arguments, lines,    command, count, line) {
    command = ibid " " arguments
    while ((command | getline line) > 0)
        lines[++count] = line
    if (close(command) != 0 || !count) {
        print "manual.awk: " command " failed" >"/dev/stderr"
        exit 1
    }
    return count
}

# No replacement has two backslashes in a row, since gawk would keep both and mawk only one.
function roff(text) {
    sub(/^ +/, "", text)
    gsub(/\\/, "&e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function capital(text) {
    sub(/^ +/, "", text)
    return toupper(substr(text, 1, 1)) substr(text, 2)
}

function indent_of(line) {
    return match(line, /[^ ]/) - 1
}

# A usage is indented by 2, its summary by 6, and the rest of a long usage by more.
function commands(    lines, count, i, indent, in_usage) {
    count = ask("--help", lines)
    for (i = 1; i <= count; i++) {
        indent = indent_of(lines[i])
        if (indent == 2)
            print in_usage ? ".br" : ".PP"
        if (indent == 6)
            print ".RS\n" roff(lines[i]) ".\n.RE"
        else if (indent > 0)
            print "\\fB" roff(lines[i]) "\\fR"
        in_usage = indent > 0 && indent != 6
    }
}

# An option's help is indented by 4 more than it, and the options of its group by 2 more.
function options(lines, first, count, heading,    i, indent, depth, path, name, colon, level) {
    for (i = first; i <= count; i++) {
        indent = indent_of(lines[i])
        if (indent == 0 && lines[i] != "Options:") {
            print heading "\n" roff(lines[i])
        } else if (depth && indent == 2 * depth + 4) {
            print roff(capital(lines[i])) "."
        } else if (indent > 0) {
            depth = indent / 2
            colon = index(lines[i], ":")
            path[depth] = substr(lines[i], indent + 1, colon - indent - 1)
            name = path[1]
            for (level = 2; level <= depth; level++)
                name = name "." path[level]
            print ".TP\n\\fB" name "\\fR: " roff(substr(lines[i], colon + 1))
        }
    }
}

function keys(    lines, count) {
    count = ask("keys", lines)
    options(lines, 1, count, ".SS")
}

function plugins(    list, count, i, words, lines) {
    count = ask("plugins", list)
    for (i = 1; i <= count; i++) {
        split(list[i], words)
        sub(/^[^ ]+ +[^ ]+ */, "", list[i])
        print ".SS " words[1] " (" words[2] ")\n" roff(capital(list[i])) "."
        options(lines, 2, ask("plugins " words[1], lines), ".PP")
    }
}

$0 == "@commands@" { commands(); next }
$0 == "@keys@"     { keys(); next }
$0 == "@plugins@"  { plugins(); next }
                   { print }
