// Checks an anchors file against a ledger with Go's own sumdb/note and sumdb/tlog.
//
// Usage: check_anchors ANCHORS LEDGER. It prints the size of each checkpoint that it accepts.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func lines(path string) [][]byte {
	all := bytes.Split(must(os.ReadFile(path)), []byte("\n"))
	return all[:len(all)-1]
}

type store []tlog.Hash

func (s store) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	var hashes []tlog.Hash
	for _, index := range indexes {
		hashes = append(hashes, s[index])
	}
	return hashes, nil
}

func open(line []byte) tlog.Tree {
	var anchor struct{ Key, Checkpoint string }
	check(json.Unmarshal(line, &anchor))
	verifier := must(note.NewVerifier(anchor.Key))
	text := strings.Split(must(note.Open([]byte(anchor.Checkpoint), note.VerifierList(verifier))).Text, "\n")
	if text[0] != verifier.Name() {
		log.Fatal("the origin is not the key's name")
	}
	return tlog.Tree{N: must(strconv.ParseInt(text[1], 10, 64)), Hash: must(tlog.ParseHash(text[2]))}
}

func main() {
	leaves := lines(os.Args[2])
	var hashes store
	for index, leaf := range leaves {
		hashes = append(hashes, must(tlog.StoredHashes(int64(index), leaf, hashes))...)
	}
	var last tlog.Tree
	for _, line := range lines(os.Args[1]) {
		tree := open(line)
		for index := int64(0); index < tree.N; index++ {
			proof := must(tlog.ProveRecord(tree.N, index, hashes))
			check(tlog.CheckRecord(proof, tree.N, tree.Hash, index, tlog.RecordHash(leaves[index])))
		}
		if last.N > 0 {
			proof := must(tlog.ProveTree(tree.N, last.N, hashes))
			check(tlog.CheckTree(proof, tree.N, tree.Hash, last.N, last.Hash))
		}
		fmt.Println(tree.N)
		last = tree
	}
}
