#!/bin/bash
/tests/judge.sh /app/count.txt 2
