# Turns the Markdown that our docs use into a manual page. A table's row becomes a tagged
# paragraph, since a terminal is too narrow for its columns.

function swap(text, from, to,    at, out) {
	out = ""
	while ((at = index(text, from)) > 0) {
		out = out substr(text, 1, at - 1) to
		text = substr(text, at + length(from))
	}
	return out text
}

function literal(text) {
	return "\\&" swap(swap(swap(text, "\\", "\\e"), "-", "\\-"), "'", "\\(aq")
}

function bold(text, mark,    at) {
	while ((at = index(text, mark)) > 0) {
		strong = !strong
		text = substr(text, 1, at - 1) (strong ? "\\fB" : "\\fR") substr(text, at + length(mark))
	}
	return text
}

function prose(text,    link) {
	sub(/^ +/, "", text)
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		link = substr(text, RSTART + 1, RLENGTH)
		text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "](") - 1) substr(text, RSTART + RLENGTH)
	}
	return bold(bold(literal(text), "**"), "`")
}

BEGIN { printf ".TH %s %s\n.SH NAME\n%s \\- %s\n", toupper(name), section, name, summary }
/^## / { headed = 1 }
!headed && /^[^#]/ { print ".SH DESCRIPTION"; headed = fresh = 1 }
/^ *```/ { code = !code; print code ? (fresh ? "" : ".PP\n") ".RS\n.nf" : ".fi\n.RE"; fresh = 0; next }
code { print literal($0); next }
/^$/ { rows = 0; gap = 1; next }
/^# / { next }
/^## / { print ".SH " prose(toupper(substr($0, 4))); fresh = 1; next }
/^### / { print ".SS " prose(substr($0, 5)); fresh = 1; next }
fresh { gap = fresh = 0 }
/^\|/ {
	count = split(swap($0, "\\|", "\001"), cells, / *\| */)
	for (i = 2; i < count; i++) {
		cell = swap(cells[i], "\001", "|")
		if (rows == 0)
			headings[i] = cell
		else if (rows > 1 && i == 2)
			print ".TP\n" prose(cell)
		else if (rows > 1 && cell != "")
			print prose(count > 4 ? headings[i] ": " cell : cell) "\n.br"
	}
	rows++
	next
}
/^- / { print ".IP \\(bu 2\n" prose(substr($0, 3)); gap = 0; next }
/^[0-9]+\. / { print ".IP " $1 " 4\n" prose(substr($0, length($1) + 2)); gap = 0; next }
{ print (gap ? ".PP\n" : "") prose($0); gap = 0 }
