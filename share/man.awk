# Prepares a page of doc/ for lowdown to make the man page `name` of it. Its tables are too wide for a terminal, so
# each row becomes a tagged paragraph.
NR == 1 {
  print "# NAME\n\n" name " - " summary "\n\n# DESCRIPTION"
  next
}
/^```/ { fenced = !fenced; print; next }
fenced { print "    " $0; next }

{ gsub(/\]\([^)]*\)/, "\001"); while (match($0, /\[[^][]*\001/)) unlink() }
/^##/ { sub(/#/, "") }
!/^\|/ { row = 0; print; next }

{
  gsub(/\\\|/, "\002")
  cells = split($0, cell, / *\| */) - 1
  for (i = 2; i <= cells; ++i) gsub(/\002/, "|", cell[i])
}
++row == 1 {
  for (i = 2; i <= cells; ++i) title[i] = cell[i]
  if (title[2] != "") print "**" title[2] "**\n"
}
row > 2 {
  printf "%s\n: %s", cell[2], cell[3]
  for (i = 4; i <= cells; ++i) if (cell[i] != "") printf "  \n  *%s:* %s", title[i], cell[i]
  print "\n"
}

END { print "\n# SEE ALSO\n\n" others }

function unlink() { $0 = substr($0, 1, RSTART - 1) substr($0, RSTART + 1, RLENGTH - 2) substr($0, RSTART + RLENGTH) }
