# Given the names of Automake's .trs files, adds up the single tests in the logs beside them.

function number_after(label, line) {
    return match(line, label "=[0-9]+") ? substr(line, RSTART + length(label) + 1) + 0 : 0
}

{
    log_file = $0
    sub(/trs$/, "log", log_file)
    ran = bad = unrun = 0
    while ((getline line < log_file) > 0) {
        split(line, word)
        if (line ~ /^ +tests( +[0-9]+)+$/) {              # CUnit: total, ran, passed, failed, inactive
            ran = word[3]
            bad = word[5]
        } else if (line ~ /^Ran [0-9]+ tests? in /) {     # unittest
            ran = word[2]
        } else if (line ~ /^(OK|FAILED) \(/) {
            bad = number_after("failures", line) + number_after("errors", line)
            unrun = number_after("skipped", line)
        }
        last = line
    }
    close(log_file)
    if (ran > bad + unrun)
        passed += ran - bad - unrun
    # Automake's verdict ends the log. A crash or a leak fails the program, though no test says so.
    failed += (bad == 0 && last !~ /^(PASS|SKIP) /) ? 1 : bad
    skipped += unrun
}

END {
    if (skipped)
        print skipped " skipped"
    if (NR)
        print passed + 0 " passed, " failed + 0 " failed"
}
