#!/bin/sh
# Prints the C source of page.h's table, which holds the given files.
set -eu

echo '#include "dashboard/page.h"'
echo 'const struct page_file page_files[] = {'
for file; do
	echo "{ \"/${file##*/}\", $(wc -c <"$file"), (const unsigned char[]){"
	od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
	echo '0 } },'
done
echo '{ 0 } };'
