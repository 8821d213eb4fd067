#!/bin/bash
awk '{ sum += $2 } END { print sum }' stock.txt >total.txt
