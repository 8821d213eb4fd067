#!/bin/bash
wc -l <stock.txt >count.txt
