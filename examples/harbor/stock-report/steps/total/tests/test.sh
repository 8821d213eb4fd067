#!/bin/bash
/tests/judge.sh /app/total.txt 50
