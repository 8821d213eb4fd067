#!/bin/bash
echo "washers 8" >>stock.txt
